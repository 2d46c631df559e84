"""The `notify` command, the bell, and keeping the machine awake."""

import shlex
import time

import pytest

from support.project import has_ended, json_lines, say, wait_until
from support.terminal import Terminal

QUESTION = 'Is it `touch pwned` or $(touch pwned)?\n"Either" works.'
BUILDS = "put t$FRONTIER_TICKET.txt; commit"


def set_notify(project, command):
    project.configure(notify=f"STAGE={shlex.quote(str(project.stage))}; {command}")
    project.commit()


def alerts(project):
    return json_lines(project.stage / "told")


def test_events_come_in_order_and_a_question_only_when_it_is_new(project):
    project.ticket("01")
    project.ticket("02")
    project.configure(follow_ups=0, keep_going=True)
    project.script({"worker:01": say(status="question", summary=QUESTION), "worker:02": ["await told; exit 1", BUILDS]})
    # The first call is the slowest. The checkout's git directory is read-only inside the fence.
    awaits_end = """until grep -q '"Ended"' .git/frontier/runs/*/ledger.jsonl; do sleep 0.02; done"""
    slow = f'[ -e "$STAGE/signal-told" ] || {{ touch "$STAGE/signal-told"; {awaits_end}; }}'
    set_notify(project, f'{slow}; touch .git/was-here; cat >> "$STAGE/told"; echo noise')

    first = project.run()

    assert first.code == 1 and "noise" not in first.out + first.err and "notify" not in first.err, first
    question, failed, ended = alerts(project)
    assert [(each["event"], each["ticket"]) for each in alerts(project)] == [
        ("question", "01"),
        ("failed", "02"),
        ("ended", None),
    ]
    assert QUESTION in question["text"] and "frontier tell --run 1 01" in question["text"]
    assert set(failed) == {"event", "ticket", "text"} and "feature on main: failed" in ended["text"]
    assert (project.root / ".git/was-here").exists() and not list(project.root.parent.rglob("pwned"))

    again = project.run()
    assert [each["event"] for each in alerts(project)[3:]] == ["ended"]
    assert "frontier tell --run 1 01 'YOUR ANSWER'" in again.err
    project.frontier("tell", "01", "Neither.")
    project.run()
    assert [each["event"] for each in alerts(project)[4:]] == ["question", "ended"]


@pytest.mark.parametrize("command", ["echo No route >&2; exit 7", "./missing"])
def test_a_failure_is_mentioned_once_and_harms_nothing(project, command):
    project.ticket("01")
    project.script(worker=say(status="question", summary="Why?"))
    set_notify(project, command)
    result = project.run()
    assert result.code == 3 and result.err.count("The `notify` command exited") == 1, result


def test_a_hang_delays_no_ticket_and_leaves_no_process(project):
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": say(status="question", summary="Why?"), "worker:02": f"await hung; {BUILDS}"})
    hang = 'trap "" TERM; setsid sleep 600 & echo $$ $! >> "$STAGE/pids"; touch "$STAGE/signal-hung"; wait'
    set_notify(project, f'cat >> "$STAGE/told"; {hang}')

    result = project.run()

    assert time.time() - project.ledger("Ended")[0]["at"] < 10
    assert (result.code, result.outcomes["02"]) == (3, "accepted") and result.err.count("`notify`") == 1, result
    assert [each["event"] for each in alerts(project)] == ["question", "ended"]
    assert all(map(has_ended, (project.stage / "pids").read_text().split()))


def test_a_terminal_gets_a_bell_even_with_quiet_and_a_pipe_gets_none(project):
    project.ticket("01")
    project.commit()
    terminal = Terminal(project, "run", "feature", "--no-review", "-q")
    assert terminal.finish() == 0 and terminal.unread.count("\a") == 1
    assert "\a" not in project.run().err


@pytest.mark.parametrize("killed", [False, True])
def test_the_machine_is_kept_awake_for_as_long_as_the_run_lives(project, install, killed):
    log = shlex.quote(str(project.stage / "locks"))
    install("caffeinate", f'echo "$*" >> {log}; exit 1')
    refuses_sleep = '[ "$1" = --what=idle ] || exit 1'
    install("systemd-inhibit", f'echo "$1" >> {log}; {refuses_sleep}; shift 4; echo $$ >> {log}; exec "$@"')
    project.ticket("01")
    project.script(worker=f"await finish; {BUILDS}")
    project.commit()
    running = project.start("run", "feature", "--no-review")
    locks = project.stage / "locks"
    wait_until(lambda: locks.exists() and locks.read_text().count("\n") == 4)
    *tried, pid = locks.read_text().splitlines()
    assert tried == [f"-i -w {running.pid}", "--what=idle:sleep", "--what=idle"] and not has_ended(pid)

    if killed:
        running.kill()
    project.signal("finish")

    assert project.finish(running).code == (-9 if killed else 0)
    wait_until(lambda: has_ended(pid), "the lock to go")
