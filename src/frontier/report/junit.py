"""A run as JUnit XML: a test case for each ticket."""

from xml.etree import ElementTree

from frontier.ledger.history import History, TicketHistory
from frontier.model.reports import Role
from frontier.report import words
from frontier.report.needs import name
from frontier.text import one_line, plain


def junit(history: History) -> str:
    title = one_line(history.started.name)
    root = ElementTree.Element("testsuites", name="frontier")
    suite = ElementTree.SubElement(root, "testsuite", name=title)
    for ticket in history.scope:
        case = ElementTree.SubElement(suite, "testcase", classname=title, name=name(ticket))
        case.set("time", f"{words.busy(history, ticket.spans):.3f}")
        if ticket.plan.file:
            case.set("file", plain(ticket.plan.file))
        _fill(history, ticket, case)
    _the_whole(history, suite, title)
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib |= {key: str(len(suite.findall(path))) for key, path in counted.items()}
        element.set("time", f"{words.elapsed(history):.3f}")
    suite.set("timestamp", words.clock(history.began, "%Y-%m-%dT%H:%M:%S"))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _fill(history: History, ticket: TicketHistory, case: ElementTree.Element) -> None:
    standing = words.standing(history, ticket)
    if standing == "failed":
        _add(case, "failure", ticket.reason, f"{ticket.reason}\n{ticket.detail}")
    elif standing != "accepted" and not (standing == "done" and ticket.landed):
        why = {"done": "It was done before this run.", "dropped": "It is dropped."}.get(standing, ticket.reason)
        _add(case, "skipped", why or (history.ended.reason if history.ended else "The run is still going."))
    if ticket.criteria:
        rulings = (f"{r.verdict}: {one_line(r.text, 500)}\n    {one_line(r.evidence, 2000)}" for r in ticket.criteria)
        # GitLab and Jenkins attach any file that is named in this form.
        ElementTree.SubElement(case, "system-out").text = "\n".join(rulings).replace("[[ATTACHMENT", "[ [ATTACHMENT")


def _the_whole(history: History, suite: ElementTree.Element, title: str) -> None:
    """One more case, where the tickets alone would show a red run as green, or a review as nothing at all."""
    outcome, reason = words.outcome(history), history.ended.reason if history.ended else "The run is still going."
    red = outcome in ("failed", "refused") and suite.find("*/failure") is None
    if not red and history.started.kind != "review":
        return
    what = "Review" if history.started.kind == "review" or (history.review and outcome == "failed") else "The run"
    case = ElementTree.SubElement(suite, "testcase", classname=title, name=what)
    if red:
        findings = [f"[{finding.severity}] {words.located(finding)}" for finding in words.fix_list(history)]
        fixes = [f"{name(t)}: {t.reason}" for t in words.shown(history) if t.plan.role is Role.FIXER and t.reason]
        _add(case, "error" if outcome == "refused" else "failure", reason, "\n".join([reason, *findings, *fixes]))
    elif outcome != "done":
        _add(case, "skipped", reason)


def _add(case: ElementTree.Element, tag: str, message: str, text: str = "") -> None:
    ElementTree.SubElement(case, tag, message=one_line(message, 500)).text = plain(text).strip() or None
