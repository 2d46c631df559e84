"""The title, the first paragraph and the code spans of a pull request."""

import pytest
from markdown_it import MarkdownIt
from msgspec import structs

from frontier.report.export.markdown import escape, table_row
from frontier.report.export.summary import render_description
from frontier.report.export.title import pull_request_title
from frontier.report.run.builder import build_run_view
from frontier.report.run.spec import parse_spec

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize(
    ("spec", "title", "introduction"),
    [
        ("", "cart", ""),
        ("# PRD: Saved carts\n\n## Problem\n\nCarts are\nlost.\n\nMore.", "Saved carts", "Carts are lost."),
        ("# Goal\n\nKeep a cart.", "cart", "Keep a cart."),
        ("---\na: b\n---\n# Goals *page*\n\n- x\n\nSee [it](a.md), `*a*`.", "Goals page", "See it, `*a*`."),
        ("# Fixes #1 for @me", "Fixes #\u20601 for @\u2060me", ""),
    ],
)
def test_the_title_and_the_introduction_come_from_the_spec(failed, spec, title, introduction):
    run = structs.replace(build_run_view(failed.history), spec=parse_spec(spec))
    assert (pull_request_title(run), run.spec.introduction) == (title, introduction)


def test_a_run_that_is_not_done_says_so_under_the_introduction(failed):
    run = structs.replace(build_run_view(failed.history), spec=parse_spec("# Carts\n\nKeep them."))
    assert render_description(run).startswith("Keep them.\n\n❌ **Not done: the run failed.** Ticket 02 failed.")


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("Use `a_b<T> | *c*`, *not* d", "Use <code>a_b&lt;T&gt; | *c*</code>, *not* d"),
        ("``a ` b`` and ` <b>", "<code>a ` b</code> and ` &lt;b&gt;"),
        ("\\`a\\` <b> `` c`", "\\<code>a\\</code> &lt;b&gt; `` c`"),
        ("```a <b>```", "```a &lt;b&gt;```"),
        ("`@me #1 ##[x]`", "<code>@\u2060me #\u20601 ## [x]</code>"),
    ],
)
def test_a_code_span_stays_code_and_nothing_gets_out_of_it(text, html):
    assert PARSER.render(escape(text)) == f"<p>{html}</p>\n"
    assert f"<td>{html}</td>\n<td>end</td>" in PARSER.render("| a | b |\n|-|-|\n" + table_row(escape(text), "end"))
