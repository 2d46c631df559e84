import pytest

from frontier.model.footprint import EVERYWHERE, Footprint
from frontier.tickets.edit import tick
from frontier.tickets.feature import read_feature
from frontier.tickets.footprint import footprint_of, resolve

FILES = ["frontier.toml", "src/Shop.Core/Shop.Core.csproj", "web/ui/package.json", "src/util/a.py", "docs/a.md"]


def test_criteria(read):
    ticket = read(
        "# T\n\n- [ ] one\n  wrapped\n  * [x] two\n1. [~] three\n-[ ] four\n\n[x](a.md)\n\n```\n- [ ] code\n```\n"
        "<!--\n- [ ] hidden\n-->\n## Prerequisites\n\n- [ ] 01\n\n## Comments\n\n- [ ] remark\n"
    )
    assert [(c.text, c.ticked) for c in ticket.criteria] == [
        ("one wrapped", False),
        ("two", True),
        ("three", False),
        ("four", False),
    ]


@pytest.mark.parametrize(
    "section",
    [
        "## Acceptance criteria\n\n1. It lights\n2. It dims",
        "### 3. Acceptance Criteria (all)\n\nThe lamp:\n\n* It lights\n\n#### Later\n\n* It\n  dims",
        "## 验收标准\n\n- It lights\n- It dims\n\n### Out of scope\n\n- It flies",
        "## Done when\n\n- [ ] It lights\n- It dims\n\nNotes:\n\n- It is blue",
        "## Acceptance\n\n- At night\n  - [ ] It lights\n  - [ ] It dims",
        "**Acceptance criteria:**\n- It lights\n- It dims\n\nAlso see:\n\n- the manual",
    ],
)
def test_a_list_for_acceptance_is_the_criteria_and_a_list_to_do_is_not(read, section):
    ticket = read(f"# T\n\n{section}\n\n## Tasks\n\n- [ ] It lights\n- [ ] Buy a bulb\n")
    assert [c.text for c in ticket.criteria] == ["It lights", "It dims"]
    ticked = tick(ticket.text, [(c.text, True) for c in ticket.criteria])
    assert ticked == ticket.text.replace(section, section.replace("[ ]", "[x]"))


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        (
            "## Acceptance criteria\n\nIt lights\nat night.\n\nIt dims.\n\n## Why\n\nDark.",
            ["It lights at night.", "It dims."],
        ),
        ("**Done when:**\n\nIt lights.\n\nWritten on Monday.", ["It lights."]),
        ("**Done when:**\n\nAll of these:\n\n- It lights.", ["It lights."]),
        ("## Acceptance\n\nIt lights.\n\nExclusive: db\n\n</details>\n\n### Notes\n\nIt is blue.", ["It lights."]),
        ("## Acceptance\n\nSee below.\n\n## Checklist\n\n- [ ] It lights.", ["See below.", "It lights."]),
        ("## Acceptance criteria\n\nN/A\n\n<!-- Say what must hold -->", []),
    ],
)
def test_with_no_list_each_paragraph_for_acceptance_is_a_criterion(read, body, texts):
    ticket = read(f"# T\n\n{body}\n")
    assert [c.text for c in ticket.criteria] == texts
    assert tick(ticket.text, [(text, True) for text in texts]) == ticket.text.replace("[ ]", "[x]")


@pytest.mark.parametrize(
    ("body", "line"), [("```sh\n\necho 'a\xa0b'\nmake\xa0test\n```", 8), ("- `make\u200btest`", 5)]
)
def test_a_hidden_space_under_validation_is_a_problem_with_its_line(write, body, line):
    (problem,) = read_feature(write({"01-a.md": f"# T\n\n## Validation\n\n{body}\n"})).problems
    assert problem.where.endswith(f"01-a.md:{line}") and 'after "make"' in problem.what


def test_what_is_nested_in_a_plain_criterion_is_a_part_of_it(read):
    ticket = read("## Acceptance\n\n1. It shows:\n   - the time\n   - the date\n")
    assert [c.text for c in ticket.criteria] == ["It shows: - the time - the date"]


@pytest.mark.parametrize(
    ("body", "scripts", "notes"),
    [
        ("## Validation\n\n```sh\na\nb\n```\n\n- `c`\n- [ ] `d`", ("a\nb", "c", "d"), 0),
        ("## Validation\r\n\r\n```\r\na\r\nb\r\n```\r\n", ("a\nb",), 0),
        ("## Validation\n\nRun:\n`a`\n`b`\n\n## Next\n\n`c`", ("a", "b"), 0),
        ("## Validation\n\n1. First:\n   ```bash\n   a\n   ```", ("a",), 0),
        ("## Validation\n\n```\na\n```\nExpected output:\n```\nok\n```\n```json\n{}\n```", ("a",), 2),
        ("## Validation\n\nCheck the output:\n```\na\n```", ("a",), 0),
        ("## Validation\n\nRun `a` and look.", (), 1),
        ("## Validation\n\nNever run\n`a`", (), 2),
        ("## Validation plan\n\n`a`\n\n## Validation (by hand)\n\n`b`\n\n- [ ] `c`", (), 0),
        ("## Comments\n\n### Validation\n\n`a`", (), 0),
        ("> ## Validation\n>\n> `a`", (), 0),
    ],
)
def test_validation(read, body, scripts, notes):
    ticket = read(f"# T\n\n{body}\n")
    assert (ticket.validation, len(ticket.notes)) == (scripts, notes)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("## Validation\n\n```python\nprint()\n```", "is python"),
        ("## Validation\n\n```console\n$ a\nok\n```", "transcript"),
        ("## Validation\n\n```text\na\n```", "nothing would run"),
        ("## Validation\n\n    a", "indented"),
        ("## Boundary\n\nOnly the store.", "names no place"),
        ("## Boundary", "names no place"),
        ("## Boundary\n\nDo not touch `a`.", "names no place"),
        ("## Boundary\n\n`a` and `../b`", "../b"),
        ("## Boundary\n\n`C:\\a`", "not a place inside"),
    ],
)
def test_unusable_sections_are_problems(write, body, cause):
    (problem,) = read_feature(write({"01-a.md": f"# T\n\n{body}\n"})).problems
    assert cause in problem.what and "01-a.md:" in problem.where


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
def test_boundary(read, body, boundary):
    assert read(f"# T\n\n## Boundary\n\n{body}\n").boundary == boundary


@pytest.mark.parametrize(
    ("boundary", "allowed", "refused"),
    [
        (["src/util"], "src/util/new/b.py", "src/utility.py"),
        (["./src\\util\\"], "src/util/a.py", "src/a.py"),
        (["docs"], "docs/b.md", "src/docs/b.md"),
        (["*.md"], "a.md", "docs/a.md"),
        (["src/**/*.{py,pyi}"], "src/a/b.pyi", "src/a/b.js"),
        (["app/[id]/*.tsx"], "app/[id]/a.tsx", "app/i/a.tsx"),
        (["Shop.Core"], "src/Shop.Core/A.cs", "src/Shop.Core.Tests/A.cs"),
        (["ui"], "web/ui/a.js", "src/ui/a.js"),
        (["Shop.New"], "src/Shop.New/A.cs", "src/Shop.Core/A.cs"),
        (["util"], "util/a.py", "src/util/a.py"),
        (["src", "!src/gen"], "src/a.py", "src/gen/a.py"),
        (["src/a", "!src"], "src/a/b.py", "src/b.py"),
        ([".", "!*.lock"], "a/b", "uv.lock"),
    ],
)
def test_footprints(boundary, allowed, refused):
    footprint = resolve(boundary, FILES)
    assert footprint.allows(allowed) and not footprint.allows(refused)


def test_naming_is_more_than_covering():
    assert resolve(["./frontier.toml"], FILES).names("frontier.toml")
    assert not any(resolve(boundary, FILES).names("frontier.toml") for boundary in (["."], ["*.toml"], []))


def test_a_task_without_a_boundary_does_not_open_the_repository(write):
    files = {"01-a.md": "", "01-a/01-x.md": "## Boundary\n`docs`", "01-a/02-y.md": "", "02-b.md": ""}
    first, second = (footprint_of(ticket, FILES) for ticket in read_feature(write(files)).tickets)
    assert first.allows("docs/a.md") and not first.allows("src/a.py")
    assert second == EVERYWHERE and Footprint.union([first, second]).allows("src/a.py")
