import pytest

from frontier.tickets.edit import set_status
from frontier.tickets.feature import read_feature

WORDS = {
    "ready": [
        "ready-for-agent",
        "Ready for agent",
        "`ready-for-agent`",
        "OPEN",
        "🟢 open",
        "可交給代理",
        "open (2026-01-02)",
        "ready-for-agent (blocked by 01)",
        "ready (once 01 lands)",
        "ready (01 is already done)",
        "ready (no longer blocked)",
    ],
    "done": ["done（2026-01-02）", "**Done** on Monday", "✅ resolved", "~~ready~~ done", "已完成", "done 2026-01-02"],
    "claimed": ["claimed", "in_progress", "In progress (since Monday)"],
    "dropped": ["wontfix", "won’t fix", "superseded by 04", "closed (abandoned)", "closed as duplicate"],
    "held": [
        *(
            "needs-triage",
            "ready-for-human",
            "blocked-pending-legal",
            "v2 backlog",
            "pending",
            "X",
            "not done",
            "[ ] done",
            "?",
        ),
        *("ready for QA", "done-ish", "done?", "AFK done; human check pending", "implemented / awaiting acceptance"),
        *(
            "ready (already committed)",
            "ready (after 2 reviews)",
            "ready (after 2026-03)",
            "ready (blocked by 01 and legal)",
        ),
        "ready (needs the owner's key)",
        *("ready once legal agrees", "ready (after the freeze)", "open → done", "ready-for-agent (HITL)"),
    ],
}


@pytest.mark.parametrize(("state", "word"), [(state, word) for state, words in WORDS.items() for word in words])
def test_words(read, state, word):
    text = f"# This\n\n**Status:** {word}\n"
    ticket = read(text)
    assert ticket.state == state
    assert bool(ticket.hold_reason) == (state in ("held", "claimed"))
    assert read(set_status(text, "done")).state == "done"
    assert read(set_status(text, "needs-triage")).state == "held"


@pytest.mark.parametrize(
    "form",
    [
        "# T\nStatus: {}\n",
        "Status:{}",
        "# T\n\n**Status**: {}  \n",
        "# T\n\n**Status: {}**\n",
        "# T\n\n-\xa0Status:\xa0{} <!-- open -->\n",
        "\ufeff---\r\nstatus: {}\r\n---\r\n# T\r\n",
        '---\nstatus: "{}" # a remark\n---\n',
        '+++\nstatus = "{}"\n+++\n',
        "---\nstatus: {0}\n---\n# T\n\nStatus: {0}\n",
        "# T\n\n## Work\n\nStatus: 404\n\n## Status\n\n{}\n",
        "# T\n\n## Status: {}\n",
        "# T\n\n## Details\n\n- Status: {}\n",
        "# T\n\n> triage: `{}`\n",
        "# T\n\nLabels: bug, {}, ui\n",
        "# T\n\n状态：{}\n",
        "# T\n\n**Status / 状态:** {}\n",
        "# T\n\nTicket status: {}\n",
        "# T\n\nType: AFK · Status: {} · Blocked by: none\n",
        "# T\n\n| Key | Value |\n|---|---|\n| Status | {} |\n",
        "# T\n\n| Type | Status |\n|---|---|\n| AFK | {} |\n",
        "# T\n\nStatus: {}\n\n## Work\n\n- Status: closed\n\n| Status | Meaning |\n|---|---|\n| done | x |\n",
        "# T\n\nStatus: {}\n\n## Comments\n\nStatus: wontfix\n",
    ],
)
def test_carriers_are_read_and_edited_in_place(read, form):
    assert read(form.format("ready-for-agent")).state == "ready"
    assert read(form.format("needs-info")).state == "held"
    assert read(form.format("done")).state == "done"
    assert set_status(form.format("ready-for-agent"), "done") == form.format("done")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("- [x] a\n- [X] b", "every box is ticked"),
        ("Type: HITL", "Line 5"),
        ("**Type:** wayfinder:grilling", "person"),
        ("Type: prototype", "person"),
        ("Label: task (HITL — the owner picks)", "person"),
        ("HITL: yes", "person"),
        ("**Autonomy:** HITL", "Line 5"),
        ("Assignee: human", "Line 5"),
        ("Progress: claimed", "Line 5"),
        ("## Type\n\nHITL", "person"),
        ("**This issue is HITL.** It publishes.", "person"),
        ("Labels: ui, ready-for-human", "ready-for-human"),
        ("Status: done", "disagree"),
        ("## Status\n\ndone", "line 7"),
        ("```\nBlocked by: 01", "left open"),
        ("<!--\nBlocked by: 01", "left open"),
        ("- " * 40 + "a\n\nBlocked by: 01", "nest too deeply"),
        ("<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other", "conflict"),
    ],
)
def test_a_ready_ticket_whose_signals_disagree_is_held(read, body, cause):
    ticket = read(f"# This\n\nStatus: ready\n\n{body}\n")
    assert ticket.state == "held" and cause in ticket.hold_reason


@pytest.mark.parametrize(
    "body",
    [
        *("- [x] a\n- [ ] b", "Type: AFK (no HITL)", "Type: research", "HITL: no", "Add a HITL queue."),
        *("Tags: ui, review", "Type: bug (human-readable errors)", "Type: task, epic 3", "Design: done"),
    ],
)
def test_what_does_not_hold(read, body):
    assert read(f"# This\n\nStatus: ready\n\n{body}\n").state == "ready"


@pytest.mark.parametrize(
    ("folder", "status", "state"),
    [
        ("done", "", "done"),
        ("done", "Status: ready", "held"),
        ("open", "", "ready"),
        ("open", "Status: done", "done"),
        ("in-progress", "", "claimed"),
        ("archive", "Status: ready", "held"),
        ("later", "Status: ready", "held"),
    ],
)
def test_folders(write, folder, status, state):
    file, text = f"issues/{folder}/01-a.md", f"# A\n\n{status}\n"
    feature = read_feature(write({file: text}))
    assert feature.tickets[0].state == state
    assert read_feature(write({file: set_status(text, feature.done_word)})).tickets[0].state == "done"
    assert read_feature(write({file: set_status(text, feature.triage_word)})).tickets[0].state == "held"


def test_the_repositorys_own_words(write):
    table = "| Label | Ours |\n|---|---|\n| `needs-triage` | `inbox` |\n| `ready-for-agent` | `bot:go` |\n"
    root = write({"docs/agents/triage-labels.md": table, "f/01.md": "Status: bot:go", "f/02.md": "Status: Live"})
    feature = read_feature(root / "f", {"live": "done"})
    assert [ticket.state for ticket in feature.tickets] == ["ready", "done"]
    assert (feature.done_word, feature.triage_word) == ("Live", "inbox")
    assert set_status("Status: bot:go", "Live") == "Status: Live"


def test_the_word_for_done_is_one_that_reads_as_done(write):
    assert read_feature(write({"01.md": "Status: done"}), {"done": "held"}).done_word == "resolved"


def test_a_status_under_an_unknown_key_is_not_taken_for_ready(read):
    ticket = read("# This\n\n**Durum:** done\n\n- [ ] a\n")
    assert ticket.state == "held" and "Line 3" in ticket.hold_reason


def test_tk_tickets_go_by_priority_even_when_an_id_is_all_digits(write):
    text = "---\nstatus: open\ndeps: []\npriority: {}\n---\n# T\n"
    root = write({".tickets/AB-1234.md": text.format(3), ".tickets/AB-7f7f.md": text.format(0)})
    assert [ticket.id for ticket in read_feature(root).tickets] == ["AB-7f7f", "AB-1234"]


def test_an_empty_file_is_held(read):
    assert read("\ufeff\n").state == "held"


def test_a_status_that_cannot_be_edited_in_place_is_added_at_the_top(read):
    assert read(set_status("## Status\nType: AFK\n[ ] c\n", "done")).state == "done"


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("# map:research — RESOLVED", "done"),
        ("# 09: [done] Add it", "done"),
        ("# Add it (wontfix)", "dropped"),
        ("# WIP: Add it", "held"),
        ("# map:grilling", "held"),
        ("# [Prototype] A round clock", "held"),
        ("# Add it — DONE\n\nStatus: ready", "held"),
        ("# [WIP] Add it\n\nStatus: done", "done"),
        *((title, "ready") for title in ("# Orders (pending)", "# Mark as done", "# Show `[DONE]`", "# API: Add it")),
    ],
)
def test_a_kind_or_state_in_the_title(read, text, state):
    assert read(f"{text}\n\n- [ ] It works\n").state == state


@pytest.mark.parametrize(
    ("status", "state", "ids"),
    [("blocked-by-01", "ready", ("01",)), ("Blocked by #01", "ready", ("01",)), ("blocked-by-legal", "held", ())],
)
def test_a_status_that_names_only_tickets_waits_for_no_person(read, status, state, ids):
    ticket = read(f"# This\n\nStatus: {status}\n")
    assert (ticket.state, ticket.blocked_by) == (state, ids)
    assert read(set_status(ticket.text, "done")).state == "done"
