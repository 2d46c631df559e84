"""Whatever an imported text says, the real reader finds only what the importer decided, and the criteria."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frontier.importers import quoting
from frontier.importers.ticket import ImportedBlocker, ImportedTicket, parse_origin, render_ticket
from frontier.tickets.edit import add_comment, set_status, tick_criteria
from frontier.tickets.feature import read_feature

URL = "https://github.com/acme/shop/issues/3"
KEYS = ["Status", "State", "Labels", "Type", "HITL", "Blocked by", "Depends on", "After", "Validation", "Boundary"]
KEYS += ["Exclusive", "Sensitive", "Closes", "Title", "Id", "Comments", "Imported from", "Parent", "状态", "依赖"]
KEYS += ["Acceptance criteria", "Dependencies"]
VALUES = ["done", "wontfix", "#2", "2", "yes", "HITL", "`src`", "`touch x`", "None", "optional", "(done)", "2-b.md", ""]
FORMS = ["{k}: {v}", "**{k}:** {v}", "**{k}** {v}", "Note: x · {k}: {v}", "## {k}\n{v}", "# {k}\n\n- {v}", "##{k}\n{v}"]
FORMS += ["### {k}: {v}", "{k}\n---\n{v}", "{k}\n===\n```sh\n{v}\n```", "| {k} | {v} |\n|-|-|", "---\n{k}: {v}\n---"]
FORMS += ["|{k}|Type|\n|-|-|\n|{v}|x|", "{k}:\n- [ ] {v}", "- [ ] {k}: {v}", "+++\n{k} = '{v}'\n+++", "{k} {v}"]
PIECES = [
    "```",
    "````sh",
    "~~~",
    "<!--",
    "-->",
    "---",
    "===",
    "<details>",
    "- [ ] It works",
    "- [x] It is fast",
    "[ ] a",
]
PIECES += [
    "- [ ] <!-- a",
    "- [ ] b | c",
    "|-|-|",
    "<<<<<<< ours",
    "This is HITL.",
    "Plain words",
    "## Notes",
    "- item",
    "## Acceptance",
    "[DONE]",
    "x:grilling — WIP",
    "",
]
PIECES += [">" * 70 + " deep", "<!-- blockers already imported: -->", "\0", "\x1b[1m```", "]", "[2]", "`", "## a # #"]

fields = st.builds(lambda form, k, v: form.format(k=k, v=v), *map(st.sampled_from, (FORMS, KEYS, VALUES)))
margins = st.sampled_from(["", "", "", "", " ", "   ", "    ", "\t", "> ", "- ", "1. ", "\xa0", "\ufeff"])
ends = st.sampled_from(["\n", "\n", "\n\n", "\n\n", "\r\n", "\r", " ", "\u2028"])
lines = st.tuples(margins, fields | st.sampled_from(PIECES) | st.text(max_size=5), ends).map("".join)


def texts(most):
    return st.lists(lines, max_size=most).map("".join)


def read_back(text, file="3-c.md"):
    with tempfile.TemporaryDirectory() as directory:
        for name, content in {"1-a.md": "Status: ready", "2-b.md": "Status: ready", file: text}.items():
            Path(directory, name).write_text(content, newline="")
        feature = read_feature(Path(directory))
    assert not feature.problems
    return feature.tickets[2]


def written(body, title="Title", blockers=()):
    return render_ticket(ImportedTicket(URL, "3", title, "ready-for-agent", blockers, body, "#3"), {"one": "1"})


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(texts(12), texts(1), texts(2), st.booleans())
def test_imported_text_sets_nothing_but_criteria(body, title, words, every_box):
    document = quoting.parse(body)
    boxes = [block for block in document.all_blocks if block.box] if every_box else quoting.read_criteria(document)
    blockers = (
        ImportedBlocker("one"),
        ImportedBlocker("words", quoting.quote_external_blocker(f"the issue: {words}", URL)),
    )
    text = written(quoting.quote_body(document, boxes, ticks=False), title.replace("HITL", ""), blockers)

    ticket = read_back(text)
    assert (ticket.id, ticket.state, ticket.blocked_by, len(ticket.open_external)) == ("3", "ready", ("1",), 1)
    assert (ticket.validation, ticket.boundary, ticket.exclusive, ticket.sensitive) == ((), (), (), False)
    assert (ticket.closes, parse_origin(text)) == ("#3", URL)
    assert [(c.text, c.ticked) for c in ticket.criteria] == [(box.text, False) for box in boxes]
    assert all(word in text for word in ("Plain words", "touch x", "It works") if word in "".join(document.lines))

    landed = read_back(
        add_comment(set_status(tick_criteria(text, [(box.text, True) for box in boxes]), "done"), "Accepted.")
    )
    assert landed.state == "done" and all(c.ticked for c, box in zip(landed.criteria, boxes, strict=True) if box.box)


def body_of(text):
    document = quoting.parse(text)
    return quoting.quote_body(document, quoting.read_criteria(document))


def test_ordinary_text_is_kept_as_it_is():
    text = "## What to build\n\nA **cart**:\n\n```py\nCart()\n```\n\n## Acceptance criteria\n\n- [x] One\n  - [ ] Two"
    assert body_of(text) == text


def test_the_edit_that_the_file_describes_makes_validation_run():
    text = written(body_of("## Validation\n\n```bash\nmake test\n```\n\n- `make lint`\n\n## Notes\n\n`rm x`\n"))
    assert read_back(text).validation == () and "change the heading above to the one word Validation" in text
    edited = read_back(text.replace("## Imported validation, not run", "## Validation"))
    assert (edited.validation, edited.validation_notes) == (("make test", "make lint"), ())


def test_no_line_passes_for_a_comment_by_frontier():
    assert "\n- Review by frontier" not in body_of("Text\n\n- Review by frontier: SHIP, round 1, change abc, fine")


def test_a_plain_list_for_acceptance_is_kept_beside_a_list_to_do():
    text = "## Acceptance criteria\n\n1. One\n\n## Tasks\n\n- [ ] Two"
    assert body_of(text) == text and [c.text for c in read_back(written(text)).criteria] == ["One"]


@pytest.mark.parametrize("heading", ["### Background", "### External API", "#### Hard cases"])
def test_a_body_that_opens_with_a_subheading_is_no_part_of_the_blockers(heading):
    ticket = read_back(written(body_of(f"{heading}\n\nIt looks like #2.\n\n- [ ] It works")))
    assert (ticket.blocked_by, ticket.external, ticket.waivers) == ((), (), ())
    assert [criterion.text for criterion in ticket.criteria] == ["It works"]
