"""A run as JUnit XML: a test case for each ticket."""

from xml.etree import ElementTree

from frontier.report import display, results_text
from frontier.report.export.portable import hide_local_paths
from frontier.report.view import RunView, TicketView
from frontier.text import one_line, printable

_COUNT_ATTRIBUTES = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def render_junit(run: RunView) -> str:
    run = hide_local_paths(run)
    title = one_line(run.name)
    root = ElementTree.Element("testsuites", name="frontier")
    suite = ElementTree.SubElement(root, "testsuite", name=title)
    for ticket in run.scope:
        _add_ticket_case(suite, title, run, ticket)
    _add_run_case(suite, title, run)
    for element in (root, suite):
        for attribute, path in _COUNT_ATTRIBUTES.items():
            element.set(attribute, str(len(suite.findall(path))))
        element.set("time", f"{run.seconds:.3f}")
    suite.set("timestamp", display.local_time(run.began, "%Y-%m-%dT%H:%M:%S"))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _add_ticket_case(suite: ElementTree.Element, title: str, run: RunView, ticket: TicketView) -> None:
    case = ElementTree.SubElement(suite, "testcase", classname=title, name=display.ticket_name(ticket))
    case.set("time", f"{ticket.seconds:.3f}")
    if ticket.file:
        case.set("file", printable(ticket.file))
    passed = ticket.state == "accepted" or (ticket.state == "done" and ticket.landed)
    if ticket.state == "failed":
        _add_result(case, "failure", ticket.reason, f"{ticket.reason}\n{ticket.detail}")
    elif not passed:
        _add_result(case, "skipped", _skip_reason(run, ticket))
    if output := _describe_evidence(ticket):
        # GitLab and Jenkins attach any file that is named in this form.
        ElementTree.SubElement(case, "system-out").text = output.replace("[[ATTACHMENT", "[ [ATTACHMENT")


def _describe_evidence(ticket: TicketView) -> str:
    """Return the rulings on a ticket's criteria, and what the ticket has done to the tests."""
    entries = [f"{r.verdict}: {one_line(r.text, 500)}\n    {one_line(r.evidence, 2000)}" for r in ticket.criteria]
    if ticket.new_tests:
        entries.append(results_text.describe_new_tests(ticket.new_tests))
    for finding in ticket.test_findings:
        what, ruling = results_text.describe_finding_with_tests(finding), results_text.describe_ruling(finding)
        entries.append(f"{one_line(what, 2000)}\n    {one_line(ruling, 2000)}")
    return "\n".join(entries)


def _skip_reason(run: RunView, ticket: TicketView) -> str:
    if ticket.state == "done":
        return "It was done before this run."
    if ticket.state == "dropped":
        return "It is dropped."
    return ticket.reason or _run_reason(run)


def _run_reason(run: RunView) -> str:
    return run.reason if run.ended else "The run is still going."


def _add_run_case(suite: ElementTree.Element, title: str, run: RunView) -> None:
    """Add a case for the run itself, where the tickets alone would show a red run as green or a review as nothing."""
    red = run.outcome in ("failed", "refused") and suite.find("*/failure") is None
    if not red and run.kind != "review":
        return
    about_review = run.kind == "review" or (run.review is not None and run.outcome == "failed")
    case = ElementTree.SubElement(suite, "testcase", classname=title, name="Review" if about_review else "The run")
    if red:
        lines = [run.reason]
        if run.review:
            lines += [f"[{finding.severity}] {display.finding_text(finding)}" for finding in run.review.to_fix]
        lines += [f"{display.ticket_name(fixes)}: {fixes.reason}" for fixes in run.fix_rounds if fixes.reason]
        _add_result(case, "error" if run.outcome == "refused" else "failure", run.reason, "\n".join(lines))
    elif run.outcome != "done":
        _add_result(case, "skipped", _run_reason(run))


def _add_result(case: ElementTree.Element, tag: str, message: str, text: str = "") -> None:
    """Mark a test case with a "failure", "error" or "skipped" element."""
    ElementTree.SubElement(case, tag, message=one_line(message, 500)).text = printable(text).strip() or None
