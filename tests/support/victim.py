"""frontier, with a disaster planned: `victim.py HOW WHEN N DELAY ARGS...`.

WHEN is "before", "during" or "after" the Nth ledger line (N may be a type, as in "Landing" or "Landing#2"), "git" for
DELAY seconds into the Nth git process, or "clock" for DELAY seconds from the start. HOW is a signal's name, "reboot"
or "disk-full".
"""

import collections
import contextlib
import errno
import itertools
import os
import signal
import sys
import threading

import psutil

from frontier import process
from frontier.cli import main
from frontier.ledger.writer import Ledger

how, when, target, delay, *arguments = sys.argv[1:]
lines, gits, struck = itertools.count(1), itertools.count(1), threading.Event()
types = collections.Counter()
append, start = Ledger.append, process._start


def strike():
    if struck.is_set():
        return
    struck.set()
    os.write(2, b"STRUCK\n")
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:  # a run's first act is to handle it
        os.write(2, b"STILL LOADING\n")
    if how == "reboot":
        # All at once, as a power cut would: stop them first, so that none can tidy up after another.
        family = set()
        while new := set(psutil.Process().children(recursive=True)) - family:
            family |= new
            for member in new:
                with contextlib.suppress(psutil.Error):
                    member.suspend()
        for member in family:
            with contextlib.suppress(psutil.Error):
                member.kill()
    if how != "disk-full":
        os.kill(os.getpid(), signal.SIGKILL if how == "reboot" else signal.Signals[how])


def append_and_strike(ledger, record, at=0):
    name = type(record).__name__
    types[name] += 1
    now = when in ("before", "during", "after") and target in (str(next(lines)), name, f"{name}#{types[name]}")
    if now and when == "during" and how in ("SIGKILL", "reboot"):
        ledger._file.write(b'{"type": "Half a li')
    if now and when != "after":
        strike()
    if how == "disk-full" and struck.is_set():
        raise OSError(errno.ENOSPC, "No space left on device")
    at = append(ledger, record, at)
    if now:
        strike()
    return at


def start_and_strike(job, *output):
    if how == "reboot" and struck.is_set():
        threading.Event().wait()
    child = start(job, *output)
    if when == "git" and os.path.basename(job.argv[0]) == "git" and next(gits) == int(target):
        threading.Event().wait(float(delay))
        strike()
    return child


Ledger.append, process._start = append_and_strike, start_and_strike
if when == "clock":
    timer = threading.Timer(float(delay), strike)
    timer.daemon = True
    timer.start()
sys.argv[1:] = arguments
main(prog_name="frontier")
