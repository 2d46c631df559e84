"""frontier in a pseudo-terminal."""

import codecs
import os
import pty
import select
import termios
import time

from support import fork_server
from support.project import FRONTIER

UP, DOWN, ESCAPE, ENTER = "\x1b[A", "\x1b[B", "\x1b", "\r"


class Terminal:
    """It is 80 by 24, and frontier's controlling terminal. With no arguments it runs a shell instead."""

    def __init__(self, project, *args):
        self.fd, follower = pty.openpty()
        termios.tcsetwinsize(follower, (24, 80))
        self.first_modes = self.modes
        argv = [*FRONTIER, *args] if args else ["sh", "-i"]
        self.process = fork_server.start_in_terminal(argv, follower, project.root)
        os.close(follower)
        self.unread = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    @property
    def modes(self):
        return termios.tcgetattr(self.fd)

    def expect(self, text):
        """Wait for `text`, and return all that was shown up to it."""
        deadline = time.monotonic() + 60  # a live view never falls silent
        while text not in self.unread:
            assert self._read() and time.monotonic() < deadline, f"{text!r} never came:\n{self.unread[-4000:]}"
        shown, _, self.unread = self.unread.partition(text)
        return shown + text

    def type(self, line):
        os.write(self.fd, line.encode() + b"\n")

    def press(self, keys, then):
        """Send one key, or a paste, and wait for what it is to bring about."""
        os.write(self.fd, keys.encode())
        return self.expect(then)

    def finish(self):
        while self._read():
            pass
        self.last_modes = self.modes
        os.close(self.fd)
        return self.process.wait(60)

    def _read(self):
        assert select.select([self.fd], [], [], 60)[0], f"nothing more was shown:\n{self.unread}"
        try:
            data = os.read(self.fd, 1 << 16)
        except OSError:  # how Linux says that the other end has closed
            data = b""
        self.unread += self._decoder.decode(data)
        return data
