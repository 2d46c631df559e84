"""The keys of the live view, in a pseudo-terminal."""

import contextlib
import os
import shlex
import signal
import termios

import psutil
import pytest

from frontier.cli.live.keystrokes import Key, Pasted, decode
from support.project import FRONTIER, has_ended, say, wait_until
from support.terminal import DOWN, ENTER, ESCAPE, UP, Terminal

BUILDS = "put t$FRONTIER_TICKET.txt; commit"
WAITS = f"echo Thinking about $FRONTIER_TICKET; await finish; {BUILDS}"
RUN = ("run", "feature", "--no-review")
KEYS = "choose a ticket, then"


@pytest.fixture
def busy(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("NO_COLOR", "1")
    project.ticket("01")
    project.ticket("02")
    project.script(worker=WAITS)
    project.commit()
    yield project
    project.signal("finish")


def watching(project, *flags):
    terminal = Terminal(project, *RUN, *flags)
    terminal.expect("Thinking about 02")
    terminal.expect(KEYS)
    return terminal


def requests(project):
    return [record for record in project.ledger() if record["type"] in ("Told", "Stopped", "Retried", "Declined")]


def finish(project, terminal):
    project.signal("finish")
    assert terminal.finish() == 0
    assert terminal.last_modes == terminal.first_modes


def test_a_question_leads_until_it_is_answered_in_the_view(busy):
    busy.script({"worker:01": WAITS, "worker:02": [say(status="question", summary="1000 or \x1b[2J1024?"), BUILDS]})
    terminal = Terminal(busy, *RUN)
    terminal.expect("\a")
    terminal.expect("? 02 asks: 1000 or 1024?")
    frame = terminal.expect(KEYS)
    assert (
        frame.index("frontier tell --run 1 02 'YOUR ANSWER'")
        < frame.index("feature on main")
        < frame.index(" question ")
    )

    terminal.press(DOWN, "t answer 02")
    terminal.press("t", "Answer 02: ")
    terminal.press("1024 ≈ 2¹⁰,\rsay\r", "Answer 02: 1024 ≈ 2¹⁰,↵say↵▏")  # a pasted line break sends nothing
    terminal.press("\x17", "2¹⁰,↵▏")
    terminal.press("é", "↵é▏")
    terminal.press("x", "↵éx▏")
    terminal.press("\x7f", "↵é▏")
    assert not requests(busy)
    terminal.press(ENTER, "You answered 02")
    terminal.expect("02 accepted")

    assert "asks" not in terminal.expect("t tell 02")
    finish(busy, terminal)
    assert [record["text"] for record in requests(busy)] == ["1024 ≈ 2¹⁰,\né"]


@pytest.mark.parametrize(("key", "how", "workers"), [("y", "again", 2), ("a", "as-is", 1), ("f", "fresh", 2)])
def test_stop_and_retry(busy, key, how, workers):
    busy.script({"worker:01": ["put draft.txt; signal drafted; await never", BUILDS]})
    terminal = watching(busy)
    busy.wait_for("drafted")
    terminal.press(DOWN, "t tell 01")
    terminal.press("r", "Retry 01?")
    terminal.press(key, "01 is under way.")
    terminal.press("s", "Stop 01,")
    terminal.press("y", "01 is stopped")
    terminal.expect(" stopped ")
    terminal.press("r", "Retry 01?")
    terminal.press(key, "You retried 01")
    finish(busy, terminal)
    assert [(record["type"], record.get("how")) for record in requests(busy)] == [("Stopped", None), ("Retried", how)]
    assert len(busy.calls("worker:01")) == workers and ("draft.txt" in busy.files()) == (how != "fresh")


def test_stray_keys_and_pastes_do_nothing(busy):
    terminal = watching(busy)
    terminal.press("s", "First choose a ticket")
    for stray in "sy", "\x1b[200~s\x1b[201~", "tyes\r", "ß", "x":
        terminal.press(DOWN, "t tell 01")
        assert "Stop 01" not in terminal.press(stray, KEYS)
    for stray in ENTER, "s", "yes", "ÿ", ESCAPE:
        terminal.press(DOWN, "t tell 01")
        terminal.press("s", "Stop 01,")
        terminal.press(stray, KEYS)
    terminal.press(DOWN, "t tell 01")
    terminal.press("t", "Tell 01: ")
    terminal.press("never mind", "never mind")
    terminal.press(ESCAPE, "t tell 01")
    terminal.press("t", "Tell 01: ▏")
    terminal.press("too late", "too late")
    finish(busy, terminal)
    assert not requests(busy) and "before you sent this to 01: too late" in terminal.unread


@pytest.mark.parametrize(
    ("burst", "meaning"),
    [
        ("s", ["s"]),
        ("界", ["界"]),
        ("\x1bOA\x1b[B", [Key.UP, Key.DOWN]),
        ("s\r", [Pasted("s\n")]),
        ("\r\r", [Pasted("\n\n")]),
        ("\x1b[200~y\x1b[201~", [Pasted("y")]),
        *((noise, []) for noise in ("\x1bs", "\x1b[s", "\x1b[1;24r", "\x1b[M sy", "\x1b]11;rgb:f/f/f\a", "\x04", "")),
    ],
)
def test_only_one_key_by_itself_is_a_key(burst, meaning):
    assert decode(burst) == meaning


def test_a_tickets_log_can_be_read_and_scrolled(busy):
    busy.script({"worker:01": f"seq -f 'line %g.' 100; printf '\\033[2Jlast\\n'; {WAITS}"})
    terminal = watching(busy)
    terminal.press(DOWN + DOWN, "t tell 02")
    terminal.press(UP, "t tell 01")
    terminal.press("l", "| Thinking about 01")
    terminal.expect("Log of 01")
    frame = terminal.expect("Log of 01")
    assert "| line 100." in frame and "| last" in frame and "line 70." not in frame and "\x1b[2J" not in frame
    terminal.press("\x1b[5~" * 20, "── 01 worker")
    terminal.press(ESCAPE, "t tell 01")
    finish(busy, terminal)


def test_an_approval_waits_for_a_note_to_be_finished_and_then_gets_whole_lines(busy):
    busy.script({"worker:01": f"await go; {BUILDS}"})
    terminal = Terminal(busy, *RUN, "--approve")
    terminal.expect("Start?")
    assert terminal.modes == terminal.first_modes
    terminal.type("y")
    terminal.expect(KEYS)
    terminal.press(DOWN + DOWN, "t tell 02")
    terminal.press("t", "Tell 02: ")
    busy.signal("go")
    terminal.expect("asking you")
    terminal.press("looks fine", "Tell 02: looks fine")
    terminal.press(ENTER, "[w]aiting? ")
    assert terminal.modes == terminal.first_modes and not busy.merges()
    terminal.type("l")
    terminal.expect("t tell 02")
    busy.signal("finish")
    terminal.expect("[w]aiting? ")
    terminal.type("l")
    finish(busy, terminal)


def test_after_an_error_the_terminal_is_as_it_was(busy):
    busy.check("echo Checking; await red; exit 1")
    busy.commit()
    terminal = Terminal(busy, *RUN)
    terminal.expect(KEYS)
    busy.signal("red")
    assert terminal.finish() == 2 and terminal.last_modes == terminal.first_modes


@pytest.fixture
def shell(busy, monkeypatch):
    monkeypatch.setenv("PS1", "ready> ")
    terminal = Terminal(busy)
    terminal.expect("ready> ")
    terminal.first_modes = terminal.modes
    yield terminal
    for process in [*psutil.Process(terminal.process.pid).children(), terminal.process]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    terminal.process.wait()
    os.close(terminal.fd)


def is_as_it_was(shell):
    return shell.modes == shell.first_modes


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_however_it_is_ended_the_terminal_is_put_back(busy, shell, how):
    shell.type(shlex.join([*FRONTIER, *RUN]))
    shell.expect(KEYS)
    frontier = psutil.Process(busy.ledger("Started")[0]["pid"])
    processes = psutil.process_iter(["ppid", "cmdline"])
    (watchdog,) = (p for p in processes if p.info["ppid"] == frontier.pid and "watchdog.py" in str(p.info["cmdline"]))
    assert not is_as_it_was(shell)
    if how != "SIGKILL":
        watchdog.suspend()  # frontier must do it by itself

    if how == "Ctrl-C":
        shell.press("\x03", "interrupted")
    else:
        os.killpg(frontier.pid, signal.Signals[how])

    shell.expect("ready> ")
    wait_until(lambda: has_ended(watchdog.pid), "the watchdog's end")
    assert is_as_it_was(shell)


def test_in_the_background_the_terminal_is_the_shells(busy, shell):
    shell.type(shlex.join([*FRONTIER, *RUN]) + " &")
    assert KEYS not in shell.expect("Thinking about 02") and is_as_it_was(shell)
    shell.type("fg")
    shell.expect(KEYS)
    shell.press("\x1a", "Stopped")
    shell.expect("ready> ")
    assert is_as_it_was(shell)

    shell.type("bg")
    shell.expect("Thinking about 02")
    shell.type("echo still $((6 * 7))")
    shell.expect("still 42")
    shell.expect("Thinking about 02")
    assert is_as_it_was(shell)

    shell.type("fg")
    shell.expect(KEYS)
    shell.press(DOWN, "t tell 01")
    busy.signal("finish")
    shell.expect("feature on main: done")
    shell.expect("ready> ")
    assert is_as_it_was(shell)


def test_a_passphrase_prompt_gets_the_keys_while_it_has_set_its_own_modes(busy):
    terminal = watching(busy)
    ours, theirs = terminal.modes, terminal.modes
    theirs[3] |= termios.ICANON
    termios.tcsetattr(terminal.fd, termios.TCSANOW, theirs)
    terminal.expect("Thinking about 02")
    while KEYS in terminal.expect("Thinking about 02"):
        pass
    termios.tcsetattr(terminal.fd, termios.TCSANOW, ours)
    terminal.expect(KEYS)
    finish(busy, terminal)


def test_with_stdin_from_elsewhere_there_are_no_keys(busy, shell):
    shell.type(shlex.join([*FRONTIER, *RUN]) + " </dev/null")
    shown = shell.expect("Thinking about 02") + shell.expect("Thinking about 02")
    busy.signal("finish")
    assert KEYS not in shown + shell.expect("feature on main: done")
