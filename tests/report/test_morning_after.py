"""What a run has to say afterwards: summaries, decisions and doubts, a pull request, and what to type next."""

import html
import subprocess

import pytest

from frontier.model import facts
from frontier.model.events import Cause
from frontier.model.instructions import FinishTicket, Notice, Outcome, TicketPlanned
from frontier.model.requests import Told
from frontier.report.builder import run_view
from frontier.report.export.result import result
from frontier.report.export.summary import render_summary
from frontier.report.html.page import render_page
from frontier.report.terminal.handback import handback
from frontier.report.terminal.status import render_status
from support.project import say
from support.wording import in_order

DECLARES = {"deviations": ("Kept floats.",), "uncertain": ("Refunds are untested.",), "dependencies": ("leftpad",)}
each_view = pytest.mark.parametrize("render", [handback, render_status, render_summary, render_page])


def resumed(tell, *done):
    """01 lands in one invocation, and 02 in the next."""
    story = tell()
    story.declares = {"01": DECLARES}
    story.add(TicketPlanned("01", "Part 01"), Told("1", "01", "Round half up.")).play({"01": ""}).end(
        "interrupted"
    ).start()
    for id in done:
        story.add(TicketPlanned(id, f"Part {id}"), FinishTicket(id, Outcome.DONE))
    return run_view(story.play({"02": ""}).end("done").history)


@each_view
@pytest.mark.parametrize("done", [("01",), ()], ids=["in scope", "left out"])
def test_every_view_has_what_was_said_also_of_a_ticket_that_landed_earlier(tell, render, done):
    text = render(resumed(tell, *done))
    for said in "Built 01.", "Built 02.", "Kept floats.", "Refunds are untested.", "leftpad", "Round half up.":
        assert said in text
    assert "Needs you" not in text


@each_view
def test_a_resumed_run_counts_all_as_done_and_its_json_tells_them_apart(tell, render):
    run = resumed(tell, "01")
    assert "accepted" not in render(run) and ("2 done" in render(run) or "<b>2</b>done" in render(run))
    assert [ticket["outcome"] for ticket in result(run)["tickets"]] == ["done", "accepted"]


def test_a_follow_ups_summary_does_not_replace_that_of_the_work(project):
    project.ticket("01")
    project.check("test ! -e bad.txt")
    first, second = (say(status="done", summary=text) for text in ("Added totals.", "Removed a stray file."))
    project.script(worker=[f"put t.txt; put bad.txt; commit; {first}", f"git rm -q bad.txt; {second}"])
    project.commit()
    in_order(project.frontier("run", "feature", "--no-review").out, "Added totals. After a follow-up: Removed a stray")


def test_what_has_not_landed_is_not_passed_off_as_part_of_the_change(tell):
    story = tell()
    story.declares = {"01": DECLARES}
    run = run_view(story.play({"01": ""}, setbacks={"01": [Cause.RED] * 3}).end("failed").history)
    for text in handback(run), render_summary(run):
        assert "01 (failed): leftpad" in text and "Built 01." not in text


@pytest.mark.slow
def test_a_hundred_tickets_stay_readable(tell):
    story, ids = tell(), [f"{n:03}" for n in range(100)]
    story.said = "It does a great deal. " * 60
    story.declares = {id: DECLARES | {"uncertain": (f"Doubt {id} is a real one.",)} for id in ids}
    run = run_view(story.play(dict.fromkeys(ids, "")).review("SHIP").end("done").history)

    text, markdown = handback(run), render_summary(run)

    assert len(text.splitlines()) < 270 and len(render_status(run).splitlines()) < 130
    assert text.count("leftpad") == 1 and "and 80 more: frontier report --html FILE" in text
    assert len(markdown.encode()) < 65_536 and markdown.count("<details>") == markdown.count("</details>")
    for id in ids:
        assert (
            f"- **{id} Part {id}**: It does" in markdown
            and f"Doubt {id}" in markdown
            and f"Doubt {id}" in render_page(run)
        )


def test_the_markdown_reads_as_a_pull_request(tell):
    story = tell()
    story.declares = {"01": DECLARES}
    story.play({"01": ""}, human=["01"]).review("SHIP", ("a.py", 1, "minor", "Untidy."))
    text = render_summary(run_view(story.end("done").history))
    shown, _, folded = text.partition("<details>")
    in_order(shown, "Review: SHIP", "What changed", "Built 01.", "Kept floats.", "What to look at", "To check: 01")
    in_order(shown, "To check: 01", "leftpad", "Refunds are untested.", "Untidy.")
    in_order(folded, "Evidence", "Totals include tax", "```mermaid", "Hashes, time and cost", "c0ffee", "$0.")
    assert "c0ffee" not in shown and "$" not in shown and "git diff" not in text


def test_the_markdown_is_within_its_limit_when_every_part_is_too_long(tell):
    story, ids = tell(), [f"{n:03}" for n in range(100)]
    story.said = "`@é<" * 2000
    story.declares = {id: dict.fromkeys(DECLARES, (id + story.said,)) for id in ids}
    setbacks = {id: [cause] for n, cause in enumerate((Cause.FATAL, Cause.QUESTION)) for id in ids[n::4]}
    story.play(dict.fromkeys(ids, ""), dict.fromkeys(ids, story.said), setbacks, human=ids)
    story.review("SHIP", *[("a.py", n, "minor", story.said, None, n % 2 == 0) for n in range(100)])
    text = render_summary(run_view(story.end("failed", f"{story.said}\n{story.said}").history))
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
def test_a_minor_finding_is_shown_and_needs_nobody(tell, render, kind):
    story = tell(kind=kind).play({"01": ""}).review("SHIP", ("a.py", 1, "minor", "Untidy."))
    text = render(run_view(story.end("done").history))
    assert "Needs you" not in text and "needs you" not in text
    assert ("1 minor finding" if render is render_status else "Untidy.") in text


@pytest.mark.parametrize("render", [handback, render_summary, render_page])
def test_notices_stay_in_a_run_that_went_well(tell, render):
    story = tell().play({"01": ""}).add(Notice("01 starts afresh."))
    for n, code in (90, 1), (91, 0):
        story.add(facts.CommandStarted(n, None, "", "make test", 1, tree="t"), facts.CommandExited(n, code))
    text = html.unescape(render(run_view(story.end("done").history)))
    in_order(text, "01 starts afresh.", "It is flaky")


def test_a_fresh_start_is_still_named_by_a_later_invocation(project):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=["put bad.txt; commit; exit 1", "exit 1", "put t.txt"])
    project.commit()
    old = project.run().ticket("01")["branch"]
    project.frontier("retry", "01", "--fresh")
    assert [project.run().code, project.run().code] == [1, 0]
    in_order(project.frontier("status").out, "Started afresh", f"01: Its earlier work is on {old}.")


def test_an_undo_says_undone(project):
    project.ticket("01")
    project.commit()
    project.run()
    out = project.frontier("undo", "01").out
    for text in out, *(project.frontier(*view).out for view in (["status"], ["report", "--markdown", "-"])):
        assert "undone" in text and "accepted" not in text and "judge" not in text and "Fixes" not in text
    assert project.frontier("report", "--json").outcomes == {"01": "accepted"}


# What to type next


def next_commands(project, *flags):
    lines = project.frontier("report", *flags).out.partition("To see the change:\n")[2].splitlines()
    return [line.strip() for line in lines if line.startswith("  ")]


def type_in(project, command):
    return subprocess.run(command, shell=True, cwd=project.root, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def ready(project):
    project.ticket("01")
    project.commit()
    return project


def test_with_no_remote_a_branch_is_merged_and_then_nothing_is_left(ready):
    ready.run("--branch", "it's")
    diff, merge = next_commands(ready)
    assert "+++ b/t01.txt" in type_in(ready, diff)
    type_in(ready, merge)
    assert "t01.txt" in ready.files("main") and next_commands(ready) == [diff]


@pytest.mark.parametrize("branch", [(), ("--branch", "cart")])
def test_a_push_is_offered_until_it_is_made_and_a_pull_request_only_from_a_branch(ready, tmp_path, branch):
    ready.git("init", "-q", "--bare", str(tmp_path / "remote.git"))
    ready.git("remote", "add", "work", str(tmp_path / "remote.git"))
    ready.git("push", "-qu", "work", "main")
    ready.run(*branch)
    diff, push, *proposal = next_commands(ready)
    assert push == ("git push -u work cart" if branch else "git push work main")
    assert proposal == (["frontier report --markdown -"] if branch else [])
    assert push in ready.frontier("status").out and push in ready.frontier("report", "--html", "-").out
    type_in(ready, push)
    assert next_commands(ready) == [diff, *proposal]


def test_gh_is_offered_only_for_github(ready, install):
    install("gh", "exit 1")
    ready.git("remote", "add", "origin", "git@github.com:o/r.git")  # never contacted
    ready.run("--branch", "cart")
    assert next_commands(ready)[-1].endswith("| gh pr create --head cart --title=feature --body-file -")
    ready.git("remote", "set-url", "origin", "/nowhere")
    assert "gh " not in next_commands(ready)[-1]


def test_an_unfinished_run_offers_none_of_that(failed):
    assert "git " not in handback(run_view(failed.history))
