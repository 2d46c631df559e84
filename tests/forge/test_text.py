"""What is posted triggers nothing, and what is read hides nothing."""

import pytest
from markdown_it import MarkdownIt

from frontier.forge.text import JOINER, defuse, without_hidden_text


@pytest.mark.parametrize(
    ("text", "trigger"),
    [
        ("Ask @owner, or _@acme/team_", "@owner"),
        ("Ask _@acme/team_", "@acme"),
        ("Ask &#64;owner", "&#64;"),
        ("Done\r/merge", "\n/merge"),
        ("This fixes #12", "fixes"),
        ("**Closes:** acme/shop#12", "Closes"),
        ("Implements issue https://code.test/acme/shop/-/issues/12", "Implements"),
        ("resolved GH-12", "resolved"),
        ("<!-- frontier:reply a1 -->", "<!--"),
    ],
)
def test_a_trigger_is_split_and_looks_the_same(text, trigger):
    safe = defuse(text)
    assert trigger not in safe and defuse(safe) == safe
    assert safe.replace(JOINER, "") == text.replace("\r", "\n")


def test_harmless_text_is_left_alone():
    text = "Fixed in 1a2b3c4, as in #12. Write to team@code.test, or see https://code.test/a/b and `src/app.py`."
    assert defuse(text) == text


def test_code_still_renders_and_an_open_fence_is_closed():
    text = "Use `@cache`:\n\n````python\n@cache\n/usr/bin\n"
    html = MarkdownIt().render(defuse(text) + "\n\nAfter").replace(JOINER, "")
    assert "<code>@cache</code>" in html and "@cache\n/usr/bin\n" in html and html.endswith("<p>After</p>\n")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a <!-- b\r\nc --> d", "a  d"),
        ("a\n\n<!-- b\n\nc -->\n\nd", "a\n\n\nd"),
        ("a\n\n<div><!-- b\n\nc", "a\n\n<div>"),
        ("a\u200b\u202e\U000e0041\ufe01b", "ab"),
        ('![hidden](a.png) [b](c "hidden")', "![](a.png) [b](c)"),
        ('<img alt="hidden" src="a.png">', '<img src="a.png">'),
        ('[a][1]\n\n[1]: https://code.test "hidden"\n[//]: # (hidden)', "[a][1]\n\n[1]: https://code.test"),
        ("```sh hidden\nls\n```", "```sh\nls\n```"),
        ("\\` <!-- hidden --> `", "\\`  `"),
    ],
)
def test_hidden_text_is_removed(text, shown):
    assert without_hidden_text(text) == shown


def test_code_is_read_as_it_is_shown():
    text = 'Drop `<!-- old -->`:\n\n```suggestion\n<!-- new -->\n<a class="b">\n```\n\n    <!-- too -->\n\n- a\n  - b'
    assert without_hidden_text(text) == text
