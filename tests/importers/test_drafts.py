"""From the planner's reply to ticket files, as the reader then finds them."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frontier.agents import reports
from frontier.importers.drafts.proposal import InvalidProposal, render_ticket_files
from frontier.importers.drafts.target import read_target
from frontier.importers.files import write_all_or_none
from frontier.model.reports import Role
from frontier.tickets.feature import read_feature


def part(n, blocked_by=(), **more):
    return {"n": n, "title": f"Step {n}", "criteria": ["It works"], "blocked_by": list(blocked_by), **more}


def draft(directory, *tickets):
    target = read_target(directory)
    write_all_or_none(
        target.folder, render_ticket_files(reports.parse(Role.PLANNER, json.dumps({"tickets": tickets})), target), {}
    )
    feature = read_feature(directory)
    assert not feature.problems
    return feature.tickets


def write(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


@pytest.mark.parametrize(
    ("tickets", "fault"),
    [
        ([], "neither a ticket nor a question"),
        ([part(1, [3]), part(2, [1]), part(3, [2])], "each blocked by the next: 1 -> 3 -> 2 -> 1"),
        ([part(1, [0])], "no such ticket"),
        ([part(1, ["the store"])], "blocked by the store, but there is no such ticket"),
        ([part(1, criteria=[" ", "\x1b[0m", "- [ ]"])], "no criteria"),
        ([part(1, criteria=["x" * 2001])], "over 2,000 characters"),
        ([part(1, title="")], "no title"),
        ([part(1), part(1, title="Other")], "2 tickets have the number 1"),
        ([part(1), part(2, title="step 1.")], "the same title"),
        ([part(n) for n in range(201)], "over 200 tickets"),
    ],
)
def test_faults(tmp_path, tickets, fault):
    with pytest.raises(InvalidProposal, match=fault):
        draft(tmp_path, *tickets)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("report", "why"),
    [
        ({"status": "done"}, '"tickets" list'),
        ({"tickets": ["Build it"]}, '"n"'),
        ({"tickets": [part(1, description="x" * 8001)]}, "over 8,000"),
        ({"tickets": [part(1), part(2, depends_on=[1])]}, "another key"),
    ],
)
def test_a_report_that_would_lose_something_is_void(report, why):
    with pytest.raises(reports.VoidReport, match=why):
        reports.parse(Role.PLANNER, json.dumps(report))


def test_the_forms_that_models_use(tmp_path):
    tickets = draft(tmp_path, part(0, criteria="[x] One"), part("1", [0, "0"]), part(2, ["01"]) | {"files": None})
    assert [ticket.blocked_by for ticket in tickets] == [(), ("01",), ("02",)]
    assert [(each.text, each.ticked) for each in tickets[0].criteria] == [("One", False)]


@settings(max_examples=30, deadline=None)
@given(st.permutations(range(1, 8)), st.sets(st.tuples(st.integers(0, 6), st.integers(0, 6))))
def test_any_graph_is_kept_and_numbered_with_blockers_first(order, pairs):
    needs = {n: {order[a] for a, b in pairs if a < b and order[b] == n} for n in sorted(order)}
    with tempfile.TemporaryDirectory() as directory:
        tickets = draft(Path(directory), *(part(n, blockers) for n, blockers in needs.items()))
    n_of = {ticket.id: int(ticket.title.split()[1]) for ticket in tickets}
    assert list(n_of) == [f"{number:02}" for number in range(1, 8)]
    assert {n_of[ticket.id]: {n_of[id] for id in ticket.blocked_by} for ticket in tickets} == needs
    assert all(id < ticket.id for ticket in tickets for id in ticket.blocked_by)


@pytest.mark.parametrize(
    "text",
    [
        "Status: done",
        "**Blocked by:** 01",
        "x\n\n## Blocked by\n\n- 01",
        "x\n\n## Validation\n\n```sh\ntouch ran\n```",
        "x\n\n## Boundary\n\n- src/",
        "Boundary: src/\nExclusive: db\nSensitive: yes\nCloses: #4",
        "---\nstatus: done\ntitle: Other\n---",
        "- [x] Ticked already",
        "```\nleft open",
        "<!-- left open",
        "x\n\n## Comments\n\n- Accepted by frontier",
        "This is a HITL ticket.",
        "Mend it (HITL)",
        "<<<<<<< ours",
        "../../up \x1b[2J\x00\u202e\ud800",
        "01-31 outage",
    ],
)
@pytest.mark.parametrize("key", ["title", "description", "criteria", "files"])
def test_the_planners_text_stays_text(tmp_path, key, text):
    value = text if key in ("title", "description") else [text]
    _, ticket = draft(tmp_path, part(1), part(2, **{key: value}, boundary=["src/"], validation="touch ran"))
    assert (ticket.id, ticket.path.parent, ticket.state) == ("02", tmp_path, "ready")
    assert not any((ticket.blocked_by, ticket.external, ticket.validation, ticket.boundary, ticket.exclusive))
    assert not ticket.sensitive and not ticket.closes
    assert [each.ticked for each in ticket.criteria] == [False]
    assert key == "title" or ticket.title == "Step 2"
    assert ticket.text.replace("\n", "").isprintable() and "\n- Accepted by" not in ticket.text


def test_new_tickets_go_with_the_others_and_reuse_no_number(tmp_path):
    write(tmp_path, {"issues/T-1-old.md": "# Old\n\nStatus: ready\n", "issues/later/07-aside.md": "Some day."})
    new = next(ticket for ticket in draft(tmp_path, part(1, ["issues/T-1-old.md"])) if ticket.title == "Step 1")
    assert (new.file, new.blocked_by) == ("issues/08-step-1.md", ("T-1",))


def test_a_dropped_ticket_does_not_come_back_and_blocks_nothing(tmp_path):
    write(tmp_path, {"01-old.md": "# Step 1\n\nStatus: wontfix\n"})
    with pytest.raises(InvalidProposal, match="was dropped"):
        draft(tmp_path, part(1), part(2, [1]))
    assert [ticket.title for ticket in draft(tmp_path, part(1), part(2))] == ["Step 1", "Step 2"]
