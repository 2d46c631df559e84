"""JUnit, the Markdown summary and annotations, and how a real run delivers them."""

import json
import os
import signal
import subprocess
from xml.etree import ElementTree

from frontier.model.events import Cause
from frontier.report.export.annotations import render_annotations
from frontier.report.export.junit import render_junit
from frontier.report.export.summary import render_summary
from frontier.report.run.builder import build_run_view

FILES = ("--junit", "../out/a/junit.xml", "--html", "../out/b/report.html")


def cases(xml):
    found = ElementTree.fromstring(xml).iter("testcase")
    return {case.get("name"): [child.tag for child in case if child.tag != "system-out"] for case in found}


def in_actions(tmp_path):
    (tmp_path / "summary.md").write_text("An earlier step")
    return os.environ | {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}


def test_junit_has_a_case_for_each_ticket(failed):
    xml = render_junit(build_run_view(failed.history))
    assert cases(xml) == {
        "01 Part 01": [],
        "02 Part 02": ["failure"],
        "03 Part 03": ["skipped"],
        "04 Part 04": ["skipped"],
    }
    suite = ElementTree.fromstring(xml)[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "0", "2"]
    assert "expected 12, got 13" in suite.find("*/failure").text


def test_a_run_that_only_its_review_fails_is_red_in_ci(fake_run):
    fake = fake_run().play({"01": ""}).review("NEEDS_WORK", ("a,b.py", 7, "blocker", "100% wrong\nreally"))
    history = fake.end("failed", "1 blocking finding remains.").history
    assert cases(render_junit(build_run_view(history))) == {"01 Part 01": [], "Review": ["failure"]}
    assert render_annotations(build_run_view(history)) == [
        "::error title=Review finding,file=a%2Cb.py,line=7::100%25 wrong%0Areally"
    ]


def test_the_summary_has_the_graph_and_no_path_of_this_machine(failed, tmp_path):
    text = render_summary(build_run_view(failed.history))
    assert "```mermaid\nflowchart TD" in text and "t1 --> t2" in text and ":::is_failed" in text
    assert text.index("expected 12, got 13") < text.index("```mermaid") < text.index("| 01 Part 01 | ✅ accepted |")
    assert "frontier/cart/02-part" in text and str(tmp_path) not in text and "/repo.worktrees" not in text


def test_the_summary_of_a_huge_run_fits_in_a_pull_request(fake_run):
    fake, ids = fake_run(command="frontier run " + "é" * 9000), [f"{n:03}" for n in range(100)]
    fake.text = "`@é<" * 2000
    fake.play(dict.fromkeys(ids, ""), dict.fromkeys(ids, fake.text), {id: [Cause.FATAL] for id in ids})
    fake.review("NEEDS_WORK", *[("a.py", n, "blocker", fake.text, None, n % 2 == 0) for n in range(100)])
    text = render_summary(build_run_view(fake.end("failed", f"{fake.text}\n{fake.text}").history))
    assert 30_000 < len(text.encode()) < 65_536
    assert "left out for length" in text and text.count("\n```") % 2 == 0
    assert len(render_annotations(build_run_view(fake.history))) == 10


def test_a_failed_run_writes_them_all_and_keeps_a_printed_secret_out(project, tmp_path):
    project.ticket("01")
    project.script(worker='echo "$API_TOKEN"; exit 1')
    project.commit()

    env = in_actions(tmp_path) | {"API_TOKEN": "hunter2-hunter2"}
    result = project.frontier("run", "feature", "--json", *FILES, env=env)

    assert (result.code, result.json["outcome"]) == (1, "failed")
    [annotation] = [line for line in result.err.split("\n") if line.startswith("::")]
    assert annotation.startswith("::error title=Failed%3A 01 Part 01,file=feature/01-part.md::")
    xml, html, markdown = ((tmp_path / p).read_text() for p in ("out/a/junit.xml", "out/b/report.html", "summary.md"))
    assert cases(xml) == {"01 Part 01": ["failure"]}
    assert markdown.startswith("An earlier step\n## Part 01\n\n❌ **Not done: the run failed.** Ticket 01 failed.")
    for text in (xml, html, markdown, result.out, result.err):
        assert "secret" in text and "hunter2" not in text


def test_an_interrupted_run_writes_them_too(project, tmp_path):
    project.ticket("01")
    project.script(worker="signal working; await never")
    project.commit()
    process = project.start("run", "feature", *FILES, env=in_actions(tmp_path))
    project.wait_for("working")

    process.send_signal(signal.SIGTERM)
    result = project.finish(process)

    assert result.code == 143 and "To carry on" in result.out and "\n::error " in result.err
    assert cases((tmp_path / "out/a/junit.xml").read_text()) == {"01 Part 01": ["skipped"]}
    assert "interrupted" in (tmp_path / "summary.md").read_text()
    assert "interrupted" in (tmp_path / "out/b/report.html").read_text()


def test_a_refused_baseline_is_said_once_and_reported(project, tmp_path):
    project.ticket("01")
    project.check("echo no such module; false")
    project.commit()

    result = project.frontier("run", "feature", *FILES, env=in_actions(tmp_path))

    assert (result.code, result.out, result.err.count("no such module")) == (2, "", 1)
    assert cases((tmp_path / "out/a/junit.xml").read_text()) == {"01 Part 01": ["skipped"], "The run": ["error"]}
    assert "no such module" in (tmp_path / "summary.md").read_text()


def test_a_report_that_cannot_be_written_hides_nothing(project, tmp_path):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=["exit 1", "put a.txt; commit"])
    project.commit()
    flags = ("--junit", "check.sh/junit.xml", "--html", "../report.html")

    failure, success = project.run(*flags), project.run(*flags)

    assert (failure.code, failure.json["outcome"], success.code, success.json["outcome"]) == (1, "failed", 3, "done")
    assert "check.sh/junit.xml: The report was not written" in failure.err
    assert "::" not in failure.err and (tmp_path / "report.html").exists()


def test_a_run_outlives_those_who_read_it(project):
    project.ticket("01")
    project.commit()
    reader, writer = os.pipe()
    os.close(reader)

    process = project.start("run", "feature", "--no-review", stdout=writer, stderr=subprocess.STDOUT)
    os.close(writer)

    assert process.wait(60) == 0
    assert json.loads(project.frontier("report", "--json").out)["outcome"] == "done"


def test_the_page_and_junit_hold_no_path_of_this_machine(project, tmp_path):
    project.ticket("01")
    project.check('[ ! -e a.txt ] || { echo "$PWD/src/a.py:3 and $HOME/notes differ"; exit 1; }')
    project.script(worker="put a.txt; commit")
    project.configure(follow_ups=0)
    project.commit()
    project.frontier("run", str(project.root / "feature"), "--no-review", cwd=tmp_path)

    html, xml = (project.frontier("report", f"--{kind}", "-").out for kind in ("html", "junit"))

    assert all("src/a.py:3 and ~/notes differ" in text and str(tmp_path.parent) not in text for text in (html, xml))
    assert "<code>../repo.worktrees/01-part</code>" in html and "<pre>frontier run feature" in html
