"""`frontier review`: the gate alone, on the change from a base to HEAD."""

import itertools
import re
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.git.repo import Repo
from frontier.ledger import records, storage
from frontier.model.footprint import EVERYWHERE
from frontier.model.reports import Role, Verdict
from frontier.model.tickets import Ticket
from frontier.run import gate, preflight, recover
from frontier.run.assignment import Assignment
from frontier.run.baseline import baseline
from frontier.run.context import Run
from frontier.run.files import Files
from frontier.run.session import Session, Start, end
from frontier.tickets import edit

MOST_REVIEWS = 3
_NOTE = re.compile(r"^- Review by frontier: (?P<verdict>\w+), round \d+, change (?P<hash>\w+),[^\r\n]*", re.MULTILINE)


async def review_change(session: Session, base_ref: str, ticket: Ticket | None, fix: bool) -> None:
    repo, config = session.repo, session.config
    async with recover.locked(repo):
        await recover.recover(repo)
        branch, tip = await session.where()
        base_ref, base = await _base(repo, base_ref, branch, tip)
        files = Files(repo, _aside(repo, ticket))
        roles = ["reviewer", "lead", *["fixer", "resolver"] * fix, *["judge"] * bool(fix and ticket and config.judge)]
        agents = session.agents(roles)
        problems = await preflight.agent_problems(config, agents, session.options.budget)
        problems += await preflight.for_landing(repo, config, branch, tip) if fix else []
        if not repo.objects.change_hash(base, tip, files.is_ticket):
            remedy = "Commit the change first, or name what it starts from with --base."
            problems.append(Problem(f"There is no change from {base_ref} to HEAD.", remedy))
        if problems:
            raise Refusal(*problems)
        subject = "".join(files.tickets)
        start = Start("review", subject, branch or "detached", branch, base, tip)
        run = await session.begin(session.open_ledger("review", subject, branch), agents, files, start)
        spec = [_spec(run, ticket, base, tip)] if ticket else []

        async def body() -> records.Ended:
            if fix:
                await baseline(run, tip, [], [])
            try:
                rounds = (MOST_REVIEWS - 1) * fix
                await gate.pass_through(run, gate.Gate(base, base_ref, spec, EVERYWHERE, rounds, fix_minor=False), tip)
            finally:
                if ticket and run.history.review:
                    _write_note(ticket.path, run.history.review)
            verdict = run.history.reviews[-1].verdict
            if verdict is Verdict.SHIP:
                return end("done")
            if run.halted:
                return end("waiting", run.halted)
            return end("failed", gate.blocks(run.history) or f"The verdict is {verdict}.")

        await session.carry_out(run, [], body)


async def verify(repo: Repo, base_ref: str, ticket: Ticket | None) -> tuple[bool, str]:
    """Whether this exact change has a SHIP, and a sentence that says so. Calls no agent and writes nothing."""
    tip = await repo.resolve("HEAD")
    base_ref, base = await _base(repo, base_ref, await repo.ask("symbolic-ref", "-q", "--short", "HEAD"), tip)
    what = f"the change from {base_ref} to {tip[:12]}"

    def is_this(hash: str, aside: set[str]) -> bool:
        return bool(hash) and hash == repo.objects.change_hash(base, tip, aside.__contains__)

    def verdicts() -> "itertools.chain[str | None]":
        recorded = (
            review.verdict
            for directory, first in storage.runs(repo.store)
            for review in reversed(storage.read(directory).reviews)
            if is_this(review.hash, {*review.aside, first.subject})
        )
        notes = _NOTE.finditer(ticket.text) if ticket else ()
        return itertools.chain(recorded, (n["verdict"] for n in notes if is_this(n["hash"], set(_aside(repo, ticket)))))

    for verdict in verdicts():
        return verdict == Verdict.SHIP, f"The review of {what} is {verdict or 'void'}."
    return False, f"There is no review of {what}. Run `frontier review`."


async def _base(repo: Repo, ref: str, branch: str, tip: str) -> tuple[str, str]:
    """The base ref, and its merge base with `tip`."""
    if not tip:
        raise Refusal(Problem("The repository has no commit yet.", "Make a first commit.", str(repo.root)))
    if not ref:
        default = await repo.ask("symbolic-ref", "-q", "--short", "refs/remotes/origin/HEAD")
        names = [name for name in (default.removeprefix("origin/"), "main", "master", "trunk") if name]
        # On the main branch itself, the change is what has not been pushed.
        choices = (
            c for name in names for c in ([name, f"origin/{name}"] if name != branch else [f"origin/{name}", name])
        )
        ref = await anext((choice for choice in choices if await repo.resolve(choice)), "")
        if not ref:
            raise Refusal(Problem("No branch is called main, master or trunk.", "Name the base with --base."))
    if not (commit := await repo.resolve(ref)):
        raise Refusal(Problem(f"{ref!r} names no commit.", "Give a branch, a tag or a commit.", "--base"))
    if not (base := await repo.merge_base(commit, tip)):
        remedy = "In a shallow clone, run `git fetch --unshallow`; else give another --base."
        raise Refusal(Problem(f"{ref} and HEAD have no commit in common.", remedy))
    return ref, base


def _aside(repo: Repo, ticket: Ticket | None) -> frozenset[str]:
    if ticket and not ticket.path.is_relative_to(repo.root):
        raise Refusal(Problem("The ticket is outside this repository.", "Move it in; it may be ignored.", "--ticket"))
    return frozenset([ticket.path.relative_to(repo.root).as_posix()] if ticket else ())


def _spec(run: Run, ticket: Ticket, base: str, tip: str) -> Assignment:
    """The ticket counts as accepted work, so that fixes to the change are held to its Validation and criteria."""
    brief = _NOTE.sub("", ticket.text)
    spec = Assignment(ticket.id, ticket.title, Role.WORKER, "", "", "", (), EVERYWHERE, brief, ticket, parts=(ticket,))
    run.accept(spec, frozenset(run.repo.objects.paths(base, tip)))
    return spec


def _write_note(path: Path, review: records.Reviewed) -> None:
    """The ticket holds one note: a new one takes the place of the last."""
    note = (
        f"Review by frontier: {review.verdict or 'VOID'}, round {review.round}, change {review.hash or 'none'}, "
        f"base {review.base_ref}, merge base {review.base}, head {review.head}"
    )
    before = path.read_bytes().decode(errors="surrogateescape")
    text, replaced = _NOTE.subn(lambda _: f"- {note}", before)
    edit.write_atomically(path, text if replaced else edit.add_comment(before, note))
