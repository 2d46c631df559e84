"""What to advise when the baseline is red. A command's output only chooses the advice, and decides nothing."""

import re

from frontier.config import Config
from frontier.model.facts import CommandPurpose
from frontier.steps.effects import NOT_FOUND, CommandFailed
from frontier.text import join_items, last_lines

# How shells, env, make and Python report a missing program. Make and package managers exit with codes of their own.
_MISSING = re.compile(
    r"^(?:\S*sh: (?:(?:line )?\d+: )?|.*: (?:line )?\d+: )(?P<shell>[^\s:]+): (?:command )?not found$"
    r"|^(?:make(?:\[\d+\])?|\S*env): [‘']?(?P<spawned>[^\s:‘’']+)[’']?: No such file or directory$"
    r"|^\S*python[\d.]*: No module named (?P<module>[\w.]+)$",
    re.MULTILINE,
)
CLOSING_IS_RED = "The check rejects the status and ticks that frontier writes in a finished ticket:"
FOR_CLOSING = (
    "Leave the feature's directory out of the check, or git-ignore it. If the check wants another word for done, give "
    "that word under [statuses]. If it only wants the ticket's work too, pass --skip-baseline."
)
PASSED_BEFORE = (
    "This very commit passed before, so something outside the tree has changed, such as a service, a cache, or a test "
    "database that another tree has migrated."
)
_HOW_IT_RUNS = "Commands run with CI=true, and a pipeline fails if any part of it does."
_NO_SUDO = "In the fence, `sudo` and other setuid programs do not work. If it needs one, set fence = false."
_IN_FENCE = "It writes in your checkout or in git's own files. Stop it doing so, or set fence = false."
_SLOW = "Raise `timeout`. If the command waits for input or watches files, give one that ends by itself."
_INSTALL = (
    "The install failed, on each of its tries. Run `setup` in a fresh clone to see why: it may need the network, a "
    "lock file that is up to date and committed, or a git-ignored file such as .npmrc, which `copy` can bring."
)
_MEND = "Mend that and commit."
_KNOWN_FAILURES = "Or pass --known-failures: the tests that fail now may then go on failing, and no others."
_NEEDS_RESULTS = (
    "Or, if tests fail that you mean to leave, set `results` and pass --known-failures. `frontier doctor` prints the "
    "lines to add."
)
_NOT_COMMITTED = (
    "If it passes in your checkout, it needs something that is not committed: name that in `setup` or `copy`. For a "
    "feature that creates the tests, pass --skip-baseline."
)
FOR_NO_TESTS = (
    "See that the check writes the files that `results` names, and that the tests have the data that they need: `copy` "
    "brings files that git ignores. For a feature that creates the tests, pass --skip-baseline."
)


def for_red_baseline(
    red: CommandFailed, config: Config, fenced: bool, redirected: list[str], passed_before: bool
) -> str:
    """Return the advice for a red command. `redirected` are the variables whose values jobs get changed."""
    remedy = _choose_remedy(red, config, fenced, passed_before)
    if redirected:
        remedy += (
            f" Note that {join_items(redirected)} led to the worktree's own files, "
            "not to your checkout or a shared build "
            "directory. To share a directory that is outside the checkout, set its variable in the command itself."
        )
    return remedy


def _choose_remedy(red: CommandFailed, config: Config, fenced: bool, passed_before: bool) -> str:
    """Return what the user should do about a command that is red on the starting commit."""
    if fenced and "Read-only file system" in red.detail:
        return _IN_FENCE
    if red.timed_out:
        return f"{PASSED_BEFORE} {_SLOW}" if passed_before else _SLOW
    missing = _MISSING.search(last_lines(red.detail, 12))
    if missing or red.exit.code == NOT_FOUND:
        program = f"`{missing[missing.lastgroup or 0]}`" if missing else "A program that it calls"
        if red.purpose is CommandPurpose.SETUP:
            return f"{program} is missing. Install it and put it on PATH, or correct `setup`."
        return (
            f"{program} is missing. Install it and put it on PATH. If it is one of the project's own dependencies, "
            "have `setup` install it: a fresh worktree has no .venv or node_modules."
        )
    if passed_before:
        return f"{PASSED_BEFORE} Put that right, then run the same command."
    remedy = f"{_INSTALL if red.purpose is CommandPurpose.SETUP else _for_red_tests(red, config)} {_HOW_IT_RUNS}"
    return f"{remedy} {_NO_SUDO}" if fenced else remedy


def _for_red_tests(red: CommandFailed, config: Config) -> str:
    """Return the advice for a red check, which offers known failures where those could help."""
    if not config.results:
        return f"{_MEND} {_NEEDS_RESULTS} {_NOT_COMMITTED}"
    if red.summary and red.summary.failed and not config.known_failures:
        return f"{_MEND} {_KNOWN_FAILURES} {_NOT_COMMITTED}"
    return f"{_MEND} {_NOT_COMMITTED}"
