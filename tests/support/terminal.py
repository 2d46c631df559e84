"""frontier in a pseudo-terminal."""

import os
import pty
import select


class Terminal:
    def __init__(self, project, *args):
        self.fd, follower = pty.openpty()
        self.process = project.start(*args, stdin=follower, stderr=follower, stdout=follower, start_new_session=True)
        os.close(follower)
        self.unread = ""

    def expect(self, text):
        """Wait for `text`, and return all that was shown up to it."""
        while text not in self.unread:
            assert self._read(), f"{text!r} never came:\n{self.unread}"
        shown, _, self.unread = self.unread.partition(text)
        return shown + text

    def type(self, line):
        os.write(self.fd, line.encode() + b"\n")

    def finish(self):
        while self._read():
            pass
        os.close(self.fd)
        return self.process.wait(60)

    def _read(self):
        assert select.select([self.fd], [], [], 60)[0], f"nothing more was shown:\n{self.unread}"
        try:
            data = os.read(self.fd, 1 << 16)
        except OSError:  # how Linux says that the other end has closed
            data = b""
        self.unread += data.decode(errors="replace")
        return data
