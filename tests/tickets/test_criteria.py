import pytest

from frontier.tickets.edit import tick_criteria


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
    ticked = tick_criteria(ticket.text, [(c.text, True) for c in ticket.criteria])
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
    assert tick_criteria(ticket.text, [(text, True) for text in texts]) == ticket.text.replace("[ ]", "[x]")


def test_what_is_nested_in_a_plain_criterion_is_a_part_of_it(read):
    ticket = read("## Acceptance\n\n1. It shows:\n   - the time\n   - the date\n")
    assert [c.text for c in ticket.criteria] == ["It shows: - the time - the date"]
