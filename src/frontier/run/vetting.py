"""What a branch must not hold, found before it is merged. Each refusal goes back to the worker."""

import re

from frontier.git.objects import Change
from frontier.run.assignment import Assignment
from frontier.run.context import Rejection, Run
from frontier.schedule.messages import Cause
from frontier.text import listed

MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_GITLINK = "160000 "


async def vet(run: Run, assignment: Assignment, base: str, head: str, declared: str) -> None:
    """`declared` is what the worker has owned up to."""
    repo = run.repo
    # The worker may have taken in the branch's newer commits by itself, and those are not its changes.
    tip = await repo.tip(run.branch)
    base = tip if tip and await repo.contains(tip, base) else base
    if not (fork := await run.fork(base, head)):
        raise Rejection(Cause.FATAL, "Its branch no longer shares any history with the integration branch.")
    if leaked := await _private_files(run, base, head):
        detail = f"Rewrite the branch so that no commit holds them: `git reset {fork}`, delete them, commit."
        raise Rejection(Cause.REFUSED, f"Its commits hold files that must stay private: {listed(leaked)}.", detail)
    changes, _ = run.files.sort(fork, head, assignment.footprint)
    if stray := [change.path for change in changes if not assignment.footprint.allows(change.path)]:
        raise outside_footprint(assignment, stray)
    if nested := [change.path for change in changes if _is_nested_repository(run, head, change)]:
        raise own_repository(nested)
    if marked := [c.path for c in changes if c.path not in declared and _gained_markers(run, fork, head, c.path)]:
        detail = 'Resolve them. If a file is meant to hold markers, name it under "deviations".'
        raise Rejection(Cause.REFUSED, f"It has conflict markers in {listed(marked)}.", detail)


def outside_footprint(assignment: Assignment, paths: list[str]) -> Rejection:
    detail = "\n".join(["Changed:", *paths[:100], "", "The footprint:", *assignment.footprint.entries])
    return Rejection(Cause.REFUSED, f"It changed files outside its footprint: {listed(paths, 4)}.", detail)


def own_repository(paths: list[str]) -> Rejection:
    detail = "git would keep only a pointer. Delete the .git in it and add its files, or delete it if it is not needed."
    return Rejection(Cause.REFUSED, f"It holds another git repository: {listed(paths)}.", detail)


async def _private_files(run: Run, base: str, head: str) -> list[str]:
    if not (run.files.copies or run.files.ignored):
        return []
    commits = (await run.repo.text("rev-list", head, f"^{base}")).split()
    found = set(run.files.leaked(commits))
    for commit, change in run.files.brought_in(commits) if run.secrets.copied else ():
        content = run.repo.objects.read(commit, change.path) or b""
        for value in (value.encode() for value in run.secrets.copied if value.encode() in content):
            # A value that the repository shows already, as in .env.example, is no secret.
            if not await run.repo.ask("grep", "-lF", "-f", "-", base, stdin=value):
                found.add(change.path)
    return sorted(found)


def _is_nested_repository(run: Run, head: str, change: Change) -> bool:
    is_new_link = change.new.startswith(_GITLINK) and not change.old.startswith(_GITLINK)
    return is_new_link and change.path.encode(errors="replace") not in (
        run.repo.objects.read(head, ".gitmodules") or b""
    )


def _gained_markers(run: Run, fork: str, head: str, path: str) -> bool:
    found = len(MARKER.findall(run.repo.objects.read(head, path) or b""))
    return found > 1 and found > len(MARKER.findall(run.repo.objects.read(fork, path) or b""))
