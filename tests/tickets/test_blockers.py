import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frontier.config import Config
from frontier.report.plan.builder import build_plan_view
from frontier.report.terminal.plan import render_plan
from frontier.tickets.feature import read_feature

CARRIERS = [
    "**Blocked by:** 01, 03",
    "**Blocked by**: 01, 03",
    "**Blocked by: 01, 03**",
    "__Blocked by:__ 01, 03",
    "*Blocked by:* 01, 03",
    "**Blocked by** 01, 03",
    "**Blocked by** — 01, 03",
    "Blocked by 01 and 03",
    "Depends on #01 and #03.",
    "BLOCKED BY : 01, 03",
    "Blocked\xa0by:\xa001,\xa003",
    "- Blocked by: 01, 03\n- Owner: 02",
    "> blocked-by: 01, 03",
    "⛔ Blocked by: 01, 03",
    "**Blocked by (hard):** 01, 03",
    "**Status:** ready · **Blocked by:** 01, 03 · **Blocks:** 04",
    "**Type:** AFK **Blocked by:** 01, 03 **Size:** 2",
    "Type: AFK | Blocked by: 01, 03 | Size: 2",
    "Part of the second milestone. Blocked by: 01, 03",
    "Blocked by: 01,\n03\nOwner: 02",
    "Blocked by: 01\n03",
    "Blocked by: 01, 03\n---",
    "Blocked by: 01\nBlocked by: 03",
    "Blocked by:\n01, 03",
    "**Blocked by:**\n- 01\n- 03\n\n- [ ] 02 items show",
    "**Blocked by:**\n\n- 01\n- 03\n\nSome prose.",
    "**Blocked by**\n\n- 01\n- 03",
    "**Blocked by:**\n\n01, 03",
    "- Blocked by:\n  - 01\n  - 03\n- 04 is next",
    "Blocked by: 01\n\n## Blocked by\n\n- 03",
    "Requires: 01, 03",
    "Blocked by: 01, 03\nThe page requires a login.",
    "Blocked by: 01\nNo more modal panel (v2)",
    "Blocked by: Issue-01, ticket 3",
    "Blocked by: 01 and:\n- 03",
    "Blocked by: 01\n- 03\n- 2 more notes follow\n- [ ] 02 items show",
    "Blocked by: 01 must be complete, and so must 03",
    "## Blocked by\n\n- 01\n- 03\n- Can run in parallel with 02\n- Soft: 04",
    "## Blocked by\n\n- 01\n- Note: 03 must land first",
    "前置依赖：01、03",
    "**Bloqueado por:** 01 y 03",
    "## Blocked by: 01, 03",
    "## Blocked by\n\n- 01\n- 03\n\n## Blocks\n\n- 04",
    "## Blocked by\n01\n03",
    "## Blocked by\n\n1. 01\n2. 03",
    "## Blocked by\n\n• 01\n• 03",
    "## Blocked by\n\n-01\n-03",
    "## Blocked by\n\n- [x] 01\n- [ ] 03",
    "## Blocked by\n\nThese land first:\n\n- 01\n- 03",
    "## Blocked by\n\n- 01\n  - for its 2 tables\n- 03\n\nThe work is mostly wiring.",
    "## Blocked by\n\n- 01\n- 03\n\nBlocks: 04\n\nStatus: ready",
    "## Blocked by\n\n- 01\n- 03\n\n---\n\nWritten on Monday.",
    "## Blocked by\n\n- 01\n- 03\n\n```\n04\n```\n<!-- 02 -->",
    "Blocked by\n----------\n\n- 01\n- 03",
    "##Blocked by\n\n- 01\n- 03",
    "## Dependencies\n\n### Blocked By\n\n- 01\n- 03\n\n### Blocks\n\n- 04",
    "## Dependencies\n\n**Blocked by:** 01, 03\n**Blocks:**\n- 04",
    "## Dependencies\n\n- Blocks: 04\n- Blocked by: 01, 03",
    "## Dependencies\n\n| Ticket | Why |\n|---|---|\n| 01 | tables |\n| 03 | layout |",
    "| Field | Value |\n|---|---|\n| **Blocked by** | 01, 03 |\n| Blocks | 04 |",
    "| Status | ready |\n|---|---|\n| Blocked by | 01, 03 |",
    "| Status | Blocked by | Blocks |\n|---|---|---|\n| ready | 01, 03 | 04 |",
    "| Owner | Blocked by |\n|---|---|\n| me | 01, 03 |",
    "**Depends on / blocked by:** 01, 03",
    "**Hard blockers:** 01, 03",
    "## Blocked by 依赖\n\n- 01\n- 03",
    "### Blocked by 01 and 03",
    "**Fonte:** o plano. **Bloqueado por:** 01, 03. **Status:** ready.",
    "Status: ready (after 01 and 03)",
    "Status: ready — blocked by 01, 03",
    "**Заблокировано:** 01, 03",
    "## Dependencies and order\n\n- 01\n- 03\n- Write the tests first",
    "## Blocked by\n\n- 01\n- Needs: 03",
    "Status: blocked-by-01, 03",
    "## Blocked by\n\n### Server\n\n- 01\n\n### Client\n\n- 03\n\n### Optional\n\n- 02",
    "<details>\nBlocked by: 01, 03\n</details>",
]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("body", CARRIERS)
def test_carriers(read, body, newline):
    ticket = read(f"# This\n\n{body}\n".replace("\n", newline))
    assert (ticket.blocked_by, ticket.external) == (("01", "03"), ())


@pytest.mark.parametrize(
    "front",
    [
        "blocked_by: [01, 03]",
        "blocked-by: [\"01\", '03']  # both",
        "blockedBy: [1, 3]",
        "blocked_by: [#01, #03]",
        "blocked_by: [\n  01,\n  03\n]",
        "blocked_by:\n  - 01\n  # - 02\n  - '03'",
        "depends_on:\n- 01-store\n- 03-panel.md\nblocks:\n- 04",
        "title: One: two\ndeps: 01, 03",
        "description: |\n  blocked_by: 02\nmeta:\n  blocked_by: [01, 03]",
    ],
)
def test_front_matter(read, front):
    ticket = read(f"\ufeff---\n{front}\n---\n# This\n")
    assert (ticket.blocked_by, ticket.external) == (("01", "03"), ())


@pytest.mark.parametrize(
    "body",
    [
        "```\nBlocked by: 01\n```",
        "<!--\nBlocked by: 01\n\n## Blocked by\n- 02\n-->",
        "Blocked by: none <!-- 01 -->",
        "Write `Blocked by: 01` to block.",
        "Blocks: 01",
        "Non-blocking: 01",
        "Soft dependency: 01",
        "Not blocked by: 01",
        "Runtime dependencies: Python 3",
        "Bloque: 01\nBloqué par: aucun",
        "Requires: Python 3 and 2 GB",
        "Waiting for 2 seconds is too slow.",
        "## Requires\n\n- Node 22\n- 2 workers",
        "## Work\n\nBefore: #fff\nAfter: #333",
        "## Work\n\nBefore: 5\nAfter: 3",
        "Follows: [ADR 3](../adr/0003-store.md)",
        "Before: a crash\nAfter: 2 warnings",
        "## Comments\n\nBlocked by: 01",
        "## Blocked by\n\nNone.\n\n01 edits the same page.",
        "**Blocked by:**\n\n- [ ] It works",
        "## Blocked by\n\n## What to build\n\n01",
    ],
)
def test_what_is_not_a_blocker(read, body):
    ticket = read(f"# This\n\nStatus: ready\n\n{body}\n")
    assert (ticket.blocked_by, ticket.external) == ((), ())


VALUES = {
    "": [
        *("None", "(none)", "_(nothing)_", "—", "-", "[]", "无", "N/A", "", "No blockers.", "Ninguno", "없음"),
        "None. Safe alongside 02.",
        "None, runs alongside 02",
        "None — can start immediately, but easier after 01",
        "None (01 is done)",
        "None — does not depend on 01",
        "None — 02 depends on this",
        "None (02 and 03 are blocked by this one)",
        "Nothing; needs no other ticket",
        "— (01 closed)",
        *("нет", "Không có", "Geen", "(empty)", "No new packages", "~~A staging database~~ (resolved)"),
        "None, but it touches the same files as 02",
        "None — this must land before 03",
        "None. Must land before 03.",
        "None, but land it before 03",
        "None, but it should be coordinated with 02",
        "None, but it can ship without the logo",
        "None — 现在就能开始。与 Ticket 01 无强依赖。",
        "None — start now. Goes best with #01 and #03 but doesn't need them.",
        "Nothing (issue 01 reads it later, but this half stands alone).",
        "None, verify after the release",
        "n/a (was waiting on 02)",
        "Recommended after 03, but not strictly blocked",
        "~~`01-store`~~ (resolved — the tables exist + are filled)",
    ],
    "01": [
        *("01", "1", "001", "#1", "#01", "01.", "`01`", "**01**", "[01]", "issue 01 (helper)", "Ticket #1", "０１"),
        *("01-store", "01-store.md", "`issues/01-store.md`", "./01-store.md", "issues\\done\\01-store.md", "store"),
        *("[S4](01-store.md)", "[02](../issues/01-store.md#why)", "[[01-store]]", "01-build-store.md"),
        *("Build the store", '"Build the store"', "01 Build the store", "The storage layer (01)", "#77 01 Store"),
        "`.scratch/cart/issues/01-store.md`",
        "01 — needs the v3 schema",
        "01 - 2 tables, 3 views and 4 indexes",
        "01: see ADR 0003, 2026-02-03",
        "01 (nicer once 03 lands, not gated by it)",
        "01, which adds the store and its tables",
        "01. 02 can run in parallel.",
        "01; 02 can run in parallel",
        "01 — the store. 02 and 03 build on this.",
        "01 — the store, 03 is optional",
        *("01, not 02", "01 not 02", "T01", "✅ 01", "~~a logo~~, 01", "01 — the store; ADR 0003 — why"),
        "01 — adds the approval flow",
        "01 must land first",
        "01 (done)",
        "the tables from 01",
        "None, once 01 has landed",
        *("None, but 01 must land first", "None; 01 must land first", "None, but ticket 01 must land first"),
        "Probably related to `01-store.md`.",
        "01 — supports sizes 1, 2, 3",
        "01 — export",
        *("01 — 3 tables", "01 to chat", "01 through 3 layers", "01 - 2025"),
        "01 (phase 2 of the plan)",
        "01. 02 wiring is NOT required.",
        "01; runs in parallel with 02 and 03",
        "01; blocks 02",
        "Nothing but 01",
        "None — requires 01, parallel with 02",
        "01。与 02 并行",
    ],
    "02": ["EX-S7", "S7", "ex-s7", "Export, import and 3 formats", "02 — Export, import and 3 formats"],
    "03": ["No more modal panel (v2)", "03 No more modal panel (v2)"],
    "04": ["04", "04-chat", "#48", "Chat"],
    "04a": ["04a", "04A", "Keep the history"],
    "01 02 03": [
        *("01-03", "01–03", "1-3", "01..03", "01 to 03", "01 through 03", "#01–#03", "01 - 03", "issues 01-03 (all)"),
        *("ticket 01 to ticket 03", "01 up to 03", "01 TO 03", "01--03", "01 -03", "01, ..., 03", "`01`–`03`"),
        *("01 – 03 must be done", "01-store to 03-panel", "[a](01-store.md)–[c](03-panel.md)", "01–03 for the data"),
        *(
            "01, 02, and 03",
            "01 02 03",
            "01/02/03",
            "01 + 02 & 03",
            "01；02，03",
            "01; 02; 03",
            "01,02,03",
            "01 → 02 → 03",
        ),
        *("01 · 02 · 03", "01・02・03", "01 | 02 | 03", "01 och 02, 03", "01, 02과 03", "01 — 03", "all of 01-03"),
        "All of the first round (#01-#03) must be complete",
        "01 — tables · 02 - files · 03 Layout",
        "01 gives the tables; 02 gives the files; 03 gives the layout",
        "01 (a, b), 02 (c. d) and 03",
        "01 store, 02 exports, 03 the panel",
        "01 — store; 02 — export; 03 — panel",
        "01-store, 02-export and 03-panel",
        "[a](01-store.md), [b](02-export.md) [c](03-panel.md)",
    ],
    "01 03": [
        "01 — store, and 03 — panel",
        "01 — the store, and 03 for the panel",
        "Both 01 and 03",
        "01 — Склад и 03 — Панель",
        "[[01-store]], [[03-panel|Panel, again]]",
        "01 (and 03)",
        "01 (also needs 03)",
        "01. Also needs 03.",
        "01 — store. 03 must land first too.",
        "Build the store and No more modal panel (v2)",
        "01 for the tables and 03 for the layout",
        "01 for the tables, 03 is needed for the layout",
        "01 for the tables, 03 for the existing layout",
        "01 — the tables. The layout comes from 03.",
        "01 (which reuses the layout of 03)",
        "01; the parallel importer needs 03",
        "01; 03 blocks this",
        "01; the best layout from 03",
        "01; not optional: 03",
        "1 for the tables, 3 for the layout",
        "01. Cannot start before 03.",
        "01. It does not work without 03.",
        "01, parallel with 02, 03 must land first",
        "01 — 表结构；另需 03 的布局",
    ],
}


@pytest.mark.parametrize(("ids", "value"), [(ids, value) for ids, values in VALUES.items() for value in values])
def test_values(read, ids, value):
    ticket = read(f"# This\n\n**Blocked by:** {value}\n**Status:** ready\n")
    assert (ticket.blocked_by, ticket.external) == (tuple(ids.split()), ())


OUTSIDE = {
    "": [
        *("the vendor's approval", "TBD", "?", "PR #2", "acme/shop#2", "JIRA-2", "ADR 0002", "v2", "2026-01-02"),
        *("2 approvals from legal", "3rd party API", "https://example.com/issues/2", "[#2](https://example.com/2)"),
        *("../../billing/issues/02-export.md", "billing/02", "billing#02", "02 of the billing feature", "billing 02"),
        *("saved-carts 02", "Bloqueado por 02 de Billing", "the tax epic, up to its end", "Python 3"),
        *("02-invoices.md", "No API key yet", "Nonexistent API", "无法访问数据库"),
        "None in this feature, but billing lands first",
        "None here, but 02 of the billing feature",
        "None here. The billing feature must ship first.",
        "None (needs the API key from ops)",
        "None, but do not start until the freeze ends",
        "None, but the billing feature must land first, not after",
        "None, but the API key has not arrived",
        "None here, but the existing billing feature must land first",
        "None, but it cannot ship without the logo",
        "None locally — upstream PR #2",
        "Nothing technical — legal has to approve",
        *("Keine, aber der Schlüssel fehlt", "нет, но нужен ключ", "なし（ただし鍵の発行待ち）", "нетронутая база"),
    ],
    "01": [
        "01, and the vendor's approval",
        "01 and a staging database",
        "01; a staging database",
        "01 + a staging database",
        "a staging database, 01",
        "01 (store), plus the new logo",
        "01 — store, and the vendor's approval",
        "01 — Build the store, and a staging database",
        "01 Build the store and a staging database",
        "01. Also needs a staging database.",
        "01, but only after the freeze ends",
        "01 (and a staging database)",
        "01 and the vendor's approval (not yet given)",
        "01, ../../billing/issues/02-export.md",
        "01, PR #2",
        "01 and all earlier work",
        "01, and these questions:\n\n- [ ] Which host?",
        "01 · a staging database",
        "01 — tables; billing 03 — tax",
        "01. The vendor must approve first.",
        "01 — make the store; `../../garden/issues/02-hose.md`",
        "01 — 建表；`../../garden/issues/02-hose.md`；`../../garden/issues/03-tap.md`。",
        "01 (see also the tables of ../../garden/issues/02-hose.md)",
        "01 — tables; 02 of the billing feature",
        "Bloqueado por 01, y el visto bueno del cliente",
        "Geblokkeerd door: 01, de sleutel",
        "A key — 01 needs it too",
        "the vendor's approval of 01",
    ],
}


@pytest.mark.parametrize(("ids", "value"), [(ids, value) for ids, values in OUTSIDE.items() for value in values])
def test_a_blocker_that_names_no_ticket_is_never_none(read, write, ids, value):
    write({"01-tax.md": "Status: ready"}, root="billing")
    ticket = read(f"# This\n\n**Blocked by:** {value}\n")
    assert ticket.blocked_by == tuple(ids.split())
    assert ticket.open_external and ticket.open_external == ticket.external


@pytest.mark.parametrize("form", ["## Blocked by\n\n- {}", "Blocked by: {}"])
@pytest.mark.parametrize(
    "item",
    [
        *("Bloqueado por 01 y 03", "Requiere #1 y #3", "Nach 01, 03", "Geblokkeerd door 01 en 03", "被 01、03 阻塞"),
        *("Wacht op: 01 en 03", "Заблокировано задачами 01 и 03", "Phụ thuộc vào 01 (kho), 03", "محظور بسبب 01 و 03"),
        *("Necesita que 01 y 03 estén listos", "Bloqué par `01-store.md` et [le panneau](03-panel.md)"),
        "Bloqueado por 01 y 03 — crean las tablas",
    ],
)
def test_an_item_that_names_tickets_is_those_tickets_in_any_language(read, form, item):
    ticket = read(f"# This\n\n{form.format(item)}\n")
    assert (ticket.blocked_by, ticket.external) == (("01", "03"), ())


@pytest.mark.parametrize(
    ("value", "blocked_by"),
    [
        ("01-the-old-store-name.md", ("01",)),
        ("02-export-invoices", ("02",)),
        ("billing/issues/01-store.md", ()),
        ("art/issues/01-store.md", ()),
    ],
)
def test_a_name_that_only_resembles_a_ticket_does_not_clear_with_it(read, value, blocked_by):
    ticket = read(f"Blocked by: {value}")
    assert (ticket.blocked_by, ticket.open_external) == (blocked_by, (value,))


def test_a_path_still_holds_in_a_feature_that_was_archived_under_its_date(write):
    files = {"01-a.md": "Status: ready", "02-b.md": "Blocked by: features/cart/01-a.md"}
    ticket = read_feature(write(files, root="2026-01-03-cart")).tickets[1]
    assert (ticket.blocked_by, ticket.external) == (("01",), ())


def test_words_before_a_path_into_another_feature_clear_with_it(read, write):
    write({"issues/01-tax.md": "Status: done"}, root="billing")
    ticket = read("## Blocked by\n\n- Bloqueado por ../../billing/issues/01-tax.md\n")
    assert (len(ticket.external), ticket.open_external) == (1, ())


def test_an_outside_blocker_is_quoted_and_can_be_cleared(read):
    ticket = read("## Blocked by\n\n- 01, and a new logo\n- [x] A domain\n- A contract (done)\n")
    assert ticket.external == ("a new logo", "A domain", "A contract (done)")
    assert ticket.open_external == ("a new logo",)


@pytest.mark.parametrize(
    ("file", "status", "done"),
    [("01-store.md", "done", True), ("01-store.md", "ready", False), ("done/01-store.md", "", True)],
)
@pytest.mark.parametrize("value", ["../../billing/issues/01-store.md", "`billing/issues/01-store.md`", "billing/01"])
def test_a_path_into_another_feature_is_looked_up_there(read, write, file, status, done, value):
    write({f"issues/{file}": f"# Store\n\nStatus: {status}\n"}, root="billing")
    ticket = read(f"Blocked by: {value}\n")
    assert (ticket.blocked_by, len(ticket.external), not ticket.open_external) == ((), 1, done)


def test_a_key_that_only_looks_like_blockers_names_earlier_tickets(write):
    files = {"01-a.md": "Status: ready\nBlokuje: 02", "02-b.md": "Status: ready\nBlokováno: 01"}
    assert [(t.blocked_by, t.external) for t in read_feature(write(files)).tickets] == [((), ()), (("01",), ())]


@pytest.mark.parametrize(
    "key",
    [
        *("Requires", "After", "Needs", "Waiting on", "Blocked on", "Waits on", "Predecessors", "Comes after"),
        *("Gated by", "Pre-requisites", "Follows", "Builds on", "Relies on", "Stacked on", "Blocked until"),
    ],
)
def test_other_keys_that_people_write(read, key):
    forms = [
        f"**{key}:** ticket 01, 03",
        f"## {key}\n\n- 01\n- 03",
        f"## Work\n\n{key}: 01 and 03",
        f"Blocked by: 01\n{key}: 03",
        f"---\n{key.lower().replace(' ', '_')}: [1, 3]\n---",
    ]
    for ticket in map(read, forms):
        assert (ticket.blocked_by, ticket.external) == (("01", "03"), ()), ticket.text


@pytest.mark.parametrize("text", ["Requires: Build the store", "Requires #1", "Needs ticket 01", "Waiting on #01."])
def test_such_a_key_with_a_title_or_with_no_colon(read, text):
    ticket = read(f"# This\n\n{text}\n")
    assert (ticket.blocked_by, ticket.external) == (("01",), ())


def test_a_lower_case_prefix_is_an_alias(write):
    files = {"ui-01-a.md": "Status: ready", "ui-02-b.md": "Blocked by: UI-01"}
    assert read_feature(write(files)).tickets[1].blocked_by == ("ui-01-a",)


def test_a_shared_number_needs_a_name(write):
    files = {"01-a.md": "Status: ready", "01-b.md": "Status: ready", "02-c.md": "Blocked by: 01-b", "03.md": "Deps: 01"}
    feature = read_feature(write(files))
    assert [(t.id, t.blocked_by) for t in feature.tickets] == [
        ("01-a", ()),
        ("01-b", ()),
        ("02", ("01-b",)),
        ("03", ()),
    ]
    (problem,) = feature.problems
    assert problem.code == "ambiguous-blocker" and "01-a or 01-b" in problem.what


@pytest.mark.parametrize("value", ["07", "#7", "01, 07", "07-gone.md", "01-07", "01 - 07", "07 — the rest", "issue 7"])
def test_a_missing_number_is_a_problem_with_its_line(write, value):
    feature = read_feature(write({"01-a.md": "Status: done", "02-b.md": f"# B\n\nBlocked by: {value}\n"}))
    (problem,) = feature.problems
    assert problem.where.endswith("02-b.md:3") and problem.code == "unknown-blocker" and "7," in problem.what


def waivers(ticket):
    return [(each.text, each.line, each.reason) for each in ticket.waivers]


@pytest.mark.parametrize(
    ("value", "text", "why"),
    [
        ("01, not 02", "02", "said_so"),
        ("a staging database for 01", "a staging database for 01", "describes"),
        ("None, runs alongside 02", "02", "none"),
        ("01, ~~`02-export`~~", "02", "struck"),
        ("01 · Blocks: 02", "02", "other_key"),
        ("01 (see ADR 02)", "02", "not_a_ticket"),
        ("01 — as docs/cart.md has it", "docs/cart.md", "not_a_ticket"),
    ],
)
def test_what_is_set_aside_has_its_line_and_reason(read, value, text, why):
    assert waivers(read(f"# This\n\nBlocked by: {value}\n")) == [(text, 3, why)]


def test_a_remark_adds_no_blocker_that_is_later_or_already_waited_for(write):
    files = {
        "01.md": "Deps: none",
        "02.md": "Deps: 01",
        "03.md": "Deps: 02 (it wraps 01, as 04 will)",
        "04.md": "Deps: 03",
    }
    ticket = read_feature(write(files)).tickets[2]
    assert (ticket.blocked_by, waivers(ticket)) == (("02",), [("01", 1, "implied"), ("04", 1, "later")])
    assert read_feature(write({"02.md": "Status: done\nDeps: 01"})).tickets[2].blocked_by == ("01", "02")
    assert read_feature(write({"03.md": "Deps: 01 (and 04 must land first)"})).tickets[2].blocked_by == ("01", "04")


@pytest.mark.parametrize(
    ("text", "ids", "prose"),
    [
        ("## Work\n\n**Dependencies**: Reuses `Plug`.\n\n## Blocked by\n\n- 01", ("01",), ["Reuses Plug."]),
        ("---\ndepends_on: []\n---\n## Dependencies\n\n- Node 22+ installed\n- 077", (), ["Node 22+ installed", "077"]),
        ("---\ndepends_on: [01]\n---\n## Prerequisites\n\n- Task 03 must be done\n- A key", ("01", "03"), ["A key"]),
    ],
)
def test_a_structured_field_wins_over_prose_but_loses_no_ticket(read, text, ids, prose):
    ticket = read(text)
    assert (ticket.blocked_by, ticket.external) == (ids, ())
    assert [(each.text, each.reason) for each in ticket.waivers] == [(words, "outranked") for words in prose]


@pytest.mark.parametrize(
    "demand",
    [
        "The payments epic must be finished first",
        "Epic 7 (payments) completed",
        "Payments should be live first",
        "Cannot start until the keys arrive",
        "Task 077 must be done",
        "Billing en producción",
    ],
)
@pytest.mark.parametrize("form", ["{}.", "- A date library\n- [ ] {}", "- Outside\n  - {}", "- Node 22\n\n{}."])
def test_outranked_prose_that_demands_other_work_is_waited_for(write, form, demand):
    write({"01-tax.md": "Status: ready"}, root="billing")
    text = f"---\ndepends_on: []\n---\n## Dependencies\n\n{form.format(demand)}\n"
    feature = read_feature(write({"01-a.md": text}))
    assert (feature.tickets[0].open_external, feature.problems) == ((demand,), ())
    assert not any(demand in each.text for each in feature.tickets[0].waivers)
    assert not read_feature(write({"01-a.md": text.replace(demand, f"{demand} (done)")})).tickets[0].open_external


def test_the_fields_of_tickets_that_a_parent_lists_are_not_its_own(read):
    ticket = read("# This\n\n## Parts\n\n1. `03-panel.md`\n   - Blocked by: 01\n")
    assert (ticket.blocked_by, waivers(ticket)) == ((), [("01", 6, "anothers")])
    assert read("# This\n\n## Facts\n\n- Relations\n  - Blocked by: 01\n").blocked_by == ("01",)


AROUND = """01|03|the store|for prices|is needed|is optional|not|no|never|after|before|until|parallel with|see|blocks
|but|and|or|only|already|done|(done)|existing|PR|ADR|phase|billing|feature|of the billing feature|tables|this|needs
|soft|Note|无|与|并行|,|;|.|:|—|-|(|)|[|]|`|~~|**|"|?|/|+|#7|…|；|。|2026-01-03|v2|docs/a.md|[a](01-a.md)|nothing
""".replace("\n", "")
words = st.lists(st.sampled_from(AROUND.split("|")) | st.text("abc ,.-(", max_size=4), max_size=6).map(" ".join)
FORMS = ["**Blocked by:** {}", "## Blocked by\n\n- {}", "## Blocked by\n\n- 01\n\n{}", "Depends on: 01 {}"]


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(
    words,
    st.sampled_from(["{}", "#{}", "ticket {}", "({})", "`{}`"]),
    st.sampled_from(["02", "12"]),
    words,
    st.sampled_from(FORMS),
)
def test_a_named_sibling_is_waited_for_unless_the_plan_says_why_not(before, spelling, id, after, form):
    text = "# This\n\n" + form.format(f"so {before} {spelling.format(id)} {after}".removeprefix("so  "))
    files = dict.fromkeys(["01-a.md", "02-b.md", "03-c.md", "12-d.md"], "Status: ready") | {"09-this.md": text}
    with tempfile.TemporaryDirectory() as directory:
        for name, content in files.items():
            Path(directory, name).write_text(content)
        feature = read_feature(Path(directory))
    plan = build_plan_view(feature, Config())
    if id not in feature.tickets[3].blocked_by and "09" in plan.to_run and not plan.problems:
        assert any(id in note.rpartition("(line")[0] for note in plan.set_aside["09"])
        assert "Not taken for blockers" in render_plan(plan)


@pytest.mark.parametrize("written", ["sub-task 01", "Subtask 1", "Sub-issue #01", "sub-tasks 01 and 01"])
def test_a_sub_task_is_a_ticket_and_not_another_feature(read, written):
    ticket = read(f"# This\n\nBlocked by: {written}\n")
    assert (ticket.blocked_by, ticket.external) == (("01",), ())


def test_tickets_in_one_folder_of_another_feature_are_each_done_or_not(write):
    write(
        {
            "issues/01-tax.md": "# Tax\n\nStatus: done\n",
            "issues/01-tax/01-rates.md": "# Rates\n\nStatus: done\n",
            "issues/02-fees.md": "# Fees\n\nStatus: ready\n",
            "issues/done/03-sums.md": "# Sums\n\nStatus: done\n",
        },
        root="billing",
    )
    paths = [f"../billing/issues/{name}" for name in ("01-tax", "02-fees.md", "03-sums.md", "04-missing.md")]
    root = write({f"0{n}-part.md": f"# Part\n\nBlocked by: `{path}`\n" for n, path in enumerate(paths, 1)})
    assert [bool(ticket.open_external) for ticket in read_feature(root).tickets] == [False, True, False, True]


def test_a_siblings_number_after_none_is_shown_even_if_it_reads_as_a_count(read):
    assert "03" in [waiver.text for waiver in read("# This\n\nBlocked by: nothing #03 01\n").waivers]
