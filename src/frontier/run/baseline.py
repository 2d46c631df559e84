"""The baseline: the starting commit must be green, and git must take frontier's commits, in a clean lane."""

from collections.abc import Sequence

from frontier.errors import Problem, Refusal
from frontier.git import merge, worktrees
from frontier.git.repo import GitError
from frontier.run import lanes, records
from frontier.run.accept import merge_message
from frontier.run.assignment import Assignment, subject
from frontier.run.context import Rejection, Run
from frontier.run.jobs import Site, command
from frontier.text import last_lines

SIGNING_PATIENCE = 20  # seconds


async def baseline(run: Run, tip: str, to_do: Sequence[Assignment], unproven: Sequence[Assignment]) -> None:
    """`unproven` are done blockers that frontier has no record of accepting. Raises a Refusal."""
    commands = tuple(dict.fromkeys([run.config.check, *(c for blocker in unproven for c in blocker.validation)]))
    commands = () if run.options.skip_baseline or _known_green(run, tip, commands) else commands
    signs = await run.repo.ask("config", "--type=bool", "commit.gpgSign") == "true"
    try:
        lane = await lanes.reset(run, 1, tip)
        site = Site(lane.path, run.slot(1))
        if commands or (run.repo.has_hooks and not run.options.skip_baseline):
            await lanes.furnish(run, lane, site, run.feature_files(*unproven))
        for script in commands:
            await command(run, site, script)
    except Rejection as red:
        what = f"Before any work, in a fresh worktree, {red.reason}\n{last_lines(red.detail, 20)}\n"
        remedy = (
            "Mend that and commit. If it passes in your checkout, it needs something that is not committed: name "
            "that in `setup` or `copy`. For a feature that creates the tests, pass --skip-baseline."
        )
        raise Refusal(Problem(what, remedy, "baseline")) from None
    except GitError as error:
        raise Refusal(Problem(f"A worktree cannot be made. {error}\n", "Mend that, then run this again.")) from None
    if signs:
        await _try_signing(run, tip)
    if run.repo.has_hooks and to_do:
        await _try_hooks(run, tip, to_do)
    if commands:
        run.ledger.append(records.Baselined(tip, commands))


def _known_green(run: Run, tip: str, commands: tuple[str, ...]) -> bool:
    """Whether an earlier invocation of this run has seen these commands pass on this code."""
    before = run.history.baseline
    if not before or not set(commands) <= set(before.commands):
        return False
    green = [before.commit, *(t.landed.new for t in run.history.tickets.values() if t.landed)]
    return tip in green


async def _try_signing(run: Run, tip: str) -> None:
    try:
        await run.repo.run("commit-tree", "-S", "-m", "trial", f"{tip}^{{tree}}", timeout=SIGNING_PATIENCE)
    except GitError as error:
        remedy = "Unlock the key in its agent (sign something once, or `ssh-add`), so that it asks for nothing."
        raise Refusal(Problem(f"Commits cannot be signed unattended:\n{error.output}\n", remedy)) from None


async def _try_hooks(run: Run, tip: str, to_do: Sequence[Assignment]) -> None:
    """Make each kind of commit once, with the longest title. They are thrown away with the lane."""
    repo, path, subjects = run.repo, run.lanes[1].path, run.config.subjects
    longest = max(to_do, key=lambda assignment: len(assignment.subject))
    kinds = ["work", *(["close", "hold"] if longest.ticket and not run.files.ignored else [])]
    merges = {
        {"worker": "merge", "relay": "relay"}.get(longest.role, "fixes"): merge_message(run, longest),
        "catch_up": subject(subjects.catch_up, longest.id, longest.title),
        **({"fixes": subject(subjects.fixes, "review-fixes-1", "Review fixes")} if run.options.review else {}),
    }
    problems, side = [], await repo.text("commit-tree", "-p", tip, "-m", "trial", f"{tip}^{{tree}}")
    for kind in (*kinds, *merges):
        message = merges.get(kind) or subject(getattr(subjects, kind), longest.id, longest.title)
        await worktrees.switch(repo, path, tip)
        try:
            if kind in merges:
                await repo.run(
                    "merge", "--no-ff", "--no-commit", "--no-squash", "--no-verify-signatures", side, cwd=path
                )
                await merge.try_message(repo, path, message)
            else:
                await repo.commit(path, message, "--allow-empty")
        except GitError as error:
            what = f"A hook rejects the commit {message.splitlines()[0]!r}:\n{last_lines(error.output, 8)}\n"
            remedy = (
                f'Mend the hook, or set a subject that it takes: under [subjects], {kind} = "chore: ticket {{id}}".'
            )
            problems.append(Problem(what, remedy))
    if problems:
        raise Refusal(*problems)
