"""The releases that wrote the earlier ledger formats, taken from git and run as real processes.

By hand, `PYTHONPATH=tests python -m support.released` plays the chaos scenario across an upgrade: the first disaster
strikes the released code, and the rest strike the current code.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

from support import chaos, fork_server

COMMITS = {1: "013eaf0b7134e9844143283ffe063506abe8e934", 2: "fb1c74782a783e4fd15a0e16d3ccecd50882c7cf"}  # by format
LINES = {1: 220, 2: 320}  # a little more than its ledger has after an undisturbed chaos scenario
CHECKOUT = Path(__file__).parents[2]
VICTIM = "tests/support/victim.py"

# The programs below run inside the released code, so they may use its internals: those never change.
# PYTHONPATH would be simpler than this, but jobs would inherit it.
LAUNCH = """
import os, sys, tempfile
if not hasattr(os, "memfd_create"):  # the release needs it on Linux, and some builds of Python lack it
    os.memfd_create = lambda name: tempfile.mkstemp(dir=os.environ["HOME"])[0]
sys.path.insert(0, sys.argv.pop(1))
import frontier
print(*frontier.__path__, file=sys.stderr, flush=True)
"""
MAIN = """
from frontier.cli import main
main(prog_name="frontier")
"""
STRIKE = """
import runpy
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
KILL_AFTER = """
import itertools, os, signal
from frontier.ledger import storage
if hasattr(storage, "Ledger"):
    Ledger = storage.Ledger
else:
    from frontier.ledger.writer import Ledger

target, nth = sys.argv.pop(1), int(sys.argv.pop(1))
append, matches, roles = Ledger.append, itertools.count(1), {}

def append_and_die(ledger, record, at=0):
    written = append(ledger, record, at)
    name = type(record).__name__
    if name == "Called":
        roles[record.n] = record.role
    if name == "Replied":
        name += ":" + roles[record.n]
    if name == target and next(matches) == nth:
        os.kill(os.getpid(), signal.SIGKILL)
    return written

Ledger.append = append_and_die
"""


class Absent(Exception):
    """This copy of the project does not have the released commit."""


def extract(format, directory, env):
    """Unpack the release. `env` is the machine's own, as git may need the user's settings to trust this checkout."""
    commit = COMMITS[format]
    run = partial(subprocess.run, cwd=CHECKOUT, env=env, capture_output=True)
    if (found := run(["git", "cat-file", "-e", f"{commit}^{{commit}}"], text=True)).returncode:
        raise Absent(f"needs commit {commit[:7]}, which a shallow clone or an sdist lacks ({found.stderr.strip()})")
    archive = run(["git", "archive", commit, "src", VICTIM], check=True).stdout
    run(["tar", "-xf", "-", "-C", directory], input=archive, check=True)
    return directory


class Released:
    """The release that was extracted into `directory`, run on a project."""

    def __init__(self, directory, project):
        self.directory, self.project = directory, project

    def frontier(self, *args):
        return self._python(MAIN, *args)

    def kill_after(self, record, command, nth=1):
        """SIGKILL it once it has written the nth record of this type. A reply is named as "Replied:<role>"."""
        result = self._python(KILL_AFTER + MAIN, record, nth, *command)
        assert result.code == -9, f"it was not killed after {record} number {nth}: {result}"

    def strike(self, how, when, target, delay=0.0, command=chaos.COMMAND):
        """As `chaos.strike`, with the release's own victim."""
        result = self._python(STRIKE, self.directory / VICTIM, how, when, target, delay, *command)
        return "STRUCK" in result.err, result

    def _python(self, program, *args):
        source = self.directory / "src"
        argv = [sys.executable, "-P", "-c", LAUNCH + program, str(source), *map(str, args)]
        result = self.project.finish(fork_server.start(argv, release=source, cwd=self.project.root))
        package, _, result.err = result.err.partition("\n")
        assert package == str(source / "frontier"), f"the released code did not run, but {package}: {result}"
        return result


def _play(format, directory, seed):
    current, strikes = chaos.strike, []

    def strike(project, *plan, **options):
        strikes.append(plan)
        if len(strikes) == 1:
            return Released(directory, project).strike(*plan, **options)
        return current(project, *plan, **options)

    with mock.patch.multiple(chaos, strike=strike, LINES=LINES[format]):
        struck = chaos._play(seed)
    assert strikes or struck["failed"], "the scenario no longer calls chaos.strike, so the released code did not run"
    return struck


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", type=int, choices=COMMITS, default=max(COMMITS), help="that the release wrote")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=max(LINES.values()), help="how many")
    parser.add_argument("--jobs", type=int, help="how many at once; by default, one for each core")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    with tempfile.TemporaryDirectory(prefix="released-") as name, ProcessPoolExecutor(options.jobs) as pool:
        try:
            directory = extract(options.format, Path(name), os.environ)
        except Absent as absent:
            parser.error(str(absent))
        total = sum(pool.map(partial(_play, options.format, directory), seeds), Counter())
    return chaos.summarise(total, options.seeds)


if __name__ == "__main__":
    sys.exit(main())
