"""`frontier review`: the review alone, on the change from a base to HEAD."""

import re
from collections.abc import Iterator
from pathlib import Path

from frontier.commands.invocation import preflight
from frontier.commands.invocation.command_run import CommandRun, RunSpec
from frontier.commands.invocation.endings import make_ended, why_review_fails, why_review_waits
from frontier.commands.invocation.state import Invocation
from frontier.disk import write_atomically
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.errors import Problem, Refusal
from frontier.git.branches import Target, find_trunk
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.assignments import Assignment
from frontier.model.facts import Ended, RunKind, RunOutcome
from frontier.model.footprint import EVERYWHERE
from frontier.model.ids import TicketId
from frontier.model.instructions import Reviewed
from frontier.model.reports import Role, Verdict
from frontier.model.tickets import Ticket
from frontier.presence.base_branch import find_base_branch
from frontier.presence.ledgers import PastRun
from frontier.schedule.limits import ReviewPolicy
from frontier.tickets import edit
from frontier.workspace.path_policy import PathPolicy

MAX_REVIEWS = 3
_NOTE = re.compile(r"^- Review by frontier: (?P<verdict>\w+), round \d+, change (?P<hash>\w+),[^\r\n]*", re.MULTILINE)


class ReviewRun(CommandRun):
    """The run of `frontier review`."""

    _base: str

    def __init__(self, invocation: Invocation, base_ref: str, ticket: Ticket | None, fix: bool) -> None:
        super().__init__(invocation)
        self._base_ref = base_ref
        self._ticket = ticket
        self._fix = self.moves_branch = fix

    async def prepare(self, target: Target) -> RunSpec:
        """Find the base of the change, check that it can be reviewed, and return what the run needs."""
        repo, config = self.invocation.repo, self.invocation.config
        branch, tip = target.branch, target.tip
        self._base_ref, self._base = await _find_base(repo, self._base_ref, branch, tip)
        files = PathPolicy(repo, _ticket_paths(repo, self._ticket))
        agents = self.invocation.make_agents(self._needed_roles())
        problems = await preflight.agent_problems(config, agents, self.invocation.options.budget)
        if self._fix:
            problems += await preflight.landing_problems(repo, config, target)
        if not repo.objects.hash_change(self._base, tip, files.is_ticket):
            remedy = "Commit the change first, or name what it starts from with --base."
            problems.append(
                Problem(f"There is no change from {self._base_ref} to HEAD.", remedy, code="nothing-to-review")
            )
        if problems:
            raise Refusal(*problems)
        subject = next(iter(files.tickets), "")
        return RunSpec(RunKind.REVIEW, subject, branch or "detached", target, files, agents)

    def _needed_roles(self) -> list[Role]:
        roles = [Role.REVIEWER, Role.LEAD]
        if self._fix:
            roles += [Role.FIXER, Role.RESOLVER]
            if self.invocation.config.judge and (self._ticket or self.invocation.config.results):
                roles.append(Role.JUDGE)
        return roles

    def continues(self, past: PastRun, run_spec: RunSpec) -> bool:
        """Continue unless another change has had a SHIP, after which a change gets its own run and its own budget."""
        if not past.reviews or past.reviews[-1].verdict is not Verdict.SHIP:
            return True
        return past.reviews[-1].hash == self.invocation.repo.objects.hash_change(
            self._base, run_spec.target.tip, run_spec.files.is_ticket
        )

    async def review_base(self, run_spec: RunSpec, history: History) -> str:
        return self._base

    async def run(self, engine: Engine) -> Ended:
        """Review the change, with rounds of fixes if they were asked for, and note the verdict on the ticket."""
        history = engine.history
        if self._fix:
            await engine.run_baseline(Baseline(skip_commands=True, reviews=True))
        fix_rounds = MAX_REVIEWS - 1 if self._fix else 0
        policy = ReviewPolicy(self._base_ref, fix_rounds, engine.plan.lane_steps(), fix_minor=False, per_base=True)
        engine.plan.fixes_may_go_anywhere = True
        self._accept_ticket(engine)
        try:
            await engine.review(policy, prove=False)
        finally:
            if self._ticket and history.review:
                _write_note(self._ticket.path, history.review)
        if engine.halted:
            return make_ended(RunOutcome.WAITING, engine.halted)
        last = history.reviews[-1]
        if last.verdict is Verdict.SHIP:
            return make_ended(RunOutcome.DONE)
        if last.verdict is not Verdict.RETHINK and (reason := why_review_waits(history)):
            return make_ended(RunOutcome.WAITING, reason)
        return make_ended(RunOutcome.FAILED, why_review_fails(history) or f"The verdict is {last.verdict}.")

    def _accept_ticket(self, engine: Engine) -> None:
        """Count the given ticket as accepted work, so that the change and its fixes are held to that ticket."""
        ticket = self._ticket
        if ticket is None:
            return
        brief = _NOTE.sub("", ticket.text)
        spec = Assignment(TicketId(ticket.id), ticket.title, brief, EVERYWHERE, ticket=ticket, parts=(ticket,))
        engine.plan.add_accepted(
            spec, frozenset(self.invocation.repo.objects.changed_paths(self._base, engine.history.started.tip))
        )


async def verify_review(repo: Repo, base_ref: str, ticket: Ticket | None, head: str) -> tuple[bool, str]:
    """Return whether this exact change has a SHIP, and a sentence that says so. Calls no agent and writes nothing."""
    branch, tip = await repo.read_head()
    if head:
        tip = await repo.resolve(head)
        if not tip:
            raise Refusal(
                Problem(
                    f"{head!r} names no commit.", "Give a branch, a tag or a commit.", "--head", code="unknown-commit"
                )
            )
        branch = (await repo.run_or_empty("rev-parse", "--symbolic-full-name", head)).removeprefix("refs/heads/")
    base_ref, base = await _find_base(repo, base_ref, branch, tip)
    what = f"the change from {base_ref} to {tip[:12]}"
    for word, hash, aside in _list_verdicts(repo, ticket):
        if hash and hash == repo.objects.hash_change(base, tip, aside.__contains__):
            return word == Verdict.SHIP, f"The review of {what} is {word or 'void'}."
    return False, f"There is no review of {what}. Run `frontier review`."


def _list_verdicts(repo: Repo, ticket: Ticket | None) -> Iterator[tuple[str | None, str, frozenset[str]]]:
    """Yield past verdicts, latest first, each with its change's hash and the files that the hash leaves out."""
    for directory, first in storage.list_runs(repo.state_dir):
        for review in reversed(storage.read(directory).reviews):
            yield review.verdict, review.hash, frozenset({*review.aside, first.subject})
    if ticket:
        for note in _NOTE.finditer(ticket.text):
            yield note["verdict"], note["hash"], _ticket_paths(repo, ticket)


async def _find_base(repo: Repo, ref: str, branch: str, tip: str) -> tuple[str, str]:
    """Return the base ref, and its merge base with `tip`."""
    if not tip:
        raise Refusal(preflight.no_commit_problem(repo))
    ref = ref or await _default_base(repo, branch, tip)
    commit = await repo.resolve(ref)
    if not commit:
        raise Refusal(
            Problem(f"{ref!r} names no commit.", "Give a branch, a tag or a commit.", "--base", code="unknown-commit")
        )
    base = await repo.merge_base(commit, tip)
    if not base:
        remedy = "In a shallow clone, run `git fetch --unshallow`; else give another --base."
        raise Refusal(Problem(f"{ref} and HEAD have no commit in common.", remedy, code="no-common-commit"))
    return ref, base


async def _default_base(repo: Repo, branch: str, tip: str) -> str:
    """Return the ref of the branch that this one was made from. Raises a Refusal if there is none."""
    name = await find_base_branch(repo, Target(branch, tip, branch)) or await find_trunk(repo)
    # On the main branch itself, the change is what has not been pushed.
    refs = [ref for ref in (f"origin/{name}", name) if name and await repo.resolve(ref)]
    if name != branch and len(refs) == 2:
        local_fork, remote_fork = [await repo.merge_base(await repo.resolve(ref), tip) for ref in (name, refs[0])]
        if await repo.contains(local_fork, remote_fork):  # else the branch has taken in what the local one lacks
            return name
    if refs:
        return refs[0]
    raise Refusal(
        Problem("No branch is called main, master or trunk.", "Name the base with --base.", code="no-default-base")
    )


def _ticket_paths(repo: Repo, ticket: Ticket | None) -> frozenset[str]:
    """Return the ticket's path in the repository, as a set that is empty if there is no ticket."""
    if ticket is None:
        return frozenset()
    if not ticket.path.is_relative_to(repo.root):
        raise Refusal(
            Problem(
                "The ticket is outside this repository.",
                "Move it in; it may be ignored.",
                "--ticket",
                code="outside-repository",
            )
        )
    return frozenset([ticket.path.relative_to(repo.root).as_posix()])


def _write_note(path: Path, review: Reviewed) -> None:
    """Write a review's verdict in the ticket, in place of any earlier such note."""
    note = (
        f"Review by frontier: {review.verdict or 'VOID'}, round {review.round}, change {review.hash or 'none'}, "
        f"base {review.base_ref}, merge base {review.base}, head {review.head}"
    )
    before = path.read_bytes().decode(errors="surrogateescape")
    text, replaced = _NOTE.subn(lambda _: f"- {note}", before)
    write_atomically(path, text if replaced else edit.add_comment(before, note))
