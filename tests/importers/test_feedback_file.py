import pytest

from frontier.errors import Refusal
from frontier.importers.feedback_file import MAX_BYTES, parse_items

LIST = """# Review

Please mend these:

- Rename `x`.
  It is too short.
* [ ] Add a test:
```python
- not an item
# nor a heading
```
- [x] Done already
  with a second line
3) Rename `x`.
"""


def texts(content):
    return [item.text for item in parse_items(content, "notes.md")]


def test_each_open_entry_of_a_list_is_an_item():
    code = "Add a test:\n```python\n- not an item\n# nor a heading\n```"
    entries = ["Rename `x`.\n  It is too short.", code, "Rename `x`."]
    assert texts(LIST.encode()) == [f"# Review\nPlease mend these:\n{entry}" for entry in entries]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Do not change these:\n- the API\n", ["Do not change these:\nthe API"]),
        ("# a.py\n- Add types\n# b.py\n- Add types\n", ["# a.py\nAdd types", "# b.py\nAdd types"]),
        ("# Notes\n## Rename it\n## Test it\n", ["# Notes\n## Rename it", "# Notes\n## Test it"]),
        ("- [x] Done\nAnd add a test.\n", ["And add a test."]),
        ("- [x] Done\n  - [ ] But not this\n", ["But not this"]),
        ("Keep:\n- one\n\nDrop:\n- two\n", ["Keep:\none", "Drop:\ntwo"]),
    ],
)
def test_an_item_keeps_the_words_that_introduce_it(content, expected):
    assert texts(content.encode()) == expected


def test_a_byte_order_mark_and_line_ends_make_no_difference():
    saved = LIST.replace("\n", " \r\n").encode("utf-8-sig")
    assert [item.id for item in parse_items(saved, "")] == [item.id for item in parse_items(LIST.encode(), "")]


def test_text_outside_a_list_is_an_item_too():
    assert texts(b"The total is wrong.\n\nIt lacks tax.\n") == ["The total is wrong.\n\nIt lacks tax."]
    assert texts(b"The total is wrong.\n- So is the title\n") == ["The total is wrong.", "So is the title"]
    assert texts(b"\n") == []


@pytest.mark.parametrize("content", [b"x" * (MAX_BYTES + 1), "- Rename".encode("utf-16")], ids=["long", "utf-16"])
def test_what_cannot_be_read_is_refused(content):
    with pytest.raises(Refusal, match=r"notes\.md"):
        parse_items(content, "notes.md")
