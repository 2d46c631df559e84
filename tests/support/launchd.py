"""A model of macOS's launchd, to be run as pid 1 of a private PID namespace. It prints what became of each process.

Like launchd, it starts apps in its own session, with the environment of whoever asked. The apps open terminals, in
sessions of their own. Usage: launchd.py DIRECTORY COMMAND...
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path


def resident(directory, name):
    """Fork a process that notes any signal that it gets, and wait until it is ready."""
    read, write = os.pipe()
    if os.fork():
        os.close(write)
        os.read(read, 1)
        return
    if name.endswith("daemon") and os.fork():  # it loses its parent too
        os._exit(0)
    if name.endswith(("terminal", "daemon")):
        os.setsid()
    if name.endswith("app"):
        resident(directory, f"{name}-terminal")
        resident(directory, f"{name}-daemon")
    signal.signal(signal.SIGTERM, lambda *_: ((directory / f"{name}.signalled").touch(), os._exit(0)))
    (directory / f"{name}.pid").write_text(str(os.getpid()))
    os.write(write, b".")
    while True:
        signal.pause()


def serve(directory):
    """Open an app for each environment that is written to the pipe `open`."""
    while True:
        env = dict(entry.split("=", 1) for entry in (directory / "open").read_text().split("\0") if entry)
        subprocess.run([sys.executable, __file__, "--start", directory, "opened-app"], env=env, check=True)
        (directory / "opened").touch()


def has_ended(file):
    status = Path(f"/proc/{file.read_text()}/stat")
    return file.with_suffix(".signalled").exists() or not status.exists() or ") Z " in status.read_text()


def main(directory, command):
    assert os.getpid() == 1
    if os.getsid(0) != 1:
        os.setsid()
    os.mkfifo(directory / "open")
    resident(directory, "users-app")
    if not os.fork():
        serve(directory)
    done = subprocess.run(command, start_new_session=True, stdout=sys.stderr)
    print(json.dumps({"code": done.returncode, **{file.stem: has_ended(file) for file in directory.glob("*.pid")}}))


if __name__ == "__main__":
    if sys.argv[1] == "--start":
        resident(Path(sys.argv[2]), sys.argv[3])
    else:
        main(Path(sys.argv[1]), sys.argv[2:])
