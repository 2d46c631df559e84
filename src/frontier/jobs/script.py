"""The command line for a check, a Validation or `setup`, in which any top-level line that fails is red.

As in hosted CI, the shell is bash with `-e` and `pipefail`, or `sh -e` where there is no bash. `-e` carries on after
`a && b` and `! a`, and in macOS's bash 3.2 after `[[ ... ]]` too. It does stop at a function that fails, so one is
called after each line that has failed. That keeps `$?` and honours `set +e`. The shell itself says where a line ends.
"""

import functools
import re
import shlex
import shutil
from collections.abc import Mapping

from frontier.shell import is_valid_syntax

_INHERIT = "shopt -s inherit_errexit 2>/dev/null || :; "  # as in sh, -e holds inside $(...) too; bash 3.2 lacks this
# With `pipefail`, `! lint | grep error` would pass because `lint` has failed. Both functions keep `$?`.
_PIPEFAIL_SWITCHES = (
    "frontier_pipefail_off() { local status=$?; frontier_options=$SHELLOPTS; set +o pipefail; return $status; }; "
    "frontier_pipefail_back() { local status=$?; "
    "case $frontier_options in *pipefail*) set -o pipefail ;; esac; return $status; }; "
)
# This is no subshell, so `! output=$(a)` sets its variable. `&& :` hides a failure from `-e`, as `!` does.
_NEGATED = "{{ frontier_pipefail_off; {pipeline} frontier_pipefail_back; }} && :"
_SEPARATOR = re.compile(r"&&|\|\||;")
_REPORT = 'frontier_failed() { case $- in *e*) echo "Line $1 failed." >&2 ;; esac; return $frontier_status; }; '
# After a line that passed no command runs, so PIPESTATUS and $_ stay as they are.
_GUARD = "case $((frontier_status = $?)) in 0) ;; *) frontier_failed {line} ;; esac; "


def command_line(script: str, env: Mapping[str, str], path: str | None) -> list[str]:
    """Return the command line that runs a script in the environment `env`. The shell is looked for on `path`."""
    if bash := shutil.which("bash", path=path):
        shell = [bash, "--noprofile", "--norc", "-o", "pipefail"]
        script = _INHERIT + _PIPEFAIL_SWITCHES + _add_guards(script, bash)
    else:
        shell = ["/bin/sh"]
        script = _add_guards(script, None)
    # macOS takes these from the environment of its own shells.
    exports = (f"export {shlex.quote(f'{name}={value}')}; " for name, value in env.items() if name.startswith("DYLD_"))
    return [*shell, "-ec", "".join(exports) + script]


@functools.lru_cache(maxsize=256)
def _add_guards(script: str, bash: str | None) -> str:
    """Put a guard after each top-level line. No line is added, so the shell's messages have the user's numbers."""
    lines = script.rstrip("\n").split("\n")
    guarded = _REPORT
    command = ""
    for number, line in enumerate(lines[:-1], 1):
        command += line + "\n"
        if _is_complete(command, bash):
            guarded += _without_pipefail_where_negated(command, bash) + _GUARD.format(line=number)
            command = ""
    return guarded + _without_pipefail_where_negated(f"{command}{lines[-1]}\n", bash)


def _without_pipefail_where_negated(command: str, bash: str | None) -> str:
    """Turn `pipefail` off for each top-level pipeline that `!` negates, and not for the rest of the line.

    A condition is left alone, because `if ! tests | tee log` relies on `pipefail`.
    """
    rewritten, done = "", 0
    for mark in re.finditer(r"!(?=[ \t])", command):
        start = mark.start()
        # A group parses only where a command may begin.
        if not bash or start < done or not _ends_at_top_level(command[:start] + "{ :; }", bash):
            continue
        rewritten += command[done:start]
        separators = (separator.start() for separator in _SEPARATOR.finditer(command, start))
        end = next((end for end in separators if _ends_at_top_level(command[:end], bash)), None)
        if end is None:
            return rewritten + _NEGATED.format(pipeline=command[start:]) + "; "
        rewritten += _NEGATED.format(pipeline=f"{command[start:end]};") + " "
        done = end
    return rewritten + command[done:]


def _ends_at_top_level(text: str, bash: str) -> bool:
    """Return whether the text ends with a whole command, outside any quotes, block, comment or here-document."""
    # At an error inside `[[ ... ]]`, bash stops reading and exits 0. It then overlooks a stray bracket too.
    return is_valid_syntax(f"( {text})", bash) and not is_valid_syntax(f"( {text}) )", bash)


def _is_complete(text: str, bash: str | None) -> bool:
    """Return whether the text is whole commands, so that a guard can follow it."""
    # An open here-document or a continued line parses too, but it would swallow a stray `fi`.
    return is_valid_syntax(text, bash) and not is_valid_syntax(text + "fi\n", bash)
