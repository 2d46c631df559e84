"""The baseline: the starting commit must be green, and git must take frontier's commits, in a clean lane."""

from dataclasses import dataclass

from frontier.errors import GitError, Problem, Refusal
from frontier.execute.checkouts import Checkouts
from frontier.execute.environment import Environment
from frontier.git import merge
from frontier.git.repo import Repo
from frontier.model.assignments import Assignment, fill_subject
from frontier.model.events import Rejection
from frontier.steps import reach
from frontier.steps.effects import Effects, Linked, Site, reject_links, run_setup
from frontier.steps.lane import tracker
from frontier.steps.project import Project
from frontier.text import last_lines, listed
from frontier.workspace.lanes import Lane

SIGNING_PATIENCE = 20  # seconds
_NOT_MERGES = ("work", "close", "hold")  # among the [subjects]


@dataclass(frozen=True)
class BaselineRequest:
    commit: str
    commands: tuple[str, ...]  # none if they are known to pass, or are not to be run
    to_do: tuple[Assignment, ...] = ()
    unproven: tuple[Assignment, ...] = ()  # done blockers whose Validation is among the commands
    may_be_red: bool = False  # --skip-baseline
    reviews: bool = True  # so a fix worker's commits may follow
    fenced: bool = False


async def baseline(request: BaselineRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Raises a Refusal."""
    try:
        naming_checkout = await _run_with_tickets_closed(request, project, lane, effects)
    except Linked as linked:
        raise Refusal(Problem(linked.reason, linked.detail, "baseline")) from None
    except Rejection as red:
        redirected = Environment(Checkouts(project.repo), project.repo.env).changed(lane.path)
        raise Refusal(_red_problem(red, request.fenced, redirected)) from None
    except GitError as error:
        raise Refusal(Problem(f"A worktree cannot be made. {error}\n", "Mend that, then run this again.")) from None
    if project.repo.signs:
        await _try_signing(project.repo, request.commit)
    if project.repo.has_hooks:
        await _try_hooks(request, project, lane)
    if naming_checkout:  # last, since it spoils the lane
        files = project.feature_files(*request.unproven)
        trial = reach.MentionTrial(request.commit, request.commands, files, naming_checkout)
        await reach.try_elsewhere(trial, project, lane, effects)


async def _run_with_tickets_closed(
    request: BaselineRequest, project: Project, lane: Lane, effects: Effects
) -> list[str]:
    """So one run of the commands shows both that the commit is green and that they accept what frontier will write."""
    closed = tracker.all_closed(project, request.to_do, request.commit) if request.commands else request.commit
    await lane.reset(closed)
    try:
        return await _run_commands(request, project, lane, effects)
    except Rejection as red:
        if closed == request.commit or isinstance(red, Linked) or not lane.is_set_up:
            raise
        first_red = red
    await _run_cold(request, project, lane, effects, request.commit)
    try:
        await _run_cold(request, project, lane, effects, closed)
    except Rejection as red:
        what = f"The check rejects the status and ticks that frontier writes in a finished ticket: {red.reason}"
        remedy = (
            "Leave the feature's directory out of the check, or git-ignore it. If the check wants another word for "
            "done, give that word under [statuses]. If it only wants the ticket's work too, pass --skip-baseline."
        )
        raise Refusal(Problem(f"{what}\n{last_lines(red.detail, 20)}\n", remedy, "baseline")) from None
    raise first_red  # it is flaky


async def _run_cold(request: BaselineRequest, project: Project, lane: Lane, effects: Effects, commit: str) -> None:
    lane.distrust()
    await lane.reset(commit)
    await _run_commands(request, project, lane, effects)


async def _run_commands(request: BaselineRequest, project: Project, lane: Lane, effects: Effects) -> list[str]:
    """Returns the files through which they may have found the user's checkout."""
    site = Site(lane.path, lane.slot)
    is_untried = request.may_be_red and bool(request.to_do)  # its links are looked at all the same
    if request.commands or project.repo.has_hooks or is_untried:
        try:
            await lane.set_up(project.feature_files(*request.unproven), lambda: run_setup(project, effects, site))
        except Rejection as red:
            if isinstance(red, Linked) or not request.may_be_red:
                raise
    if not request.commands:
        if is_untried:
            await reject_links(project, site)
        return []
    for script in request.commands:
        await reach.check_out_of_reach(project, effects, site, script)
    # Links may also be committed, or be made by the check itself.
    await reject_links(project, site)
    return await reach.files_naming_checkout(project, lane.path)


def _red_problem(red: Rejection, fenced: bool, redirected: list[str]) -> Problem:
    what = f"Before any work, in a fresh worktree, {red.reason}\n{last_lines(red.detail, 20)}\n"
    if fenced and "Read-only file system" in red.detail:
        remedy = "It writes in your checkout or in git's own files. Stop it doing so, or set fence = false."
    else:
        remedy = (
            "Mend that and commit. If it passes in your checkout, it needs something that is not committed: name "
            "that in `setup` or `copy`. For a feature that creates the tests, pass --skip-baseline."
        )
    if redirected:
        remedy += (
            f" Note that {listed(redirected)} led to the worktree's own files, not to your checkout or a shared build "
            "directory. To share a directory that is outside the checkout, set its variable in the command itself."
        )
    return Problem(what, remedy, "baseline")


async def _try_signing(repo: Repo, commit: str) -> None:
    try:
        await repo.commit_tree(f"{commit}^{{tree}}", [], "trial", timeout=SIGNING_PATIENCE)
    except GitError as error:
        remedy = "Unlock the key in its agent (sign something once, or `ssh-add`), so that it asks for nothing."
        raise Refusal(Problem(f"Commits cannot be signed unattended:\n{error.output}\n", remedy)) from None


async def _try_hooks(request: BaselineRequest, project: Project, lane: Lane) -> None:
    """Show the hooks each kind of message that this run may write, in a lane where nothing is kept."""
    messages = _messages(request, project)
    problems = []
    for setting, message in messages.items():
        merging = "" if setting in _NOT_MERGES else request.commit
        try:
            await merge.try_message(project.repo, lane.path, message, merging)
        except GitError as error:
            what = f"A hook rejects the commit {message.splitlines()[0]!r}:\n{last_lines(error.output, 8)}\n"
            remedy = f'Set a subject that it takes: [subjects] {setting} = "chore: ticket {{id}}".'
            problems.append(Problem(what, remedy))
    if problems:
        raise Refusal(*problems)
    if request.may_be_red:  # the pre-commit hook may well run the check
        return
    try:
        await project.repo.commit(lane.path, messages["work"], "--allow-empty")
    except GitError as error:
        what = f"A hook rejects even an empty commit, in a fresh worktree:\n{last_lines(error.output, 8)}\n"
        raise Refusal(Problem(what, "Mend the hook, or have `setup` install what it needs.")) from None


def _messages(request: BaselineRequest, project: Project) -> dict[str, str]:
    """By their key under [subjects], for the assignment with the longest subject."""
    longest = max(request.to_do, key=lambda assignment: len(assignment.subject), default=None)
    id, title = (longest.id, longest.title) if longest else ("review-fixes-1", "Review fixes")
    settings = ["work", "catch_up"]
    if request.reviews:
        settings.append("fixes")
    if longest and longest.ticket and project.files.relative(longest.ticket.path) not in project.files.ignored:
        settings += ["close", "hold"]
    messages = {setting: fill_subject(getattr(project.config.subjects, setting), id, title) for setting in settings}
    if longest:
        messages[longest.subject_setting] = longest.merge_message(project.review_base)
    return messages
