"""The baseline: the starting commit must be green, and git must take frontier's commits, in a clean lane."""

import contextlib
from collections.abc import Sequence

from frontier.errors import GitError, Problem, Refusal
from frontier.git import merge
from frontier.ledger import records
from frontier.run import lanes
from frontier.run.accept import merge_message
from frontier.run.assignment import Assignment, subject
from frontier.run.context import Rejection, Run
from frontier.run.jobs import Site, command
from frontier.text import last_lines

SIGNING_PATIENCE = 20  # seconds


async def baseline(run: Run, tip: str, to_do: Sequence[Assignment], unproven: Sequence[Assignment]) -> None:
    """`unproven` are done blockers that frontier has no record of accepting. Raises a Refusal."""
    commands = tuple(run.commands(*unproven))
    commands = () if run.options.skip_baseline or _known_green(run, tip, commands) else commands
    try:
        lane = await lanes.reset(run, 1, tip)
        site = Site(lane.path, run.slot(1))
        if commands or run.repo.has_hooks:
            with contextlib.suppress(*[Rejection] * run.options.skip_baseline):
                await lanes.furnish(run, lane, site, run.feature_files(*unproven))
        for script in commands:
            await command(run, site, script)
    except Rejection as red:
        what = f"Before any work, in a fresh worktree, {red.reason}\n{last_lines(red.detail, 20)}\n"
        remedy = (
            "Mend that and commit. If it passes in your checkout, it needs something that is not committed: name "
            "that in `setup` or `copy`. For a feature that creates the tests, pass --skip-baseline."
        )
        if run.fence and "Read-only file system" in red.detail:
            remedy = "It writes in your checkout or in git's own files. Stop it doing so, or set fence = false."
        raise Refusal(Problem(what, remedy, "baseline")) from None
    except GitError as error:
        raise Refusal(Problem(f"A worktree cannot be made. {error}\n", "Mend that, then run this again.")) from None
    if run.repo.signs:
        await _try_signing(run, tip)
    if run.repo.has_hooks:
        await _try_hooks(run, tip, max(to_do, key=lambda assignment: len(assignment.subject), default=None))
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
        await run.repo.commit_tree(f"{tip}^{{tree}}", [], "trial", timeout=SIGNING_PATIENCE)
    except GitError as error:
        remedy = "Unlock the key in its agent (sign something once, or `ssh-add`), so that it asks for nothing."
        raise Refusal(Problem(f"Commits cannot be signed unattended:\n{error.output}\n", remedy)) from None


async def _try_hooks(run: Run, tip: str, longest: Assignment | None) -> None:
    """Show the hooks each kind of message that this run may write, in a lane where nothing is kept."""
    repo, path, subjects = run.repo, run.lanes[1].path, run.config.subjects
    id, title = (longest.id, longest.title) if longest else ("review-fixes-1", "Review fixes")
    kinds = ["work", "catch_up", *["fixes"] * run.options.review]
    if longest and longest.ticket and run.files.relative(longest.ticket.path) not in run.files.ignored:
        kinds += ["close", "hold"]
    messages = {kind: subject(getattr(subjects, kind), id, title) for kind in kinds}
    if longest:
        messages["merge" if longest.ticket else "relay"] = merge_message(run, longest)
    problems = []
    for kind, message in messages.items():
        try:
            await merge.try_message(repo, path, message, merging=tip if kind not in ("work", "close", "hold") else "")
        except GitError as error:
            what = f"A hook rejects the commit {message.splitlines()[0]!r}:\n{last_lines(error.output, 8)}\n"
            problems.append(Problem(what, f'Set a subject that it takes: [subjects] {kind} = "chore: ticket {{id}}".'))
    if problems:
        raise Refusal(*problems)
    try:
        if not run.options.skip_baseline:  # the pre-commit hook may well run the check
            await repo.commit(path, messages["work"], "--allow-empty")
    except GitError as error:
        what = f"A hook rejects even an empty commit, in a fresh worktree:\n{last_lines(error.output, 8)}\n"
        raise Refusal(Problem(what, "Mend the hook, or have `setup` install what it needs.")) from None
