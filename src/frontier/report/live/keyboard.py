"""Reading single keys from the terminal, and giving it back as it was, however frontier stops or ends."""

import codecs
import contextlib
import os
import select
import signal
import subprocess
import sys
import termios
import threading
from collections.abc import Callable, Iterator

from frontier.report.live import watchdog
from frontier.report.live.keystrokes import Keystroke, decode
from frontier.report.live.watchdog import CONTROL_CHARACTERS, LOCAL_MODES, Modes

POLL = 0.1  # seconds between two looks at who has the terminal
KEY_GAP = 0.015  # seconds of silence that end a key's bytes
PASTE_GAP = 0.1  # and a paste's, which may come in pieces
LONGEST_BURST = 1 << 20  # characters
_STDIN = 0
_BY_LINE = termios.ICANON | termios.ECHO
_JOB_CONTROL = {signal.SIGTTIN, signal.SIGTTOU}


class Keyboard:
    """It holds the terminal only while frontier is in the foreground and nobody else is asking for input."""

    def __init__(self, hear: Callable[[Keystroke], None]) -> None:
        self.listening = False
        self._hear = hear
        self._lock = threading.RLock()  # Ctrl-Z's handler may interrupt the thread that has it
        self._held: tuple[Modes, Modes] | None = None  # ours, and those to put back
        self._loans = 0
        self._decoder = codecs.getincrementaldecoder(sys.stdin.encoding)("ignore")

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """For the main thread."""
        self._watchdog = subprocess.Popen(
            [sys.executable, "-IS", watchdog.__file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=_STDIN,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # what kills frontier's process group must spare it
        )
        before = signal.getsignal(signal.SIGTSTP)
        if before is signal.SIG_DFL:
            signal.signal(signal.SIGTSTP, self._suspend)
        over = threading.Event()
        threading.Thread(target=self._keep_reading, args=(over,), name="keyboard", daemon=True).start()
        try:
            yield
        finally:
            over.set()
            self.lend()  # for good
            signal.signal(signal.SIGTSTP, before)
            self._watchdog.kill()
            self._watchdog.communicate()

    def lend(self) -> None:
        """When this returns, the terminal is as the user had it, and nothing is read until `take_back`."""
        with self._lock:
            self._loans += 1
            self._release()

    def take_back(self) -> None:
        with self._lock:
            self._loans -= 1

    def _suspend(self, number: int, frame: object) -> None:
        with self._lock:
            self._release()
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)  # it returns at `fg` or `bg`
            signal.signal(signal.SIGTSTP, self._suspend)

    def _keep_reading(self, over: threading.Event) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, _JOB_CONTROL)  # a read just after `bg` would stop the whole run
        try:
            while not over.is_set():
                if self._hold():
                    for keystroke in decode(self._burst()):
                        self._hear(keystroke)
                else:
                    over.wait(POLL)
        except (OSError, EOFError, termios.error):  # it has hung up
            self.lend()

    def _burst(self) -> str:
        burst, wait = "", POLL
        while len(burst) < LONGEST_BURST and select.select([_STDIN], [], [], wait)[0]:
            burst += self._read()
            if not self.listening:
                return ""
            is_one_key = len(burst) == 1 or burst.startswith("\x1b")
            wait = KEY_GAP if is_one_key else PASTE_GAP
        return burst

    def _read(self) -> str:
        with self._lock:
            if not self._hold() or not select.select([_STDIN], [], [], 0)[0]:
                return ""
            data = os.read(_STDIN, 1 << 16)
        if not data:
            raise EOFError
        return self._decoder.decode(data)

    def _hold(self) -> bool:
        """Modes that are neither ours nor ordinary are those of a pager or a passphrase prompt, which gets the keys."""
        with self._lock:
            if self._loans or not _in_foreground():
                self._release()
                return False
            modes = termios.tcgetattr(_STDIN)
            if modes[LOCAL_MODES] & _BY_LINE == _BY_LINE:
                self._take(modes)
            self.listening = self._held is not None and watchdog.has_modes(_STDIN, self._held[0])
            return self.listening

    def _take(self, theirs: Modes) -> None:
        ours = termios.tcgetattr(_STDIN)
        ours[LOCAL_MODES] &= ~_BY_LINE  # Ctrl-C and Ctrl-Z stay signals
        ours[CONTROL_CHARACTERS][termios.VMIN] = 1
        ours[CONTROL_CHARACTERS][termios.VTIME] = 0
        self._note((ours, theirs))  # first, as a kill may come at any moment
        termios.tcsetattr(_STDIN, termios.TCSANOW, ours)
        termios.tcflush(_STDIN, termios.TCIFLUSH)  # what was typed before was not meant for these keys
        self._note((termios.tcgetattr(_STDIN), theirs))  # a terminal may adjust what it is given

    def _release(self) -> None:
        self.listening = False
        if not self._held:
            return
        # Under `make`, the shell may have taken the terminal back already, and that must not stop the run.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _JOB_CONTROL)
        watchdog.restore(_STDIN, *self._held, _in_foreground())
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with contextlib.suppress(OSError):  # the watchdog has gone
            self._note(None)

    def _note(self, held: tuple[Modes, Modes] | None) -> None:
        assert self._watchdog.stdin
        self._held = held
        self._watchdog.stdin.write(f"{held!r}\n".encode())


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:  # it has hung up, or is not this process's terminal
        return False
