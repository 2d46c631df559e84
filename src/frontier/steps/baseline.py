"""The baseline: the starting commit must be green, and git must take frontier's commits, in a clean lane."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from frontier.errors import GitError, Problem, Refusal
from frontier.git import merge, signing, with_hooks
from frontier.git.repo import Repo
from frontier.jobs.checkouts import Checkouts
from frontier.jobs.environment import Environment
from frontier.model.assignments import Assignment, fill_subject
from frontier.model.ids import fixes_id
from frontier.steps import commands, reach, remedies
from frontier.steps.effects import CommandFailed, Effects, JobContext, LinksIntoCheckout, reject_links, run_check
from frontier.steps.lane import tracker
from frontier.steps.project import Project
from frontier.text import last_lines
from frontier.workspace.lanes import Lane

_NOT_MERGES = ("work", "close", "hold")  # among the [subjects]

_Check = Callable[[Project, Effects, JobContext, str], Awaitable[None]]


@dataclass(frozen=True)
class BaselineRequest:
    commit: str
    commands: tuple[str, ...]  # none if they are known to pass, or are not to be run
    to_do: tuple[Assignment, ...] = ()
    unproven: tuple[Assignment, ...] = ()  # done blockers whose Validation is among the commands
    may_be_red: bool = False  # --skip-baseline
    reviews: bool = True  # so a fix worker's commits may follow
    fenced: bool = False
    passed_before: bool = False  # the same commands, on the same tree


async def baseline(request: BaselineRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Raises a Refusal."""
    await reach.refuse_known_ways(project, project.commands(*request.to_do, *request.unproven))
    try:
        naming_checkout = await _run_with_tickets_closed(request, project, lane, effects)
    except LinksIntoCheckout as linked:
        raise Refusal(Problem(linked.reason, linked.detail, "baseline", code="links-into-checkout")) from None
    except CommandFailed as red:
        raise _refusal(red, request, project, lane) from None
    except GitError as error:
        raise Refusal(
            Problem(
                f"A worktree cannot be made. {error}\n", "Mend that, then run this again.", code="worktree-not-made"
            )
        ) from None
    if problem := await signing.find_problem(project.repo):
        raise Refusal(problem)
    if project.repo.has_hooks:
        await _try_hooks(request, project, lane)
    if naming_checkout:  # last, since it spoils the lane
        files = project.feature_files(*request.unproven)
        trial = reach.MentionTrial(request.commit, request.commands, files, naming_checkout)
        await reach.try_elsewhere(trial, project, lane, effects)


async def _run_with_tickets_closed(
    request: BaselineRequest, project: Project, lane: Lane, effects: Effects
) -> list[str]:
    """So one run of the commands shows both that the commit is green and that they accept what frontier will write.

    A red is repeated once, cold, before it is believed. A time-out is believed at once.
    """
    closed = tracker.all_closed(project, request.to_do, request.commit) if request.commands else request.commit
    try:
        return await _attempt(request, project, lane, effects, closed, run_check)
    except CommandFailed as red:
        if red.timed_out:
            raise
    if closed == request.commit:
        return await _attempt_cold(request, project, lane, effects, closed, reach.check_out_of_reach)
    try:
        return await _attempt_cold(request, project, lane, effects, closed, run_check)
    except CommandFailed as red:
        what = f"{remedies.CLOSING_IS_RED} {red.reason}"
        evidence = last_lines(red.detail, 20)
    await _attempt_cold(request, project, lane, effects, request.commit, reach.check_out_of_reach)
    raise Refusal(Problem(f"{what}\n{evidence}\n", remedies.FOR_CLOSING, "baseline", code="closing-is-red"))


async def _attempt_cold(
    request: BaselineRequest, project: Project, lane: Lane, effects: Effects, commit: str, check: _Check
) -> list[str]:
    await lane.reset(commit)
    await lane.make_cold()
    return await _attempt(request, project, lane, effects, commit, check)


async def _attempt(
    request: BaselineRequest, project: Project, lane: Lane, effects: Effects, commit: str, check: _Check
) -> list[str]:
    """Returns the files through which the commands may have found the user's checkout."""
    await lane.reset(commit)
    site = commands.site_on(project, lane, commit)
    is_untried = request.may_be_red and bool(request.to_do)  # its links are looked at all the same
    if request.commands or project.repo.has_hooks or is_untried:
        try:
            await commands.set_up(project, lane, effects, site, project.feature_files(*request.unproven))
        except CommandFailed as red:
            if not request.may_be_red:  # it has been tried again already
                raise _refusal(red, request, project, lane) from None
    if not request.commands:
        if is_untried:
            await reject_links(project, site)
        return []
    for script in request.commands:
        await check(project, effects, site, script)
    # Links may also be committed, or be made by the check itself.
    await reject_links(project, site)
    return await reach.files_naming_checkout(project, lane.path)


def _refusal(red: CommandFailed, request: BaselineRequest, project: Project, lane: Lane) -> Refusal:
    what = f"Before any work, in a fresh worktree, {red.reason}\n{last_lines(red.detail, 20)}\n"
    redirected = Environment(Checkouts(project.repo), project.repo.env).redirected_names(lane.path)
    return Refusal(
        Problem(
            what,
            remedies.for_red(red, request.fenced, redirected, request.passed_before),
            "baseline",
            code="baseline-red",
        )
    )


async def _try_hooks(request: BaselineRequest, project: Project, lane: Lane) -> None:
    """Show the hooks each kind of message that this run may write, in a lane where nothing is kept."""
    messages = _messages(request, project)
    problems = []
    for setting, message in messages.items():
        merging = "" if setting in _NOT_MERGES else request.commit
        try:
            await merge.run_message_hooks(project.repo, lane.path, message, merging)
        except GitError as error:
            what = f"A hook rejects the commit {message.splitlines()[0]!r}:\n{last_lines(error.output, 8)}\n"
            if await _wants_sign_off(project.repo, lane, message, merging):
                remedy = (
                    "It wants a Signed-off-by line. Run `git config format.signOff true` to have frontier add yours."
                )
                raise Refusal(Problem(what, remedy, code="hook-wants-sign-off")) from None
            remedy = f'Set a subject that it takes: [subjects] {setting} = "chore: ticket {{id}}".'
            problems.append(Problem(what, remedy, code="hook-rejects-subject"))
    if problems:
        raise Refusal(*problems)
    if request.may_be_red:  # the pre-commit hook may well run the check
        return
    try:
        await with_hooks.commit(project.repo, lane.path, messages["work"], "--allow-empty")
    except GitError as error:
        what = f"A hook rejects even an empty commit, in a fresh worktree:\n{last_lines(error.output, 8)}\n"
        raise Refusal(
            Problem(what, "Mend the hook, or have `setup` install what it needs.", code="hook-fails")
        ) from None


async def _wants_sign_off(repo: Repo, lane: Lane, message: str, merging: str) -> bool:
    """Return whether the hooks take a message that they have rejected, once it is signed off."""
    try:
        await merge.run_message_hooks(
            replace(repo, sign_off=await signing.build_sign_off(repo)), lane.path, message, merging
        )
    except GitError:
        return False
    return True


def _messages(request: BaselineRequest, project: Project) -> dict[str, str]:
    """By their key under [subjects], for the assignment with the longest subject."""
    longest = max(request.to_do, key=lambda assignment: len(assignment.subject), default=None)
    id, title = (longest.id, longest.title) if longest else (fixes_id(1), "Review fixes")
    settings = ["work", "catch_up"]
    if request.reviews:
        settings.append("fixes")
    if longest and longest.ticket and project.files.relative(longest.ticket.path) not in project.files.ignored:
        settings += ["close", "hold"]
    messages = {setting: fill_subject(getattr(project.config.subjects, setting), id, title) for setting in settings}
    if longest:
        messages[longest.subject_setting] = longest.merge_message(project.review_base)
    return messages
