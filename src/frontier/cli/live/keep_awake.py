"""Keeping the machine from going to sleep during a run, where it has a program for that."""

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator

_REASON = "'A frontier run is going on'"
# These are tried in order. Each ends with frontier, even after SIGKILL: `cat` reads a pipe of ours.
_INHIBITORS = (
    "caffeinate -i -w {pid}",
    f"systemd-inhibit --what=idle:sleep --mode=block --who=frontier --why={_REASON} cat",
    f"systemd-inhibit --what=idle --mode=block --who=frontier --why={_REASON} cat",  # `sleep` is refused over ssh
    f"gnome-session-inhibit --inhibit suspend --reason {_REASON} cat",
)


@contextlib.contextmanager
def keep_awake() -> Iterator[None]:
    helper = _start_inhibitor()
    try:
        yield
    finally:
        if helper:
            with contextlib.suppress(OSError):
                os.killpg(helper.pid, signal.SIGKILL)
            helper.communicate()


def _start_inhibitor() -> subprocess.Popen[bytes] | None:
    """Start the first available program that keeps the machine awake. Return None if there is none."""
    commands = [command.format(pid=os.getpid()) for command in _INHIBITORS if shutil.which(command.split()[0])]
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
