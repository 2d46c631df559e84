"""Keeps ssh working inside the fence.

ssh refuses a settings file that is neither root's nor the user's. For any user but root, bubblewrap shows root's files
as nobody's. So a job is shown copies of them, which are the user's.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

_INCLUDE = re.compile(r"^[ \t]*include[ \t=]+(.*)", re.IGNORECASE | re.MULTILINE)
_OTHERS_WRITE = 0o022


def starting_files() -> list[Path]:
    return [Path("/etc/ssh/ssh_config"), Path.home() / ".ssh/config"]


def read_files_owned_by_root(starts: Iterable[Path]) -> dict[Path, bytes]:
    """Read each of these files, and of those they include, that ssh accepts only because root owns it."""
    found: dict[Path, bytes] = {}
    seen = set()
    waiting = [(start, start.parent) for start in starts if os.getuid() != 0]
    while waiting:
        file, base = waiting.pop()
        real = Path(os.path.realpath(file))
        if real in seen or not os.path.isfile(real) or not os.access(real, os.R_OK):
            continue
        seen.add(real)
        content, status = real.read_bytes(), real.stat()
        if status.st_uid == 0 and not status.st_mode & _OTHERS_WRITE:
            found[real] = content
        waiting += [(included, base) for included in _find_includes(os.fsdecode(content), base)]
    return found


def _find_includes(text: str, base: Path) -> list[Path]:
    patterns = []
    for line in _INCLUDE.findall(text):
        try:
            patterns += shlex.split(line, comments=True)
        except ValueError:  # ssh will say what is wrong with it
            continue
    return [base / name for pattern in patterns for name in glob.glob(os.path.expanduser(pattern), root_dir=base)]
