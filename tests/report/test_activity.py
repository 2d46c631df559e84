"""Rows and lines say what is really happening, and what the user did."""

import re
import shlex

import pytest

from frontier.model import facts
from frontier.model.events import Cause, Passed, Setback, Step
from frontier.model.instructions import Advance, FinishReason, FinishTicket, Outcome, Resolve, TicketPlanned, Work
from frontier.model.reports import Role
from frontier.model.requests import Stopped, Told
from frontier.report.run.activity import build_live_view
from frontier.report.terminal.live import render_frame, usable_height
from support.project import say, wait_until

WORK = Work(1, "01", 1, "base")
BUILDS = "put t$FRONTIER_TICKET.txt; commit"


def lane(step, order=1):
    return Advance(order, "01", 1, step, "base", "base", "head")


def ran(purpose):
    return facts.CommandStarted(1, 1, "01", "pip install .", 1, purpose)


def called(role):
    return facts.AgentCalled(1, 1, "01", role, "claude", 1, "key")


def question(id, text="1000 or 1024?"):
    setback = Setback(1, id, Step.WORK, Cause.QUESTION, f"It asks: {text}", text)
    return FinishTicket(id, Outcome.WAITING, FinishReason.QUESTION, setback)


OUTAGE = [lane(Step.CONTROL), Setback(1, "01", Step.CONTROL, Cause.OUTAGE)]


@pytest.mark.parametrize(
    ("records", "stage", "action"),
    [
        ([WORK], "preparing", "worktree"),
        ([WORK, ran(facts.CommandPurpose.SETUP)], "setting up", "$ pip install ."),
        ([lane(Step.TEST), ran(facts.CommandPurpose.SETUP)], "setting up", "$ pip install ."),
        ([WORK, called(Role.WORKER)], "working", "starting"),
        ([WORK, facts.CatchingUp("01", "head", "base")], "catch-up", "accepted work"),
        ([Resolve(1, "01", 1, "base"), called(Role.RESOLVER)], "resolving", "starting"),
        ([lane(Step.CONTROL), ran(facts.CommandPurpose.CHECK)], "control", "on the accepted commit"),
        (OUTAGE, "held up", "red too"),
        ([*OUTAGE, lane(Step.MERGE, 2)], "held up", "red too"),
        ([lane(Step.MERGE), Setback(1, "01", Step.MERGE, Cause.CONFLICT)], "conflict", "its turn to catch up"),
        ([lane(Step.JUDGE), Passed(1, "01", Step.JUDGE)], "queued", "its turn"),
        ([WORK, facts.AgentPaused("claude", 4e9, "Limit.")], "paused", "waits for claude"),
        ([question("01")], "question", "1000 or 1024?"),
        ([WORK, called(Role.WORKER), Stopped("a", "01")], "stopping", "you stopped it"),
        ([Stopped("a", "01"), FinishTicket("01", Outcome.WAITING, FinishReason.STOPPED)], "stopped", "You stopped it"),
    ],
)
def test_a_row_says_what_is_happening(fake_run, records, stage, action):
    (row,) = build_live_view(fake_run().add(TicketPlanned("01", "Part"), *records).history, 10).rows
    assert row.stage == stage and action in row.action


def test_the_command_that_answers_is_shell_safe_and_names_an_earlier_run(fake_run):
    id = "-a $(b)"
    fake = fake_run().add(TicketPlanned(id, "Part"), question(id))
    fake_run()
    (asking,) = build_live_view(fake.history, 10).questions
    assert shlex.split(asking.command) == ["frontier", "tell", "--run", "1", "--", id, "YOUR ANSWER"]
    assert not build_live_view(fake.add(Told("a", id, "1024")).history, 10).questions


def test_many_questions_fit_and_any_ticket_can_be_chosen(fake_run):
    ids = [f"{n:02}" for n in range(1, 41)]
    fake = fake_run().add(*(TicketPlanned(id, "Part") for id in ids), *(question(id, "Why? " * 90) for id in ids[30:]))
    history = fake.add(FinishTicket("01", Outcome.DONE)).history
    for id in ids:
        view = build_live_view(history, usable_height(24), id)
        text = "\n".join(line.plain for line in render_frame(view, 80, 24))
        assert sorted(view.order) == ids and re.search(rf"^> {id} ", text, re.MULTILINE) and text.count("\n") < 18
        assert "and 8 more questions" in text and (id < "31" or text.startswith(f"\n? {id} asks"))


def test_what_the_user_does_gets_a_line_and_the_log_follows_a_call_that_was_cut_off(project):
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": ["echo First; signal 1; await never", "signal 2; await never", BUILDS]})
    project.script({"worker:02": f"await_landed 01; await_landed 03; {BUILDS}"})
    project.script({"worker:03": [say(status="question", summary="Which?"), BUILDS]})
    project.commit()
    running = project.start("run", "feature", "--no-review", "-v")
    project.wait_for("1")
    following = project.start("logs", "01", "-f", "--no-prompts")
    while "First" not in (line := following.stdout.readline()):
        assert line
    project.frontier("tell", "01", "Be \x1b[2Jbrief.")
    project.wait_for("2")
    project.frontier("stop", "01")
    project.ticket("03")
    project.ticket("01", boxes=2)
    project.commit()
    wait_until(lambda: any(record["why"] == "question" for record in project.ledger("FinishTicket")))
    project.frontier("tell", "03", "That one.")
    project.frontier("retry", "01")

    result, log = project.finish(running), project.finish(following)

    lines = [line[9:] for line in result.err.splitlines()]
    assert result.code == 0 and [line for line in lines if "was added" in line] == ["03 was added: Part 03"], result
    assert {
        *("You told 01: Be brief.", "01 goes on with what you said", "You stopped 01.", "01 was edited: Part 01"),
        *("03 asks: Which?", "Answer with: frontier tell --run 1 03 'YOUR ANSWER'", "You answered 03: That one."),
        *("You retried 01.", "01 is back in line"),
    } <= set(lines)
    assert "01 is stopped, until `frontier retry --run 1 01`. Its worktree is yours: " in result.err
    assert result.err.count("01 worker cut off after") == log.out.count("= cut off") == 2
    assert log.code == 0 and "= done" in log.out and "The run is over: done" in log.out


def test_during_the_baseline_tickets_wait_for_it(fake_run):
    fake = fake_run().add(TicketPlanned("01", "One"), facts.CommandStarted(1, None, "", "make test", 1))
    assert build_live_view(fake.history, 20).rows[0].action == "waits for the baseline"
    assert build_live_view(fake.add(facts.CommandExited(1, 0)).history, 20).rows[0].action == "waits for its turn"
