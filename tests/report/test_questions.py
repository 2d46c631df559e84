"""A question leads every view until it is answered, and a stuck ticket comes with the commands that fit it."""

import html
import subprocess

import pytest

from frontier.ledger import inbox
from frontier.model.events import Cause
from frontier.model.requests import Retried, Told
from frontier.report.export.result import result_json, status_json
from frontier.report.export.summary import render_summary
from frontier.report.html.page import render_page
from frontier.report.run.builder import build_run_view
from frontier.report.terminal.handback import render_handback
from frontier.report.terminal.status import render_status
from support.project import say, wait_until
from support.wording import in_order

QUESTION = "Is a KB 1000 or 1024 bytes?\n" + "".join(f"  Choice {n} is {'long ' * 70}\n" for n in range(30)) + "Which?"
each_view = pytest.mark.parametrize("render", [render_handback, render_status, render_summary, render_page])


@pytest.fixture
def asking(fake_run):
    fake = fake_run()
    fake.text = QUESTION
    fake.play({"01": "", "02": "01"}, setbacks={"01": [Cause.QUESTION]})
    fake.text = ""
    return fake


@each_view
def test_a_question_leads_whole_with_its_command(asking, render):
    asking.play({"03": ""}, setbacks={"03": [Cause.RED] * 3})
    run = build_run_view(asking.end("failed").history)
    text = html.unescape(render(run))
    choices = (f"Choice {n} is" for n in range(30))
    in_order(text, "1000 or 1024", *choices, "Which?", "frontier tell --run 1 01 'YOUR ANSWER'", "Part 03")
    assert text.partition("YOUR ANSWER")[0].count("long") == QUESTION.count("long")
    for found in result_json(run), status_json(run):
        assert [ticket["question"] for ticket in found["tickets"]] == [QUESTION, None, None]


@each_view
def test_once_an_answer_is_stored_they_say_so_instead(asking, render):
    history = asking.end("waiting", "Ticket 01 has a question for you.").history
    inbox.put(history.directory, Told(inbox.new_id(), "01", "The token is hunter2."))
    run = build_run_view(history)
    text = render(run)
    assert "Your answer is stored for the next run." in text and "To carry on" in text
    assert "frontier tell" not in text and "a question for you" not in text and "hunter2" not in text
    assert not run.needs and result_json(run)["tickets"][0]["question"] is None


def test_a_question_outlasts_an_invocation_that_leaves_its_ticket_out(asking):
    asking.end("waiting").start().play({"03": ""})
    assert "frontier tell --run 1 01" in render_status(build_run_view(asking.end("interrupted").history))


def test_the_command_is_safe_in_a_shell_and_names_an_earlier_run(fake_run):
    fake = fake_run()
    fake.text = "Which?"
    fake.play({"-a $b": ""}, setbacks={"-a $b": [Cause.QUESTION]}).end("waiting")
    fake_run(name="later").end("done")
    assert "frontier tell --run 1 -- '-a $b' 'YOUR ANSWER'" in render_handback(build_run_view(fake.history))


def test_the_command_works_as_printed_where_the_run_was_started(project, frontier, tmp_path):
    project.ticket("01")
    project.script(worker=[say(status="question", summary="Which unit?"), "put t.txt"])
    project.commit()
    out = project.frontier("run", "repo/feature", "--no-review", cwd=tmp_path).out
    in_order(out, "Which unit?", "Once you have answered")

    subprocess.run(out.partition("To answer:\n")[2].split("\n")[0], shell=True, cwd=tmp_path, check=True)

    assert "Your answer is stored" in frontier("status")
    assert project.run().ticket("01")["question"] is None
    assert "is stored" not in frontier("status")


@each_view
def test_a_failed_ticket_shows_the_commands_that_fit_until_one_is_given(failed, render):
    text = html.unescape(render(build_run_view(failed.history)))
    in_order(
        text,
        "frontier retry --run 1 02",
        "frontier tell --run 1 02 'YOUR HINT'",
        "retry --as-is --run 1 02",
        "retry --fresh --run 1 02",
    )
    assert "retry --run 1 03" not in text
    inbox.put(failed.history.directory, Retried(inbox.new_id(), "02"))
    text = render(build_run_view(failed.history))
    assert "Your request to retry it is stored" in text and "frontier retry" not in text


def test_a_stopped_ticket_and_one_held_for_triage_show_theirs(project, frontier):
    project.ticket("01")
    project.ticket("02")
    project.configure(keep_going=True)
    project.script({"worker:01": "signal working; await never", "worker:02": say(status="needs-triage", summary="?")})
    project.commit()
    running = project.start("run", "feature", "--no-review")
    project.wait_for("working")
    wait_until(lambda: project.ledger("FinishTicket"))
    project.frontier("stop", "01")
    in_order(
        project.finish(running).out, "Stopped: 01", "frontier retry --run 1 01", "frontier retry --as-is --run 1 01"
    )
    assert project.run().outcomes == {"01": "waiting", "02": "waiting"}
    in_order(frontier("status"), "1 waiting, 1 stopped", "frontier retry --run 1 01", "frontier retry --run 1 02")


def test_an_undo_takes_no_requests_so_none_is_offered(fake_run):
    history = fake_run(kind="undo").play({"01": ""}, setbacks={"01": [Cause.FATAL]}).end("failed").history
    assert "frontier retry" not in render_handback(build_run_view(history))


def test_an_undo_does_not_hide_the_question_of_its_features_run(asking, fake_run):
    asking.end("waiting")
    history = fake_run(kind="undo").play({"03": ""}).end("done").history
    in_order(
        render_status(build_run_view(history)), "undo in cart", "1000 or 1024", "frontier tell --run 1 01", "undone"
    )


def test_the_timeline_does_not_draw_a_question_as_a_failure(asking):
    assert [bar.kind for bar in build_run_view(asking.end("waiting").history).timeline.bars] == ["work"]
