"""Every report of a run has its summaries, decisions and doubts, and the Markdown reads as a pull request."""

import html
import json

import pytest

from frontier.model import facts
from frontier.model.events import Cause
from frontier.model.instructions import FinishTicket, Notice, Outcome, TicketPlanned
from frontier.model.requests import Told
from frontier.report.export.result import result_json
from frontier.report.export.summary import render_summary
from frontier.report.html.page import render_page
from frontier.report.run.builder import build_run_view
from frontier.report.terminal.handback import render_handback
from frontier.report.terminal.status import render_status
from support.project import say
from support.wording import in_order

DECLARES = {"deviations": ("Kept floats.",), "uncertain": ("Refunds are untested.",), "dependencies": ("leftpad",)}
each_view = pytest.mark.parametrize("render", [render_handback, render_status, render_summary, render_page])


def resumed(fake_run, *done):
    """01 lands in one invocation, and 02 in the next."""
    fake = fake_run()
    fake.declares = {"01": DECLARES}
    fake.add(TicketPlanned("01", "Part 01"), Told("1", "01", "Round half up.")).play({"01": ""}).end(
        "interrupted"
    ).start()
    for id in done:
        fake.add(TicketPlanned(id, f"Part {id}"), FinishTicket(id, Outcome.DONE))
    return build_run_view(fake.play({"02": ""}).end("done").history)


@each_view
@pytest.mark.parametrize("done", [("01",), ()], ids=["in scope", "left out"])
def test_every_view_has_what_was_said_also_of_a_ticket_that_landed_earlier(fake_run, render, done):
    text = render(resumed(fake_run, *done))
    for said in "Built 01.", "Built 02.", "Kept floats.", "Refunds are untested.", "leftpad", "Round half up.":
        assert said in text
    assert "Needs you" not in text


@each_view
def test_a_resumed_run_counts_all_as_done_and_its_json_tells_them_apart(fake_run, render):
    run = resumed(fake_run, "01")
    assert "accepted" not in render(run) and ("2 done" in render(run) or "<b>2</b>done" in render(run))
    assert [ticket["outcome"] for ticket in result_json(run)["tickets"]] == ["done", "accepted"]


def test_a_follow_ups_summary_does_not_replace_that_of_the_work(project):
    project.ticket("01")
    project.check("test ! -e bad.txt")
    first, second = (say(status="done", summary=text) for text in ("Added totals.", "Removed a stray file."))
    project.script(worker=[f"put t.txt; put bad.txt; commit; {first}", f"git rm -q bad.txt; {second}"])
    project.commit()
    in_order(project.frontier("run", "feature", "--no-review").out, "Added totals. After a follow-up: Removed a stray")


def test_what_has_not_landed_is_not_passed_off_as_part_of_the_change(fake_run):
    fake = fake_run()
    fake.declares = {"01": DECLARES}
    run = build_run_view(fake.play({"01": ""}, setbacks={"01": [Cause.RED] * 3}).end("failed").history)
    for text in render_handback(run), render_summary(run):
        assert "01 (failed): leftpad" in text and "Built 01." not in text


def test_a_hundred_tickets_stay_readable(fake_run):
    fake, ids = fake_run(), [f"{n:03}" for n in range(100)]
    fake.text = "It does a great deal. " * 60
    fake.declares = {id: DECLARES | {"uncertain": (f"Doubt {id} is a real one.",)} for id in ids}
    run = build_run_view(fake.play(dict.fromkeys(ids, "")).review("SHIP").end("done").history)

    text, markdown, html_page = render_handback(run), render_summary(run), render_page(run)

    assert len(text.splitlines()) < 270 and len(render_status(run).splitlines()) < 130
    assert text.count("leftpad") == 1 and "and 80 more: frontier report --run 1 --html FILE" in text
    assert len(markdown.encode()) < 65_536 and markdown.count("<details>") == markdown.count("</details>")
    for id in ids:
        assert f"- **{id} Part {id}**: It does" in markdown and f"Doubt {id}" in markdown and f"Doubt {id}" in html_page


def test_the_markdown_reads_as_a_pull_request(fake_run):
    fake = fake_run()
    fake.declares = {"01": DECLARES}
    fake.play({"01": ""}, human=["01"]).review("SHIP", ("a.py", 1, "minor", "Untidy."))
    text = render_summary(build_run_view(fake.end("done").history))
    shown, _, folded = text.partition("<details>")
    in_order(shown, "Review: SHIP", "What changed", "Built 01.", "Kept floats.", "What to look at", "To check: 01")
    in_order(shown, "To check: 01", "leftpad", "Refunds are untested.", "Untidy.")
    in_order(folded, "Evidence", "Totals include tax", "```mermaid", "Hashes, time and cost", "c0ffee", "$0.")
    assert "c0ffee" not in shown and "$" not in shown and "git diff" not in text


def test_the_markdown_is_within_its_limit_when_every_part_is_too_long(fake_run):
    fake, ids = fake_run(), [f"{n:03}" for n in range(100)]
    fake.text = "`@é<" * 2000
    fake.declares = {id: dict.fromkeys(DECLARES, (id + fake.text,)) for id in ids}
    setbacks = {id: [cause] for n, cause in enumerate((Cause.FATAL, Cause.QUESTION)) for id in ids[n::4]}
    fake.play(dict.fromkeys(ids, ""), dict.fromkeys(ids, fake.text), setbacks, human=ids)
    fake.review("SHIP", *[("a.py", n, "minor", fake.text, None, n % 2 == 0) for n in range(100)])
    text = render_summary(build_run_view(fake.end("failed", f"{fake.text}\n{fake.text}").history))
    assert len(text.encode()) < 65_000 and text.count("<details>") == text.count("</details>")


def test_the_markdown_holds_no_local_path_whoever_names_one(project, tmp_path):
    project.ticket("01")
    project.configure(worktrees=str(tmp_path / "else_where"))
    project.check('[ -e "$STAGE/signal-once" ] || { signal once; exit 1; }')
    said = '"Wrote $PWD/src/a.py, as $HOME/notes says."'
    project.script(worker=f'put a.txt; commit; printf \'{{"status": "done", "summary": "%s"}}\\n\' {said}; exit')
    project.commit()
    project.frontier("run", str(project.root / "feature"), "--no-review", cwd=tmp_path)

    text = project.frontier("report", "--markdown", "-").out.replace("\\", "")

    assert "Wrote src/a.py, as ~/notes says." in text and "is in .git/frontier/runs/0001/logs/" in text
    assert str(tmp_path.parent) not in text


@each_view
@pytest.mark.parametrize("kind", ["run", "review"])
def test_a_minor_finding_is_shown_and_needs_nobody(fake_run, render, kind):
    fake = fake_run(kind=kind).play({"01": ""}).review("SHIP", ("a.py", 1, "minor", "Untidy."))
    text = render(build_run_view(fake.end("done").history))
    assert "Needs you" not in text and "needs you" not in text
    assert ("1 minor finding" if render is render_status else "Untidy.") in text


@pytest.mark.parametrize("render", [render_handback, render_summary, render_page])
def test_notices_stay_in_a_run_that_went_well(fake_run, render):
    fake = fake_run().play({"01": ""}).add(Notice("01 starts afresh."))
    for n, code in (90, 1), (91, 0):
        fake.add(facts.CommandStarted(n, None, "", "make test", 1, tree="t"), facts.CommandExited(n, code))
    text = html.unescape(render(build_run_view(fake.end("done").history)))
    in_order(text, "01 starts afresh.", "It is flaky")


def test_a_fresh_start_is_still_named_by_a_later_invocation(project, frontier):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=["put bad.txt; commit; exit 1", "exit 1", "put t.txt"])
    project.commit()
    old = project.run().ticket("01")["branch"]
    frontier("retry", "01", "--fresh")
    assert [project.run().code, project.run().code] == [1, 0]
    in_order(frontier("status"), "Started afresh", f"01: Its earlier work is on {old}.")


def test_an_undo_says_undone(project, frontier):
    project.ticket("01")
    project.commit()
    project.run()
    out = project.frontier("undo", "01").out
    for text in out, *(frontier(*view) for view in (["status"], ["report", "--markdown", "-"])):
        assert "undone" in text and "accepted" not in text and "judge" not in text and "Fixes" not in text
    assert [(t["id"], t["outcome"]) for t in json.loads(frontier("report", "--json"))["tickets"]] == [
        ("01", "accepted")
    ]
