"""A place is writable only where the text plainly grants it."""

import random
from pathlib import Path

import pytest

from frontier.tickets.feature import read_feature
from frontier.tickets.footprint import resolve_footprint
from frontier.tickets.parser import parse_ticket
from frontier.tickets.words import STATUSES


def parse(text):
    return parse_ticket(text, Path("01-a.md"), "01-a.md", "", STATUSES)


def section(body):
    return parse(f"# T\n\n## Boundary\n\n{body}\n")


GRANTS = [
    "`a`",
    "`a` only.",
    "Only `a`.",
    "Edit `a`.",
    "Touch only the `a` directory.",
    "You may add or change files under `a`.",
    "All changes are confined to `a`, and nothing else.",
    "Keep your edits inside\n`a`.",
    "Every edit lands in these projects: `a`.",
    "This ticket only touches `a`. Do not add dependencies.",
    "Only `a` may change. Everything else is read-only.",
    "Work in `a` and its tests; do not touch anything else.",
    "Don’t edit anything other than `a`.",
    "Nothing outside `a` may be changed.",
    "Everything outside `a` is off limits.",
    "- `a` — the new parser",
    "- [`a`](../a) (new)",
    "**Writable:** `a`",
    "### Files\n\n- `a`",
    "| Path | Why |\n|---|---|\n| `a` | The parser |",
]
PROHIBITIONS = [
    "Never edit {}.",
    "You must not modify or delete {}.",
    "Please don't touch {}, because another team owns it.",
    "Avoid {}.",
    "Avoid changing anything in {}.",
    "Leave {} alone.",
    "Keep {} as is.",
    "Stay out of {}.",
    "No changes to {}.",
    "{} is off limits.",
    "{} is **read-only**.",
    "{} is out of scope (ticket 04 has it).",
    "{} stays unchanged.",
    "{} must not be edited.",
    "Changes to {} are not allowed.",
    "Read {} for reference.",
    "See {}.",
    "Use {} as a reference.",
    "Under no circumstances edit {}.",
    "{} should be left untouched.",
    "No new files or changes in {}.",
    "Do not touch `x` and do not edit {}.",
    "Do not touch `x` or edit {}.",
    "Do not touch `x`, nor {}.",
    "Touch neither `x` nor {}.",
    "- {} (read-only)",
    "- {}: do not touch",
    "Do not touch:\n\n- `x`\n- {}",
    "Do not touch:\n\n{}",
    "Do not:\n\n- edit `x`\n- write to {}",
    "Never touch the following.\n\n- {}",
    "These files are read-only:\n\n1. {}",
    "**Off limits**\n\n- {}",
    "- Out of scope:\n  - `x`\n    - {}",
    "### Do not edit\n\n{}",
    "### Read-only\n\n#### Files\n\n- {}",
    "| Path | Access |\n|---|---|\n| {} | read-only |",
    "| Path | Writable |\n|---|---|\n| {} | no |",
    "| Path | Read-only |\n|---|---|\n| {} | yes |",
    "| May edit | Do not edit |\n|---|---|\n| | {} |",
]
UNCLEAR = [
    "Steer well clear of {}.",
    "Edit {} at your peril.",
    "Edit {} only if the owner agrees.",
    "Ticket 04 will edit {}.",
    "Do not forget {}.",
    "Do not touch `x` and edit {}.",
    "Do not touch `x`, except {}.",
    "Do not touch `x`; {}.",
    "Nothing outside {} is read-only.",
    "It is not true that you may edit {}.",
    "Read `x`, except {}.",
    "Restricted: {}",
    "Stays: {}",
    "Edit `x` with {}.",
    "{}?",
    "~~{}~~",
    "❌ {}",
    "不要修改 {}。",
    "- {} — belongs to billing",
    "- {} — the code that you must not change",
    "- {}. Ask first.",
    "- {}\n  - frozen",
    "- {}\n\nDo not touch these.",
    "- {}\n\nRead-only.",
    "Billing's:\n\n- {}",
    "Ticket 04 will:\n\n- edit {}",
    "Do not touch:\n\n- Edits stay in {}",
    "### Someone else's\n\n- {}",
    "| Path | Owner |\n|---|---|\n| {} | billing |",
    "| Path | Locked |\n|---|---|\n| {} | all |",
]


@pytest.mark.parametrize("body", GRANTS)
def test_grants(body):
    parsed = section(body)
    assert (parsed.ticket.boundary, parsed.problems) == (("a",), ())


@pytest.mark.parametrize("wording", PROHIBITIONS)
def test_prohibitions(wording):
    parsed = section("Edits stay in `a`.\n\n" + wording.format("`a/b`"))
    assert not parsed.problems
    assert [place for place in parsed.ticket.boundary if place != "!x"] == ["a", "!a/b"]
    (problem,) = section(wording.format("`b`")).problems
    assert problem.code == "boundary-empty"


@pytest.mark.parametrize("wording", UNCLEAR)
def test_what_is_unclear_is_an_error_that_shows_the_list_form(wording):
    (problem,) = section("Edits stay in `a`.\n\n" + wording.format("`b`")).problems
    assert problem.code == "boundary-unclear" and "- `src/a`" in problem.remedy
    assert int(problem.where.removeprefix("01-a.md:")) >= 7


@pytest.mark.parametrize(
    ("body", "boundary"),
    [
        ("`a`, but not `a/b` or `a/c`", "a !a/b !a/c"),
        ("Edit anything in `a` other than `a/b`.", "a !a/b"),
        ("`a` (except `a/b`) and `c`", "a !a/b c"),
        ("- `a`, excluding `a/b`\n- `c`", "a !a/b c"),
        ("Edits stay in `a`, except:\n\n- `a/b`", "a !a/b"),
        ("Do not touch `a`, except `a/b`.", "!a a/b"),
        ("`a/b`, and nothing else in `a`", "a/b !a"),
        ("Edits stay in `a` without touching `b`.", "a !b"),
        ("Edits stay in `a`, with tests in `c`. Keep it small, and do not add dependencies.", "a c"),
        ("Do not touch `b`. Edit `a`.", "!b a"),
        ("Edit: `a`\nDo not edit: `b`", "a !b"),
        ("Do not edit:\n- `b`\n\nMay edit:\n- `a`", "!b a"),
        ("- Do not edit:\n  - `b`\n- May edit:\n  - `a`", "!b a"),
        ("### Off limits\n\n- `b`\n\n### In scope\n\n- `a`", "!b a"),
        ("- `b` (read-only)\n- `a`", "!b a"),
        ("| Writable | Read-only |\n|---|---|\n| `a` | `b` |\n| `c` | |", "a !b c"),
    ],
)
def test_grants_beside_prohibitions(body, boundary):
    parsed = section(body)
    assert (parsed.ticket.boundary, parsed.problems) == (tuple(boundary.split()), ())


@pytest.mark.parametrize(
    "body",
    [
        "Edit `a`. Do not touch `./a/`.",
        "Edit `a`. Do not touch a/gen.",
        "Edit `a`, except the generated code.",
        "Edit `a`.\n\nDo not touch:\n\n- a/gen",
        "Edit `a`.\n\nDo not touch:\n\n```\na/gen\n```",
    ],
)
def test_a_prohibition_is_never_dropped(body):
    assert section(body).problems


@pytest.mark.parametrize(
    ("text", "boundary"),
    [
        ("---\nboundary: [a, '!a/b']\n---\n# T", "a !a/b"),
        ("# T\n\n| Field | Value |\n|---|---|\n| Boundary | `a`, not `a/b` |", "a !a/b"),
        ("# T\n\n**Boundary:** `a`, except:\n- `a/b`", "a !a/b"),
        ("# T\n\n**Boundary:**\n- `a`\n- Do not touch:\n  - `b`", "a !b"),
        ("# T\n\nBoundary: `a`\nDo not touch: `a/b`\nStatus: ready", "a !a/b"),
        ("# T\n\nBoundary: `a` · Read-only: `a/b` · Status: ready", "a !a/b"),
        ("# T\n\nBoundary (read-only): `b`", "!b"),
        ("# T\n\n## Boundary (do not touch)\n\n- `b`", "!b"),
        ("# T\n\nBoundary: between the store and the panel", ""),
    ],
)
def test_other_ways_to_write_a_boundary(text, boundary):
    assert parse(text + "\n").ticket.boundary == tuple(boundary.split())


def test_a_place_named_only_in_a_prohibition_is_never_allowed():
    chance = random.Random(7)
    accepted = 0
    for _ in range(1000):
        banned = [chance.choice(["a/", "z/"]) + name for name in "pq"]
        parts = chance.sample(GRANTS, chance.randint(1, 2))
        for place in banned:
            wording = chance.choice(PROHIBITIONS * 3 + UNCLEAR)
            parts.append(wording.format(chance.choice(["`{}`", "`y` or `{}`", "`{}`, `y`"]).format(place)))
        chance.shuffle(parts)
        body = parts[0]
        for part in parts[1:]:
            are_sentences = body.endswith(".") and part[0].isalpha()
            body += chance.choice([" ", "\n", "\n\n"] if are_sentences else ["\n\n"]) + part
        parsed = section(body)
        if not parsed.problems:
            accepted += 1
            footprint = resolve_footprint(parsed.ticket, [])
            assert not any(footprint.allows(f"{place}/file") for place in banned), body
    assert accepted > 200


@pytest.mark.parametrize(
    ("body", "boundary"),
    [
        ("Edits stay in `a` and `b/c`.", ("a", "b/c")),
        ("`a`, except `a/gen`. Do not touch `b`. Tests go in `c`.", ("a", "!a/gen", "!b", "c")),
        ("Change nothing outside `a`.", ("a",)),
        ("Edits outside `a` are not allowed; `b` is read-only.", ("a", "!b")),
        ("- `a`\n\nDo not touch:\n\n- `b`\n\nAlso yours:\n\n- `c`", ("a", "!b", "c")),
        ("`a` (does not exist yet) and `b`", ("a", "b")),
        ("No new dependencies, edits stay in `a`.", ("a",)),
    ],
)
def test_the_boundary_of_a_ticket_in_a_feature(read, body, boundary):
    assert read(f"# T\n\n## Boundary\n\n{body}\n").boundary == boundary


@pytest.mark.parametrize(
    ("body", "code", "fact"),
    [
        ("Only the store.", "boundary-empty", ""),
        ("", "boundary-empty", ""),
        ("Do not touch `a`.", "boundary-empty", ""),
        ("`a` and `../b`", "boundary-outside-repository", "../b"),
        ("`C:\\a`", "boundary-outside-repository", "C:"),
    ],
)
def test_an_unusable_boundary_is_a_problem(write, body, code, fact):
    (problem,) = read_feature(write({"01-a.md": f"# T\n\n## Boundary\n\n{body}\n"})).problems
    assert problem.code == code and fact in problem.what and "01-a.md:" in problem.where
