from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frontier.tickets import words
from frontier.tickets.blockers.reading import read_blockers
from frontier.tickets.blockers.references import TicketIndex
from frontier.tickets.edit import add_comment, find_added_prose, set_status, tick_criteria
from frontier.tickets.files import MAX_FILE_BYTES
from frontier.tickets.parser import parse_ticket

LINES = [
    *("", "", "", "# Title", "## Status", "## Comments", "## Validation", "## Boundary", "## Blocked by", "### More"),
    *("Status: ready", "**Status:** open (pending)", "- Status: done", "Status:", "status: 'odd'", "Labels: a, done"),
    *("Blocked by: 01", "**Blocked by:**", "deps: [01]", "Type: HITL", "Exclusive: db", "Triage: odd", "- 01", "ready"),
    *(
        "- [ ] a",
        "- [x] a",
        "  - [ ] b",
        "[ ] c",
        "`make`",
        "```",
        "```sh",
        "~~~",
        "<!--",
        "-->",
        "---",
        "===",
        "    x",
    ),
    *("| Status | open |", "|---|---|", "| a | Status |", "> quoted", "  ## Indented", "Status: open · Blocked by: 01"),
]
SCRAPS = [
    *"()[]`*_#:：,.;-–—/\\|>\"'\n ",
    "01",
    "02",
    "1",
    "None",
    " and ",
    " but ",
    "a",
    ".md",
    "..",
    "needs",
    "Store",
]
scraps = st.lists(st.sampled_from(SCRAPS), max_size=12).map("".join)
texts = st.builds(
    lambda bom, lines, newline, last: bom + newline.join(lines) + newline * last,
    st.sampled_from(["", "\ufeff"]),
    st.lists(st.sampled_from(LINES) | st.sampled_from(LINES) | scraps, max_size=12),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def parse(text, name="02-b.md"):
    return parse_ticket(text, Path("/f", name), name, "", words.STATUSES)


def meaning(text):
    parsed = parse(text)
    # These fields hold line numbers.
    ticket = replace(parsed.ticket, text="", hold_reason="", validation_notes=len(parsed.ticket.validation_notes))
    return (
        ticket,
        [entry.text for entry in parsed.blockers],
        parsed.has_ticket_fields,
        parsed.describes_work,
        len(parsed.problems),
    )


@seeded
@given(texts, st.sampled_from([("done", "done"), ("已完成", "done"), ("needs-triage", "held")]))
def test_a_status_that_was_set_is_read(text, case):
    word, state = case
    after = set_status(text, word)
    assert parse(after).ticket.state == state
    assert after.startswith("\ufeff") == text.startswith("\ufeff")
    if after.count("\n") == text.count("\n"):
        assert all(old == new or word in new for old, new in zip(text.split("\n"), after.split("\n"), strict=True))
    else:
        rest = iter(after.removeprefix("\ufeff").splitlines())
        assert all(line in rest for line in text.removeprefix("\ufeff").splitlines())


@seeded
@given(texts)
def test_ticking_changes_only_the_boxes(text):
    criteria = parse(text).ticket.criteria
    after = tick_criteria(text, [(criterion.text, True) for criterion in criteria] + [("gone", True)])
    assert parse(after).ticket.criteria == tuple(replace(criterion, ticked=True) for criterion in criteria)
    changed = [old for old, new in zip(text.split("\n"), after.split("\n"), strict=True) if old != new]
    assert len(changed) == sum(not criterion.ticked for criterion in criteria)


@seeded
@given(texts, texts, texts)
def test_a_comment_never_changes_how_a_ticket_reads(text, comment, quoted):
    after = add_comment(text, comment, quoted)
    assert meaning(after) == meaning(text)
    assert meaning(add_comment(after, quoted, comment)) == meaning(text)
    rest = iter(after)
    assert all(character in rest for character in text)


@seeded
@given(st.text() | texts, scraps)
def test_any_text_gives_a_ticket(text, value):
    parsed_tickets = [parse("# Store", "01-a.md"), parse(f"Blocked by: {value}\n\n{text}")]
    assert set(read_blockers(parsed_tickets[1], TicketIndex(parsed_tickets, Path("/f"), words.STATUSES)).ids) <= {
        "01",
        "02",
    }


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# T\r\n\r\nText\r\n", "# T\r\n\r\n**Status:** done\r\n\r\nText\r\n"),
        ("# T\n\n- **Blocked by**: none\n", "# T\n\n- **Status**: done\n- **Blocked by**: none\n"),
        ("---\nid: a\n---\n", "---\nid: a\nstatus: done\n---\n"),
        ("Status:\n2: x", "Status:\ndone (was 2: x)"),
        ("Status: open (since May)", "Status: done (since May)"),
        ("Status: open (pending a look)", "Status: done (was open (pending a look))"),
    ],
)
def test_a_status_takes_the_files_style(before, after):
    assert set_status(before, "done") == after


def test_each_occurrence_ticks_one_box():
    ticks = [("a", True), ("a", False), ("a", True)]
    assert tick_criteria("- [ ] a\n- [ ] a\n- [ ] a\n- [ ] b\n", ticks) == "- [x] a\n- [ ] a\n- [x] a\n- [ ] b\n"


def test_a_comment_joins_the_section_that_is_there():
    before = "# T\r\n\r\n## Comments\r\n\r\nOld.\r\n\r\n## Status\r\n\r\nopen"
    assert add_comment(before, "New <b>.", "x") == before.replace(
        "## Status", "- New \\<b>.\r\n\r\n  >     x\r\n\r\n## Status"
    )


def test_a_comment_keeps_the_ticket_within_its_limit():
    assert len(add_comment("a" * 950_000, "Failed.", "字\n" * 100_000).encode()) <= MAX_FILE_BYTES


def test_added_prose():
    before = "# T\n\nStatus: open\n\n- [ ] a\n\n## Validation\n\n`make`\n"
    after = "# T\n\nStatus: done\n\n- [x] a\n\nOne.\n\n## Validation\n\n```\ntrue\n```\n\n## Comments\n\nTwo\nlines.\n"
    assert find_added_prose(before, after.replace("\n", "\r\n")) == "One.\n\nTwo\nlines."
