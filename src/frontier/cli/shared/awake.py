"""Keeping the machine from going to sleep during a run, where it has a program for that."""

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator

# In the order in which they are tried. Each ends with frontier, even after SIGKILL: `cat` reads a pipe of ours.
_WHY = "'A frontier run is going on'"
_HELPERS = (
    "caffeinate -i -w {pid}",
    f"systemd-inhibit --what=idle:sleep --mode=block --who=frontier --why={_WHY} cat",
    f"systemd-inhibit --what=idle --mode=block --who=frontier --why={_WHY} cat",  # `sleep` is refused over ssh
    f"gnome-session-inhibit --inhibit suspend --reason {_WHY} cat",
)


@contextlib.contextmanager
def kept_awake() -> Iterator[None]:
    helper = _start()
    try:
        yield
    finally:
        if helper:
            with contextlib.suppress(OSError):
                os.killpg(helper.pid, signal.SIGKILL)
            helper.communicate()


def _start() -> subprocess.Popen[bytes] | None:
    commands = [command.format(pid=os.getpid()) for command in _HELPERS if shutil.which(command.split()[0])]
    if not commands:
        return None
    try:
        return subprocess.Popen(
            ["sh", "-c", " || ".join(commands)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        return None
