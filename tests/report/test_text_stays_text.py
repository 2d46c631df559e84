"""Titles and agents' words that look like markup, escapes or commands do nothing, in any view."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from frontier.cli.live.progress import Progress
from frontier.model import facts
from frontier.model.events import Cause
from frontier.model.instructions import Notice
from frontier.model.requests import Told
from frontier.model.results import FailedTest, SuiteFinding, SuiteFindingKind, SuiteSummary
from frontier.report import logs
from frontier.report.export.annotations import render_annotations
from frontier.report.export.junit import render_junit
from frontier.report.export.result import dump_json, result_json
from frontier.report.export.summary import render_summary
from frontier.report.html.page import render_page
from frontier.report.run.activity import build_live_view
from frontier.report.run.builder import build_run_view
from frontier.report.terminal.handback import render_handback
from frontier.report.terminal.live import render_frame, usable_height
from frontier.report.terminal.status import render_status

HOSTILE = [
    '</pre></text></title><script>alert(1)</script><img src=x onerror="alert(1)">]]>&amp;',
    "[bold red]rich[/] [/nothing] :smile: {{ 7 * 7 }}",
    "\x1b[2J\x1b]0;title\x07\x1b]8;;http://example.com\x1b\\\x9b31m\x00\u202eescapes\r",
    '"] --> evil["x"]\nclick t0 call alert()\n%%{init: {}}%%',
    "::error::mine\n  ::stop-commands::x\r::add-mask::a ##[error]mine ##vso[task.complete]",
    "a" * 70 + " ::error::at-a-wrap " + "::error::again " * 20,
    "@someone @org/team fixes #1 closes GH-2 Fix `x` resolves https://example.com/o/r/issues/3 www.example.com !4",
    "```\n# heading\n```\n/merge\n![image](x.png) [link](y) | cell | **bold** $x$ <!--",
    "/close",
    "1. listed",
]


def fill_with_text(fake, text):
    fake.text = text
    tickets = {"01": "", "02": "01", "03": "", "04": ""}
    fake.declares = {"01": dict.fromkeys(("deviations", "uncertain", "dependencies"), (text,))}
    fake.inspections = {"01": {"findings": (SuiteFinding(SuiteFindingKind.GONE, (text, text), 2),)}}
    fake.command("", 0, SuiteSummary(0, 1, 0, (FailedTest(text, text),), 1), tree="t").command("", 0, tree="t")
    fake.add(facts.KnownFailuresFound("c", ((text, 1),)))
    fake.play(tickets, dict.fromkeys(tickets, text), {"02": [Cause.RED] * 3, "04": [Cause.QUESTION]}, human=["01"])
    fake.add(Told("1", "03", text))
    fake.add(Notice(text), facts.AgentPaused(text, fake.at + 1, text), facts.WorktreeKept("03", text))
    fake.review(
        "NEEDS_WORK", (text, 1, "blocker", text, None, False, text), ("", 1, "minor", text, None, True), void=(text,)
    )
    fake.call("", "lead", label=text, log=text)
    return fake


@pytest.fixture(params=HOSTILE, ids=range(len(HOSTILE)))
def text(request):
    return request.param


@pytest.fixture
def history(fake_run, text):
    return fill_with_text(fake_run(name=text, command=text), text).end("failed", text).history


def assert_inert(output):
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", output)
    assert not re.search(r"^\s*::|##(vso)?\[", output, re.MULTILINE)


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.shape, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.shape.append((tag, *(name for name, _ in attrs)))

    def handle_data(self, data):
        self.text += data


def test_on_a_terminal_and_in_a_log(history):
    everything = "".join(logs.stream_logs(history.directory, lambda job: True, prompts=True, follow=False))
    for output in (
        render_handback(build_run_view(history)),
        render_status(build_run_view(history)),
        everything,
        dump_json(result_json(build_run_view(history))),
        render_summary(build_run_view(history)),
    ):
        assert_inert(output)
    assert json.loads(dump_json(result_json(build_run_view(history)))) == result_json(build_run_view(history))
    for line in render_annotations(build_run_view(history)):
        assert re.fullmatch(r"::(error|warning|notice) title=[^:,]*(,(file|line)=[^:,]*)*::.*", line)
        assert_inert(line[2:])


def test_in_progress(fake_run, text, capfd):
    fake = fake_run()
    with Progress(2).watch(fake.journal):
        fill_with_text(fake, text)
    lines = capfd.readouterr().err
    assert_inert(lines)
    assert "02 failed" in lines and all(re.match(r"\d\d:\d\d:\d\d ", line) for line in lines.splitlines())
    rows = [line.plain for line in render_frame(build_live_view(fake.history, usable_height(50)), 400, 50)]
    assert_inert("\n".join(rows))
    assert not any("\n" in row for row in rows)
    header = next(n for n, row in enumerate(rows) if "━" in row)
    for row in rows[1], rows[header + 1]:  # the question, and the first ticket
        assert ("[bold red]rich[/] [/nothing] :smile:" in row) == text.startswith("[bold")


def test_in_the_page_and_in_junit(fake_run, history, text):
    harmless = fill_with_text(fake_run(), "harmless").end("failed", "harmless").history
    found = Elements(render_page(build_run_view(history)))
    assert found.shape == Elements(render_page(build_run_view(harmless))).shape
    assert_inert(found.text.replace("::", "").replace("##", ""))
    assert not text.isprintable() or text in found.text
    assert [e.tag for e in ElementTree.fromstring(render_junit(build_run_view(history))).iter()] == [
        e.tag for e in ElementTree.fromstring(render_junit(build_run_view(harmless))).iter()
    ]


def test_in_markdown(history):
    markdown = render_summary(build_run_view(history))
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    found = Elements(parser.render(markdown))
    tags = [tag for tag, *_ in found.shape]
    assert set(tags) <= {"h2", "h3", "p", "strong", "br", "ol", "ul", "li", "pre", "code"} | {
        "blockquote",
        "details",
        "summary",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert (tags.count("h2"), tags.count("h3"), tags.count("ol"), tags.count("td")) == (1, 6, 1, 4 * 6 + 6 * 4)
    assert (tags.count("blockquote"), markdown.count("\n</details>")) == (1, tags.count("details"))
    [chart] = [token.content for token in parser.parse(markdown) if token.info == "mermaid"]
    for line in chart.splitlines()[1:]:
        assert re.fullmatch(r"""\s+(t\d\["[^"<>#]*<br>\(\w+\)"\]:::is_\w+|t0 --> t1|classDef .*)""", line)
    assert not re.search(r"@\w|[#!]\d|GH-\d|://|www\.", re.sub("classDef .*", "", found.text))
    assert not re.search("^/", re.sub(r"(?s)```.*?\n```\n", "", markdown), re.MULTILINE)
