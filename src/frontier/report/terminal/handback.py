"""The hand-back: what needs the user, then what was done, then what to type."""

from collections.abc import Iterable, Iterator
from itertools import chain

from frontier.report import display, results_text
from frontier.report.terminal.layout import BLANK, WIDTH, Line, format_table, render_paragraphs, row_style, wrap
from frontier.report.terminal.remarks import question_lines, remark_lines
from frontier.report.view import CommandView, NeedView, RunView, TicketView
from frontier.report.widths import shorten
from frontier.text import last_lines, one_line, pluralize

EVIDENCE_LINES = 12
MAX_EVIDENCE_WIDTH = 400  # characters; the log has the rest
FEW_TICKETS = 20  # with more, a summary gets one line
MAX_REMARK_LENGTH = 600  # characters, also of a summary; the page has the rest
MAX_REMARKS = 20  # of each kind
_TABLE_TITLES = {"run": "Tickets", "relay": "Relay", "undo": "Tickets"}


def render_handback(run: RunView, colour: bool = False) -> str:
    """Return the report that is printed when a run ends."""
    remark_section = remark_lines(run, MAX_REMARKS, MAX_REMARK_LENGTH, f"frontier report{run.report_flag} --html FILE")
    parts: list[Iterable[Line]]
    if run.kind == "review":
        parts = [
            _review_lines(run),
            opening_lines(run),
            question_lines(run),
            _needs_section(run),
            _minor_finding_lines(run, "", "bold"),
        ]
        parts += [_test_finding_lines(run), remark_section, _ticket_table(run), _fixed_finding_lines(run, "", "bold")]
    else:
        parts = [opening_lines(run), question_lines(run), _needs_section(run), _test_finding_lines(run)]
        parts += [remark_section, _ticket_table(run)]
        parts.append(
            chain(_review_lines(run), _minor_finding_lines(run, "  ", ""), _fixed_finding_lines(run, "  ", ""))
        )
    return render_paragraphs([*parts, _cost_table(run), closing_lines(run)], colour)


def opening_lines(run: RunView) -> Iterator[Line]:
    """Yield the run's title and outcome, why the run ended, and the counts of its tickets and known failures."""
    title = f"{run.heading}: {run.outcome} ({display.time_and_cost(run.seconds, run.cost)})"
    yield from wrap(title, style=f"bold {display.OUTCOME_STYLES.get(run.outcome, '')}")
    first, _, rest = run.headline.partition("\n")
    yield from wrap(first)
    yield from _quoted_tail(rest, "  ", 40)
    if run.kind == "run" and run.scope:
        yield from wrap(f"{pluralize(sum(run.tally.values()), 'ticket')}: {display.state_counts(run.tally)}.")
    if run.known_failures:
        yield from wrap(results_text.describe_known_failures(run.known_failures))


def closing_lines(run: RunView) -> Iterator[Line]:
    """Yield the commands to type next."""
    for step in (run.next_step,) if run.next_step else run.final_commands:
        yield f"{step.advice}:", "bold"
        yield f"  {display.shell_line(step)}", ""


def command_lines(steps: Iterable[CommandView]) -> Iterator[Line]:
    for step in steps:
        yield f"    {step.advice:<9} {display.shell_line(step)}", ""


def _needs_section(run: RunView) -> Iterator[Line]:
    for n, need in enumerate(run.needs):
        yield ("Needs you", "bold") if n == 0 else BLANK
        yield from _need_lines(need)


def _need_lines(need: NeedView) -> Iterator[Line]:
    yield from wrap(need.title, "  ✗ " if need.style == "red" else "  ! ", need.style)
    yield from wrap(need.text, "    ")
    yield from _quoted_tail(need.evidence, "      ", EVIDENCE_LINES)
    for n, (item, remark) in enumerate(need.items, 1):
        start = f"    {n}. " if need.numbered else "    - "
        yield from wrap(item, start)
        yield from wrap(remark, " " * len(start), "dim")
    for label, value in need.facts:
        yield f"    {label:<9} {_join_lines(value)}", ""
    yield from command_lines(need.commands)


def _join_lines(value: str) -> str:
    """Replace line breaks with spaces. Other spaces stay, so that a path can be copied."""
    return value.replace("\n", " ").replace("\r", " ")


def _quoted_tail(text: str, indent: str, limit: int) -> Iterator[Line]:
    """Yield the last `limit` lines of the text, each marked as a quotation."""
    if not text.strip():
        return
    for line in last_lines(text, limit).split("\n"):
        if len(line) > MAX_EVIDENCE_WIDTH:
            line = line[:MAX_EVIDENCE_WIDTH] + "…"
        yield f"{indent}| {line}", "dim"


def _test_finding_lines(run: RunView) -> Iterator[Line]:
    """Yield what landed tickets have done to the tests, each finding with its tests and the judge's evidence."""
    findings = results_text.landed_findings(run)
    if findings:
        yield results_text.FINDINGS_TITLE, "bold"
    limit = results_text.choose_tests_per_finding(len(findings))
    for ticket, finding in findings:
        yield from wrap(f"{ticket.short_id}: {results_text.describe_finding(finding)}:", "  - ")
        for name in results_text.list_names(finding.tests[:limit], finding.total):
            yield f"      {one_line(name)}", ""
        yield from wrap(one_line(results_text.describe_ruling(finding), MAX_REMARK_LENGTH), "    ", "dim")


def _ticket_table(run: RunView) -> Iterator[Line]:
    tickets = (*run.earlier, *run.tickets)
    if not tickets:
        return
    rows = [
        (
            t.short_id,
            t.state_label,
            one_line(t.title),
            t.head[:7],
            t.merge[:7],
            display.ticket_time(t),
            display.money(t.cost),
        )
        for t in tickets
    ]
    header, *lines = format_table(("", "outcome", "title", "head", "merge", "time", "cost"), rows, elastic=2, right=2)
    yield _TABLE_TITLES.get(run.kind, "Fixes"), "bold"
    yield header, "dim"
    indent = " " * header.index("outcome")
    for ticket, line in zip(tickets, lines, strict=True):
        yield line, row_style(ticket.state)
        if ticket.legs is not None:
            yield indent + pluralize(ticket.legs, "leg"), "dim"
        elif ticket.checkpoints:
            yield f"{indent}{pluralize(ticket.checkpoints, 'checkpoint')} resumed", "dim"
        yield from _summary_lines(ticket, indent, whole=len(tickets) <= FEW_TICKETS)
        if ticket.new_tests:
            yield from wrap(results_text.describe_new_tests(ticket.new_tests), indent, "dim")
        if len(tickets) <= FEW_TICKETS:
            yield from wrap(display.changed_since_text(ticket), indent, "dim")


def _summary_lines(ticket: TicketView, indent: str, whole: bool) -> Iterator[Line]:
    """Yield a landed ticket's summary. Until the work lands, a summary is a claim that nothing bears out."""
    if not ticket.landed or not ticket.summaries:
        return
    text = one_line(display.ticket_summary(ticket), MAX_REMARK_LENGTH)
    if whole:
        yield from wrap(text, indent, "dim")
    else:
        yield indent + shorten(text, WIDTH - len(indent)), "dim"


def _review_lines(run: RunView) -> Iterator[Line]:
    if not run.review:
        return
    yield f"Review: {display.verdict_text(run.review)}", f"bold {display.verdict_style(run.review)}"
    for label, value in display.review_facts(run.review):
        yield f"  {label:<6} {value}", ""


def _minor_finding_lines(run: RunView, indent: str, title_style: str) -> Iterator[Line]:
    if not run.review or not run.review.minor:
        return
    yield f"{indent}Minor findings, not fixed", title_style
    for finding in run.review.minor:
        yield from wrap(display.finding_text(finding), f"{indent}  - ")
        yield from wrap(finding.belongs, f"{indent}    ", "dim")


def _fixed_finding_lines(run: RunView, indent: str, title_style: str) -> Iterator[Line]:
    if not run.review or not run.review.fixed:
        return
    yield f"{indent}Fixed", title_style
    for finding in run.review.fixed:
        yield from wrap(one_line(display.finding_text(finding), 300), f"{indent}  ✓ ")


def _cost_table(run: RunView) -> Iterator[Line]:
    if not run.shares:
        return
    rows = [
        (s.name, display.token_counts(s), str(s.calls), display.duration(s.seconds), display.money(s.cost))
        for s in run.shares
    ]
    rows.append(("the run", "", "", display.duration(run.seconds), display.money(run.cost)))
    header, *lines = format_table(("", "tokens", "calls", "time", "cost"), rows, right=3)
    yield "Time and cost", "bold"
    yield header, "dim"
    for line in lines:
        yield line, ""
