import pytest

from frontier.errors import Refusal
from frontier.tickets import layout
from frontier.tickets.edit import add_comment, set_status
from frontier.tickets.feature import read_feature, read_ticket
from frontier.tickets.layout import find_project_root

READY = "Status: ready\n"


def ids(tickets):
    return [ticket.id for ticket in tickets]


@pytest.mark.parametrize("folder", ["", "issues/", "tickets/", ".tickets/", "issues/open/", "open/"])
def test_layouts(write, folder):
    root = write({f"{folder}01-a.md": READY, f"{folder}02-b.md": READY, "spec.md": "", "PRD.md": READY}, root=".cart")
    for path in (root, root / folder) if folder != "open/" else (root,):
        feature = read_feature(path)
        assert (feature.name, feature.root, feature.scope) == ("cart", root, ("01", "02"))
        assert feature.tickets[0].file == f"{folder}01-a.md"
        assert feature.documents == (root / "spec.md", root / "PRD.md")
    assert read_feature(root / f"{folder}02-b.md").scope == ("02",)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["10-c", "9-b", "9a-b", "007_a"], ["007", "9", "9a", "10"]),
        (["E10-b", "E7-a"], ["E7", "E10"]),
        (["AUTH-07", "AUTH-08-b"], ["AUTH-07", "AUTH-08"]),
        (["s3-upload", "add-export"], ["add-export", "s3-upload"]),
        (["2026-01-02-a", "2026-01-03-b"], ["2026-01-02-a", "2026-01-03-b"]),
        (["01 first step", "02.导出"], ["01", "02"]),
    ],
)
def test_ids_and_their_order(write, names, expected):
    files = {f"{name}.md": READY for name in names}
    assert ids(read_feature(write(files)).tickets) == expected
    feature = read_feature(write({"zz-last.md": f"Blocked by: {', '.join(expected)}"}))
    assert feature.tickets[-1].blocked_by == tuple(expected)


@pytest.mark.parametrize(
    "text",
    [
        "# 09 — Add it",
        "# 09: Add it",
        "# 09. Add it",
        "# 09 Add it",
        "# Issue 09: Add it",
        "x\n\n# EX-S4 — Add it",
        "Add it\n===",
        "---\ntitle: Add it\n---",
    ],
)
def test_titles(read, text):
    assert read(text).title == "Add it"


def test_notes_are_not_tickets(write):
    notes = ["README.md", "00-overview.md", "todo.md", "thoughts.md", "01-findings.md", "05-research-notes.md"]
    files = {f"issues/{name}": "# Something\n" for name in notes}
    files |= {"issues/01-a.md": READY, "issues/02-design.md": "- [ ] a\n", "issues/03-b.md": "# Maybe\n"}
    feature = read_feature(write(files | {"issues/README.md": READY, "issues/.#01-a.md": b"\xff"}))
    assert [(t.id, t.state) for t in feature.tickets] == [("01", "ready"), ("02", "ready"), ("03", "held")]
    assert sorted(feature.skipped) == sorted(f"issues/{name}" for name in notes)


TASKS = {
    "01-a.md": READY,
    "02-b.md": READY,
    "02-b/01-x.md": "# 02.01: X\n\nBlocked by: 02.02\n",
    "02-b/02-y.md": "# 02.02: Y\n\nBlocked by: none\n",
    "02-b/03-z.md": "# Z\n\nBlocked by: 01\n",
}


def test_tasks_and_scopes(write):
    root = write(TASKS)
    feature = read_feature(root)
    assert ids(feature.tickets) == ["01", "02"] and ids(feature.tickets[1].tasks) == ["02", "01", "03"]
    for path, task in [("02-b.md", ""), ("02-b", ""), ("02-b/03-z.md", "03")]:
        feature = read_feature(root / path)
        assert (feature.root, feature.scope, feature.task, feature.problems) == (root, ("02",), task, ())


def test_a_claimed_task_holds_its_ticket(write):
    ticket = read_feature(write(TASKS | {"02-b/03-z.md": "Status: claimed"})).tickets[1]
    assert ticket.state == "held" and "02-b/03-z.md is claimed" in ticket.hold_reason


def test_a_cycle_of_tasks(write):
    (problem,) = read_feature(write(TASKS | {"02-b/02-y.md": "Blocked by: 03"})).problems
    assert problem.code == "blocker-cycle" and "tasks" in problem.what and "01 -> 02 -> 03 -> 01" in problem.what


def test_problems_count_only_for_open_tickets_in_scope(write):
    files = {"01.md": "Deps: 02", "02.md": "Deps: 01", "03.md": "Deps: 03", "04.md": "Status: done\nDeps: 05, 99"}
    root = write(files | {"05.md": "Deps: 04"})
    assert [p.what.rpartition(": ")[2] for p in read_feature(root).problems] == ["01 -> 02 -> 01.", "03 -> 03."]
    assert read_feature(root / "05.md").problems == ()


def test_a_ticket_in_two_folders_is_a_problem(write):
    feature = read_feature(write({"issues/01-a.md": READY, "issues/done/01-a.md": ""}))
    assert feature.problems[0].code == "duplicate-ticket"


def test_tk(write):
    ticket = "---\nid: {}\nstatus: {}\ndeps: [{}]\nlinks: [sh-aaaa]\ntype: task\npriority: {}\n---\n# Do: it\n"
    files = {
        ".tickets/sh-aaaa.md": ticket.format("sh-aaaa", "open", "sh-1234, sh-0b0b", 2),
        ".tickets/sh-1234.md": ticket.format("sh-1234", "in_progress", "", 2),
        ".tickets/sh-0b0b.md": ticket.format("sh-0b0b", "open", "sh-0123", 3),
        ".git/HEAD": "",
    }
    feature = read_feature(write(files) / ".tickets")
    assert [(t.id, t.state, t.blocked_by, t.external) for t in feature.tickets] == [
        ("sh-1234", "claimed", (), ()),
        ("sh-aaaa", "ready", ("sh-1234", "sh-0b0b"), ()),
        ("sh-0b0b", "ready", (), ("sh-0123",)),
    ]
    assert feature.name == "tickets"
    closed = add_comment(set_status(feature.tickets[1].text, feature.done_word), "---", "a\n---\nstatus: open")
    assert closed.startswith(ticket.format("sh-aaaa", "closed", "sh-1234, sh-0b0b", 2))
    assert closed.split("\n").count("---") == 2


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("# Café".encode("cp1252"), "not-utf8"),
        ("# A".encode("utf-16"), "not-utf8"),
        ("# A".encode("utf-16-le"), "not-utf8"),
        (b"a" * 1_000_001, "file-too-large"),
    ],
    ids=["cp1252", "utf-16", "utf-16-le", "large"],
)
def test_unreadable_files_are_named(write, content, code):
    with pytest.raises(Refusal, match=r"01-a\.md") as refusal:
        read_feature(write({"01-a.md": content}))
    assert [problem.code for problem in refusal.value.problems] == [code]


def test_too_many_tickets(write, monkeypatch):
    monkeypatch.setattr(layout, "MAX_TICKETS", 2)
    with pytest.raises(Refusal, match="over 2 ") as refusal:
        read_feature(write({"1.md": b"\xff", "2.md": "", "3.md": ""}))
    assert refusal.value.problems[0].code == "too-many-tickets"


@pytest.mark.parametrize(
    ("path", "code", "message"),
    [
        ("gone", "no-tickets", "no such file"),
        ("docs", "no-tickets", "GitHub"),
        ("f/README.md", "not-a-ticket", "f/README.md"),
        ("all", "no-tickets", "all/one"),
    ],
)
def test_a_path_without_tickets(write, path, code, message):
    files = {"docs/agents/issue-tracker.md": "# Issue tracker: GitHub", "f/README.md": "", "all/one/issues/1.md": ""}
    with pytest.raises(Refusal, match=message) as refusal:
        read_feature(write(files) / path)
    assert refusal.value.problems[0].code == code


def test_a_lone_ticket_and_its_project(write):
    root = write(
        {"frontier.toml": "", "notes/plan.md": "# Goal\n\nExclusive: DB, `port`\nSensitive: yes\nCloses: a/b#12\n"}
    )
    ticket = read_ticket(root / "notes/plan.md")
    assert (ticket.title, ticket.exclusive, ticket.sensitive, ticket.closes) == ("Goal", ("db", "port"), True, "a/b#12")
    assert find_project_root(ticket.path) == root


@pytest.mark.parametrize(
    "note",
    [
        "---\ntask: 001\n---\n# Analysis\n\n## Dependencies\n\nNone\n",
        "# Analysis\n\n### Step 2\n\n**Dependencies**: 1\n\n- [ ] Look\n",
        "Status: open\n",
    ],
)
@pytest.mark.parametrize("name", ["001-analysis.md", "001-plan.md"])
def test_a_note_on_a_ticket_is_never_a_ticket(write, name, note):
    feature = read_feature(write({"001.md": "Status: closed", name: note, "002.md": "Deps: 001"}))
    assert [(t.id, t.blocked_by) for t in feature.tickets] == [("001", ()), ("002", ("001",))]
    assert (feature.skipped, feature.problems) == ((name,), ())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("02-analysis.md", "Blocked by: 01\n"),
        ("02-notes.md", "- [ ] A customer can add a note\n"),
        ("01-sales-report.md", "Status: ready\n\n- [ ] It has a total\n"),
        ("weekly-report.md", "Blocked by: 01\n\n- [ ] It has a total\n"),
    ],
)
def test_work_that_is_only_named_like_a_note_is_held(write, name, text):
    feature = read_feature(write({"01-sales.md": READY, name: text}))
    states = {ticket.file: ticket.state for ticket in feature.tickets}
    assert (states, feature.skipped, feature.problems) == ({"01-sales.md": "ready", name: "held"}, (), ())
    assert any("suggests a note" in ticket.hold_reason for ticket in feature.tickets)


def test_a_ticket_may_be_about_an_analysis(write):
    files = {"01-analysis.md": READY, "02-sales-analysis.md": "- [ ] a", "03-plan.md": READY, "03-build.md": READY}
    assert len(read_feature(write(files)).tickets) == 4
