"""A run as Markdown, for a job's summary and a pull request's body: what a colleague needs first, and proof last."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from frontier.report import display, results_text
from frontier.report.export.markdown import code_block, details_block, escape, table_row
from frontier.report.export.mermaid import render_mermaid
from frontier.report.export.portable import hide_local_paths
from frontier.report.export.title import pull_request_title
from frontier.report.view import CommandView, NeedView, RemarkKind, RunView, TicketView
from frontier.text import escape_ci_commands, pluralize, printable

MAX_BYTES = 63_500  # with the title and the gaps between the parts, this is under a pull request's 65,536
MAX_NODES, MAX_EDGES = 100, 400  # past these a graph is unreadable, or Mermaid refuses it
SUMMARY_CHARACTERS = 15_000  # shared by the summaries of all tickets
EVIDENCE_CHARACTERS = 5_000  # shared by the judge's evidence for all findings about the tests

_MARKS = {"green": "✅", "red": "❌", "yellow": "⚠️", "cyan": "⏳", "dim": "➖"}
_UNFINISHED = {
    "running": "the run is still going",
    "waiting": "the run is waiting",
    "failed": "the run failed",
    "refused": "the run was refused",
    "interrupted": "the run was interrupted",
    "dead": "the run was killed",
}
_LOCAL_FACTS = ("Worktree", "Log", "Read", "Tidy", "Folder")  # of no use on another machine
_TRUNCATION_NOTE = "\n*The rest is left out for length. {} has all of it.*\n"
_SECTION_OVERHEAD = 200  # bytes, for a section's title and the truncation note


@dataclass
class _ByteBudget:
    """The bytes that are left for the body. Sections spend them in order of importance, not of position."""

    left: int
    truncation_note: str

    def join_within(self, pieces: Iterable[str], limit: int) -> str:
        """Join as many pieces as fit in `limit` bytes and in the budget, and charge the budget for them."""
        available = min(limit, self.left - _SECTION_OVERHEAD)
        kept = []
        for piece in pieces:
            available -= len(piece.encode())
            if available < 0:
                kept.append(self.truncation_note)
                break
            kept.append(piece)
        text = "".join(kept)
        self.left -= len(text.encode()) + _SECTION_OVERHEAD if text else 0
        return text


def render_summary(run: RunView) -> str:
    """Return a run as a Markdown document: the pull request's title as a heading, and then its description."""
    return f"## {escape(pull_request_title(run))}\n\n{render_description(run)}"


def render_description(run: RunView) -> str:
    """Return a run as Markdown that fits in a pull request's description."""
    run = hide_local_paths(run)
    opening, closing = _render_opening(run), _render_next_step(run)
    more = f"`frontier report{run.report_flag} --html FILE`"
    budget = _ByteBudget(MAX_BYTES - len((opening + closing).encode()), _TRUNCATION_NOTE.format(escape(more)))
    # Until the run is done, what stands in its way comes before what it has changed.
    pressing, for_later = ((), run.needs) if run.outcome == "done" else (run.needs, ())

    questions = budget.join_within(_render_questions(run), 24_000)
    needs = budget.join_within(_render_needs(pressing), 20_000)
    test_findings = budget.join_within(_render_test_findings(run), 16_000)
    changes = budget.join_within(_render_changes(run), 22_000)
    to_look_at = budget.join_within(itertools.chain(_render_needs(for_later), _render_doubts(run)), 12_000)
    decisions = budget.join_within(
        _render_remarks(run, RemarkKind.DECISION, RemarkKind.DEVIATION, RemarkKind.AFRESH), 8_000
    )
    figures = budget.join_within(
        itertools.chain(_render_review_facts(run), _render_costs(run), _render_ticket_table(run)), 14_000
    )
    fixed = budget.join_within(_render_fixed_findings(run), 4_000)
    graph = _render_graph(run, min(budget.left - _SECTION_OVERHEAD, 10_000))
    budget.left -= len(graph.encode())
    evidence = budget.join_within(_render_evidence(run), MAX_BYTES)

    parts = [
        opening,
        _section("Questions", questions),
        _section("Needs you", needs),
        closing,
        _section("What changed", changes),
        _section(results_text.FINDINGS_TITLE, test_findings),
        _section("Decisions", decisions),
        _section("What to look at", to_look_at),
        details_block("Evidence for each criterion", evidence),
        details_block("Findings that the review had fixed", fixed),
        details_block("Graph of the tickets", graph),
        details_block("Hashes, time and cost", figures),
    ]
    return escape_ci_commands("\n\n".join(part.strip("\n") for part in parts if part)) + "\n"


def _section(title: str, text: str) -> str:
    return f"### {title}\n\n{text}" if text else ""


def _render_opening(run: RunView) -> str:
    mark = _MARKS[display.OUTCOME_STYLES.get(run.outcome, "dim")]
    reason, _, more = run.headline.partition("\n")
    figures = []
    if run.scope and run.kind != "undo":
        figures.append(f"{pluralize(sum(run.tally.values()), 'ticket')}: {display.state_counts(run.tally)}.")
    if run.review:
        figures.append(f"Review: {escape(display.verdict_text(run.review))}.")
    if run.known_failures:
        figures.append(results_text.describe_known_failures(run.known_failures))
    state = escape(reason)
    if run.outcome != "done":
        state = f"{mark} **Not done: {_UNFINISHED[run.outcome]}.** {state}".strip()
    parts = [escape(run.spec.introduction, 1200), state, code_block(more), " ".join(figures)]
    return "\n\n".join(part.strip("\n") for part in parts if part)


def _render_next_step(run: RunView) -> str:
    return _render_command(run.next_step) if run.next_step else ""


def _render_command(step: CommandView) -> str:
    return f"{step.advice}:\n\n{code_block(step.command)}"


# What needs somebody


def _render_questions(run: RunView) -> Iterator[str]:
    for question in run.questions:
        if question.stored_request:
            yield f"{_MARKS['cyan']} **{escape(question.name)}**: {question.stored_request}\n\n"
            continue
        yield f"❓ **{escape(question.name)}**\n\n"
        for line in printable(question.text).strip().split("\n"):
            yield f"> {escape(line, MAX_BYTES)}<br>\n" if line.strip() else ">\n"
        yield f"\n{_render_command(question.answer)}"


def _render_needs(needs: Iterable[NeedView]) -> Iterator[str]:
    for need in needs:
        yield f"{_MARKS[need.style]} **{escape(need.title)}**\n\n"
        if need.text:
            yield f"{escape(need.text)}\n\n"
        yield details_block("Evidence", code_block(need.evidence))
        for n, (item, remark) in enumerate(need.items, 1):
            yield _render_item(item, remark, f"{n}." if need.numbered else "-")
        ending = "\n" if need.items else ""
        facts = [f"{label}: {escape(value)}" for label, value in need.facts if label not in _LOCAL_FACTS]
        if facts:
            ending += " · ".join(facts) + "\n\n"
        if need.commands:
            ending += "To try it again, one of:\n\n" + code_block("\n".join(step.command for step in need.commands))
        yield ending


def _render_item(text: str, remark: str, bullet: str = "-") -> str:
    second_line = f"<br>{escape(remark)}" if remark else ""
    return f"{bullet} {escape(text)}{second_line}\n"


# What was done


def _landed_tickets(run: RunView) -> list[TicketView]:
    return [ticket for ticket in (*run.earlier, *run.tickets) if ticket.landed]


def _render_changes(run: RunView) -> Iterator[str]:
    tickets = _landed_tickets(run)
    width = min(max(SUMMARY_CHARACTERS // max(len(tickets), 1), 80), 2000)
    for ticket in tickets:
        summary = "Undone." if run.kind == "undo" else escape(display.ticket_summary(ticket), width)
        tests = f"<br>{results_text.describe_new_tests(ticket.new_tests)}" if ticket.new_tests else ""
        yield f"- **{escape(display.ticket_name(ticket), 120)}**{': ' if summary else ''}{summary}{tests}\n"


def _render_test_findings(run: RunView) -> Iterator[str]:
    findings = results_text.landed_findings(run)
    limit = results_text.choose_tests_per_finding(len(findings))
    width = min(max(EVIDENCE_CHARACTERS // max(len(findings), 1), 80), 600)
    for ticket, finding in findings:
        what = escape(results_text.describe_finding_with_tests(finding, limit), 1200)
        yield f"- **{escape(ticket.short_id)}**: {what}<br>{escape(results_text.describe_ruling(finding), width)}\n"


def _render_doubts(run: RunView) -> Iterator[str]:
    yield from _render_remarks(run, RemarkKind.DEPENDENCY, RemarkKind.DOUBT)
    if run.review and run.review.minor:
        yield "**Minor findings of the review**\n\n"
        for finding in run.review.minor:
            yield _render_item(display.finding_text(finding), finding.belongs)


def _render_remarks(run: RunView, *kinds: RemarkKind) -> Iterator[str]:
    for kind, entries in display.remarks_by_kind(run).items():
        if kind in kinds:
            yield f"**{display.REMARK_TITLES[kind]}**\n\n"
            for ids, text in entries:
                yield f"- {escape(ids)}: {escape(text)}\n"
            yield "\n"


# What is folded away


def _render_evidence(run: RunView) -> Iterator[str]:
    for ticket in _landed_tickets(run):
        if ticket.criteria:
            source = f" ({escape(ticket.file)})" if ticket.file else ""
            yield f"**{escape(display.ticket_name(ticket))}**{source}\n\n"
            if ticket.changed_since:
                yield f"{escape(display.changed_since_text(ticket))}\n\n"
            for ruling in ticket.criteria:
                yield _render_item(f"{ruling.verdict}: {ruling.text}", ruling.evidence)
            yield "\n"


def _render_fixed_findings(run: RunView) -> Iterator[str]:
    if run.review:
        for finding in run.review.fixed:
            yield f"- {escape(display.finding_text(finding), 300)}\n"


def _render_graph(run: RunView, max_bytes: int) -> str:
    """Return the tickets' graph as a Mermaid block, or "" if the graph is too large."""
    tickets = display.graph_tickets(run)
    edges = [(blocker, id) for id, ticket in tickets.items() for blocker in ticket.blocked_by]
    if run.kind != "run" or not 0 < len(tickets) <= MAX_NODES or len(edges) > MAX_EDGES:
        return ""
    titles = {id: ticket.title for id, ticket in tickets.items()}
    labels = {id: ticket.state_label for id, ticket in tickets.items()}
    chart = render_mermaid(titles, edges, labels)
    return f"```mermaid\n{chart}\n```" if len(chart.encode()) < max_bytes else ""


def _render_review_facts(run: RunView) -> Iterator[str]:
    if run.review:
        yield " · ".join(f"{label}: {escape(value)}" for label, value in display.review_facts(run.review)) + "\n\n"


def _render_costs(run: RunView) -> Iterator[str]:
    yield f"Time and cost: {escape(display.time_and_cost(run.seconds, run.cost))}.\n\n"
    if run.shares:
        yield "| | Calls | Time | Cost |\n|---|--:|--:|--:|\n"
    for share in run.shares:
        yield table_row(
            share.name, str(share.calls), display.duration(share.seconds), escape(display.money(share.cost))
        )


def _render_ticket_table(run: RunView) -> Iterator[str]:
    if run.tickets:
        yield "\n| Ticket | Outcome | Merge | Attempts | Time | Cost |\n|---|---|---|--:|--:|--:|\n"
    for ticket in (*run.earlier, *run.tickets):
        yield table_row(
            escape(f"{ticket.id} {ticket.title}", 120),
            f"{_MARKS[display.STATE_STYLES[ticket.state_label]]} {ticket.state_label}",
            ticket.merge[:7],
            str(ticket.activity.attempt) if ticket.started else "",
            display.ticket_time(ticket),
            escape(display.money(ticket.cost)),
        )
