"""Reading single keys from the terminal, and restoring the terminal however frontier stops or ends."""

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

from frontier.cli.live import watchdog
from frontier.cli.live.keystrokes import Keystroke, decode
from frontier.cli.live.watchdog import CONTROL_CHARACTERS, LOCAL_MODES, Modes

POLL = 0.1  # seconds between two looks at who has the terminal
KEY_GAP = 0.015  # seconds of silence that end a key's bytes
PASTE_GAP = 0.1  # seconds of silence that end a paste, which may come in pieces
MAX_BURST = 1 << 20  # characters
_STDIN = 0
_LINE_MODE = termios.ICANON | termios.ECHO
_JOB_CONTROL = {signal.SIGTTIN, signal.SIGTTOU}


class Keyboard:
    """Reads keys in a thread.

    It holds the terminal only while frontier is in the foreground and nobody else asks for input.
    """

    def __init__(self, on_key: Callable[[Keystroke], None]) -> None:
        self.listening = False
        self._on_key = on_key
        self._lock = threading.RLock()  # Ctrl-Z's handler may interrupt the thread that holds the lock
        self._saved_modes: tuple[Modes, Modes] | None = None  # our modes, and the user's
        self._pauses = 0
        self._decoder = codecs.getincrementaldecoder(sys.stdin.encoding)("ignore")

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Read keys for the length of the `with` block. Call this from the main thread, which handles signals."""
        self._watchdog = subprocess.Popen(
            [sys.executable, "-IS", watchdog.__file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=_STDIN,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # what kills frontier's process group must spare the watchdog
        )
        old_handler = signal.getsignal(signal.SIGTSTP)
        if old_handler is signal.SIG_DFL:
            signal.signal(signal.SIGTSTP, self._suspend)
        stop = threading.Event()
        threading.Thread(target=self._read_loop, args=(stop,), name="keyboard", daemon=True).start()
        try:
            yield
        finally:
            stop.set()
            self.pause()  # for good
            signal.signal(signal.SIGTSTP, old_handler)
            self._watchdog.kill()
            self._watchdog.communicate()

    def pause(self) -> None:
        """Restore the user's terminal modes, and read nothing until `resume`."""
        with self._lock:
            self._pauses += 1
            self._release()

    def resume(self) -> None:
        with self._lock:
            self._pauses -= 1

    def _suspend(self, number: int, frame: object) -> None:
        """Handle Ctrl-Z: restore the terminal, then stop the process."""
        with self._lock:
            self._release()
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)  # returns at `fg` or `bg`
            signal.signal(signal.SIGTSTP, self._suspend)

    def _read_loop(self, stop: threading.Event) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, _JOB_CONTROL)  # a read just after `bg` would stop the whole run
        try:
            while not stop.is_set():
                if self._acquire():
                    for keystroke in decode(self._read_burst()):
                        self._on_key(keystroke)
                else:
                    stop.wait(POLL)
        except (OSError, EOFError, termios.error):  # the terminal has hung up
            self.pause()

    def _read_burst(self) -> str:
        """Return the characters that arrive together: one key, or a paste."""
        burst, wait = "", POLL
        while len(burst) < MAX_BURST and select.select([_STDIN], [], [], wait)[0]:
            burst += self._read_available()
            if not self.listening:
                return ""
            is_one_key = len(burst) == 1 or burst.startswith("\x1b")
            wait = KEY_GAP if is_one_key else PASTE_GAP
        return burst

    def _read_available(self) -> str:
        with self._lock:
            if not self._acquire() or not select.select([_STDIN], [], [], 0)[0]:
                return ""
            data = os.read(_STDIN, 1 << 16)
        if not data:
            raise EOFError
        return self._decoder.decode(data)

    def _acquire(self) -> bool:
        """Put the terminal in single-key mode if that is allowed, and return whether keys may be read.

        Modes that are neither ours nor ordinary belong to a pager or a passphrase prompt, which gets the keys.
        """
        with self._lock:
            if self._pauses or not _in_foreground():
                self._release()
                return False
            modes = termios.tcgetattr(_STDIN)
            if modes[LOCAL_MODES] & _LINE_MODE == _LINE_MODE:
                self._enter_key_mode(modes)
            self.listening = self._saved_modes is not None and watchdog.has_modes(_STDIN, self._saved_modes[0])
            return self.listening

    def _enter_key_mode(self, theirs: Modes) -> None:
        ours = termios.tcgetattr(_STDIN)
        ours[LOCAL_MODES] &= ~_LINE_MODE  # Ctrl-C and Ctrl-Z stay signals
        ours[CONTROL_CHARACTERS][termios.VMIN] = 1
        ours[CONTROL_CHARACTERS][termios.VTIME] = 0
        self._save_modes((ours, theirs))  # first, as a kill may come at any moment
        termios.tcsetattr(_STDIN, termios.TCSANOW, ours)
        termios.tcflush(_STDIN, termios.TCIFLUSH)  # what was typed before was not meant for these keys
        self._save_modes((termios.tcgetattr(_STDIN), theirs))  # a terminal may adjust what it is given

    def _release(self) -> None:
        """Restore the user's terminal modes, if they were changed."""
        self.listening = False
        if not self._saved_modes:
            return
        # Under `make`, the shell may have taken the terminal back already, and that must not stop the run.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _JOB_CONTROL)
        watchdog.restore(_STDIN, *self._saved_modes, _in_foreground())
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with contextlib.suppress(OSError):  # the watchdog has gone
            self._save_modes(None)

    def _save_modes(self, modes: tuple[Modes, Modes] | None) -> None:
        """Remember our modes and the user's, and pass them to the watchdog. None means that nothing needs restoring."""
        assert self._watchdog.stdin
        self._saved_modes = modes
        self._watchdog.stdin.write(f"{modes!r}\n".encode())


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:  # the terminal has hung up, or is not this process's terminal
        return False
