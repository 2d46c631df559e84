"""The command line for a check, a Validation or `setup`, in which any top-level line that fails is red.

`sh -e` carries on after `a && b` and `! a`. It does stop at a function that returns their status, so one is called
after each such line. That keeps `$?` and honours `set +e`. The shell itself says where a top-level line ends.
"""

import functools
import subprocess

_GUARD = (
    'frontier_line() { set -- "$?" "$1"; case "$1:$-" in 0:*) ;; *e*) echo "Line $2 failed." >&2 ;; esac; '
    'return "$1"; }; '
)


@functools.lru_cache(maxsize=256)
def command_line(script: str) -> tuple[str, ...]:
    if "\n" in script.strip() and _may_fail_unnoticed(script):
        script = _guarded(script)
    return ("sh", "-ec", script)


def _guarded(script: str) -> str:
    """No line is added, so the shell's messages have the user's line numbers."""
    lines = script.split("\n")
    guarded = _GUARD
    command = ""
    for number, line in enumerate(lines[:-1], 1):
        command += line + "\n"
        if _is_complete(command):
            guarded += command
            if _may_fail_unnoticed(command):
                guarded += f"frontier_line {number}; "
            command = ""
    return guarded + command + lines[-1]


def _may_fail_unnoticed(text: str) -> bool:
    return "&&" in text or "!" in text


def _is_complete(text: str) -> bool:
    # An open here-document or a continued line parses too, but it would swallow a stray `fi`.
    return _parses(text) and not _parses(text + "fi\n")


def _parses(text: str) -> bool:
    return subprocess.run(["sh", "-nc", text], stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
