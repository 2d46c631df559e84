"""A Python whose clock a test can put forward, so that a deadline comes at an event and not after a wait."""

import site
import venv
from pathlib import Path

DEADLINE = "20m"
JOB_TIMEOUT = "15m"
_JUMPS = {"late": 19 * 60, "too-late": 45}  # by signal: to where work ends, and on to where all else does

_STARTUP = """
import os, time
real = time.monotonic
time.monotonic = lambda: real() + sum(seconds for signal, seconds in {jumps!r} if os.path.exists(signal))
"""


def with_a_clock(project):
    """A virtual environment like this one. In it, work under `DEADLINE` ends at the scripts' `signal late`."""
    directory = project.stage / "venv"
    venv.create(directory, symlinks=True)
    (packages,) = directory.glob("lib/*/site-packages")
    jumps = [(str(project.stage / f"signal-{name}"), seconds) for name, seconds in _JUMPS.items()]
    (packages / "test_clock.py").write_text(_STARTUP.format(jumps=jumps))
    lines = [f"import site; site.addsitedir({path!r})" for path in site.getsitepackages() if Path(path).exists()]
    (packages / "clock.pth").write_text("\n".join([*lines, "import test_clock", ""]))
    return directory


def frontier_with_a_clock(project):
    """The command line of a frontier whose `timeout` of `JOB_TIMEOUT` is reached at `project.signal("late")`."""
    return [str(with_a_clock(project) / "bin/python"), "-m", "frontier"]
