"""Running an agent or one of the project's commands in a worktree: fenced, marked, timed and logged."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from frontier.ledger import records
from frontier.process import ChildSpec, Exit, run_job
from frontier.run.assignment import Assignment
from frontier.run.context import Rejection, Run
from frontier.schedule.messages import Cause, Notice
from frontier.text import last_lines, listed, one_line

EVIDENCE_LINES = 60
_PYTHONPATH = Path(__file__).with_name("pythonpath")


@dataclass(frozen=True)
class Site:
    """Where a job runs, and for whom."""

    path: Path
    slot: int
    ticket: str = ""  # whose time and money it spends; "" for the whole run's
    about: Assignment | None = None
    branch: str = ""  # that it may commit to


async def run_in(
    run: Run,
    site: Site,
    argv: Sequence[str],
    log: Path,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    on_line: Callable[[str], object] | None = None,
) -> Exit:
    fence = run.fence.around(site.path, site.branch) if run.fence else []
    variables = {**_environment(run, site), **(env or {})}
    mark = next(run.repo.marks.for_jobs)
    job = ChildSpec([*fence, *argv], site.path, variables, run.config.timeout, mark, stdin.encode(errors="replace"))
    before = await _shared_state(run)
    exit = await run_job(job, log, on_line)
    after = await _shared_state(run)
    if changed := [name for name in before if before[name] != after[name]]:
        whose = f"a job for {site.ticket}" if site.ticket else "a job"
        run.ledger.append(Notice(f"git's {listed(changed)} changed during {whose}. If that was not you, look at it."))
    return replace(exit, tail=run.secrets.hide(exit.tail))


async def command(run: Run, site: Site, script: str, cause: Cause = Cause.RED) -> None:
    """Run `check`, `setup` or a Validation script. Raises a Rejection if it is red."""
    n = next(run.numbers)
    run.ledger.append(records.Ran(n, site.ticket, run.secrets.hide(script), site.slot))
    exit = await run_in(run, site, ["sh", "-ec", script], run.history.log(n))
    run.ledger.append(records.Exited(n, exit.code, exit.timed_out))
    if not exit.ok:
        shown = run.secrets.hide(script.strip())
        raise Rejection(
            cause, f"`{one_line(shown, 80)}` {exit}.", f"$ {shown}\n{last_lines(exit.tail, EVIDENCE_LINES)}"
        )


def _environment(run: Run, site: Site) -> dict[str, str]:
    ticket = site.about.ticket if site.about else None
    env = run.environment | {
        "FRONTIER_SLOT": str(site.slot),
        "FRONTIER_TICKET": ticket.id if ticket else "",
        "FRONTIER_TICKET_FILE": str(site.path / run.files.relative(ticket.path)) if ticket else "",
        "FRONTIER_WORKTREE": str(site.path),
        "FRONTIER_CHECKOUTS": os.pathsep.join(map(str, {run.repo.root, run.repo.main_checkout})),
    }
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_PYTHONPATH), env.get("PYTHONPATH")]))
    return env


async def _shared_state(run: Run) -> dict[str, object]:
    """What every worktree shares with the user, and no job should touch."""
    common = run.repo.common_dir
    hooks = run.repo.hooks()
    stash_log = common / "logs" / "refs" / "stash"
    stash: object = stash_log.read_bytes() if stash_log.exists() else b""
    if (common / "reftable").is_dir():
        stash = await run.repo.ask("stash", "list", "--format=%H")
    return {"config": (common / "config").read_bytes(), "hooks": hooks, "stash": stash}
