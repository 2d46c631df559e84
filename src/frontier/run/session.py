"""The start and end that a run, a review and a relay share."""

import asyncio
import contextlib
import itertools
import os
import signal
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import psutil

from frontier import process
from frontier.agents.prompt import Prompts
from frontier.agents.protocol import Agent
from frontier.agents.registry import make_agent
from frontier.config import Config
from frontier.errors import GitError, Halt, Refusal
from frontier.git.repo import Repo
from frontier.ledger import records, storage
from frontier.ledger.history import History
from frontier.ledger.storage import Ledger
from frontier.run import fence, lanes
from frontier.run.context import Options, Run
from frontier.run.files import Files, find_copies
from frontier.run.secrets import Secrets
from frontier.schedule.messages import Notice
from frontier.text import listed

CODES = {"done": 0, "failed": 1, "refused": 2, "waiting": 3}
TIDYING = 2  # seconds, after an interrupt

Watcher = Callable[[Ledger], contextlib.AbstractContextManager[object]]


@dataclass(frozen=True)
class Start:
    kind: str
    subject: str
    name: str
    branch: str
    base: str
    tip: str


@dataclass
class Session:
    """What a command gives to a run, and what it gets back: the history, however the run ended."""

    repo: Repo
    config: Config
    options: Options
    watch: Watcher = field(default=lambda _: contextlib.nullcontext())
    history: History | None = None
    signal: int = 0  # the one that interrupted it
    ending: bool = False  # too late to interrupt

    def agents(self, roles: Iterable[str]) -> dict[str, Agent]:
        names = dict.fromkeys(map(self.config.agent_for, roles))
        return {name: make_agent(name or "claude", self.config, self.repo.root) for name in names}

    async def where(self) -> tuple[str, str]:
        """The branch that is checked out, or "", and its commit."""
        ref, tip = await asyncio.gather(self.repo.ask("symbolic-ref", "-q", "HEAD"), self.repo.resolve("HEAD"))
        return ref.removeprefix("refs/heads/"), tip

    def open_ledger(self, kind: str, subject: str, branch: str) -> Ledger:
        """The ledger of the run that this one continues, or a new one."""
        for directory, first in storage.runs(self.repo.store):
            if (first.kind, first.subject, first.branch) == (kind, subject, branch):
                last = Ledger(directory)
                if not (last.history.ended and last.history.ended.complete):
                    return last
                last.close()
                break
        return Ledger.new(self.repo.store)

    async def begin(self, book: Ledger, agents: dict[str, Agent], files: Files, start: Start) -> Run:
        repo, config = self.repo, self.config
        repo.timeout = max(config.timeout, 600)
        signs, why_no_fence, checkouts, files.copies, (local, pushed) = await asyncio.gather(
            repo.ask("config", "--type=bool", "commit.gpgSign"),
            asyncio.to_thread(fence.unavailable, config.fence),
            repo.checkouts(),
            find_copies(repo, [*config.copy, *filter(None, [files.hooks])]),  # husky's hooks are not committed
            _frontier_branches(repo),
        )
        repo.signs = signs == "true"
        users = [path for path in checkouts if path.parent != repo.worktrees_dir]
        secrets = Secrets(files.copied_files)
        started = records.Started(
            format=records.FORMAT,
            kind=start.kind,
            subject=start.subject,
            name=start.name,
            root=str(repo.root),
            branch=start.branch,
            base=start.base,
            tip=start.tip,
            command=secrets.hide(self.options.command),
            owner=repo.marks.owner,
            pid=os.getpid(),
            pid_started=psutil.Process().create_time(),
            jobs=config.jobs,
            protection=fence.describe(why_no_fence),
            judge=config.judge,
            cwd=os.getcwd(),
        )
        return Run(
            started=started,
            repo=repo,
            config=config,
            options=self.options,
            ledger=book,
            agents=agents,
            prompts=Prompts(repo.root),
            files=files,
            secrets=secrets,
            fence=None if why_no_fence else fence.Fence(repo, users),
            convention=_convention(repo, start.tip),
            remote_branches=pushed,
            taken_branches=local,
            taken_paths=set(checkouts),
        )

    async def carry_out(
        self, run: Run, planned: Sequence[records.Record], body: Callable[[], Awaitable[records.Ended]]
    ) -> None:
        """Run `body` between the ledger's first and last records. However it ends, no job and no lane outlives it."""
        self.history = run.history
        with contextlib.closing(run.ledger), self.watch(run.ledger):
            for record in (run.started, *planned):
                run.ledger.append(record)
            before = None if run.fence else await _checkout_state(run)
            ended = records.Ended("failed", 1, "frontier itself failed.")
            try:
                ended = await body()
                if before is not None and (changed := sorted({p for p, _ in await _checkout_state(run) - before})):
                    text = f"Files changed in your checkout during the run: {listed(changed)}."
                    run.ledger.append(Notice(f"{text} If that was not you, an agent left its worktree."))
            except asyncio.CancelledError:
                ended = records.Ended(
                    "interrupted", 128 + self.signal, f"Stopped by {signal.Signals(self.signal).name}."
                )
            except Refusal as refusal:
                ended = end("refused", str(refusal))
                raise
            except (Halt, GitError, OSError, ExceptionGroup) as error:
                ended = end("waiting", _reason(error))
            finally:
                self.ending = True
                await _close(run, ended)


def end(outcome: str, reason: str = "", complete: bool = False) -> records.Ended:
    return records.Ended(outcome, CODES[outcome], reason, complete)


async def _close(run: Run, ended: records.Ended) -> None:
    await asyncio.to_thread(process.end_marked, run.repo.marks.jobs)
    with contextlib.suppress(OSError, GitError, TimeoutError):  # the next start finishes what is left
        async with asyncio.timeout(TIDYING if ended.outcome == "interrupted" else None):
            await lanes.remove_all(run.repo, run.ledger)
    ended = replace(ended, reason=run.secrets.hide(ended.reason))
    try:
        run.ledger.append(ended)
    except OSError:
        run.history.apply(run.history.last, ended)  # the disk is full, but the user is still told


def _reason(error: BaseException) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if not isinstance(error, Halt | GitError | OSError):
        raise error
    return str(error) if isinstance(error, Halt) else f"{error}. Mend that, then run the same command again."


async def _checkout_state(run: Run) -> set[tuple[str, int]]:
    """With no fence, this is how an agent that wrote in the user's checkout is noticed."""
    paths = (run.repo.root / path for path in (await run.repo.status(run.repo.root)).paths)
    return {
        (str(path.relative_to(run.repo.root)), path.lstat().st_mtime_ns if os.path.lexists(path) else 0)
        for path in paths
    }


async def _frontier_branches(repo: Repo) -> tuple[set[str], dict[str, str]]:
    """The local branches whose names are like frontier's, and the commits of those that remotes have."""
    patterns = ("refs/heads/frontier*", "refs/heads/frontier*/**", "refs/remotes/*/frontier/**")
    rows = await repo.text("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
    commits = dict(row.split(" ") for row in rows.splitlines())
    local = {ref.removeprefix("refs/heads/") for ref in commits if ref.startswith("refs/heads/")}
    return local, {ref.split("/", 3)[3]: id for ref, id in commits.items() if ref.startswith("refs/remotes/")}


def _convention(repo: Repo, tip: str) -> str:
    """The latest subjects that people wrote. A commit straight after a merge may be frontier's tracker commit."""
    commits = list(itertools.islice(repo.objects.first_parents(tip), 60))
    merges = {commit.id for commit in commits if len(commit.parents) > 1}
    by_people = [commit for commit in commits if merges.isdisjoint((commit.id, *commit.parents))]
    return "\n".join(commit.message.split("\n")[0] for commit in by_people[:5])
