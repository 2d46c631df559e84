"""The `cluster` row. Every worker is on this machine, so the jobs sleep, and frontier's own part is measured."""

import contextlib
import importlib
import socket
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from bench import graphs
from bench.project import Project, Timed
from bench.rows import Line, Options, in_turn

SLOTS = 2  # of each worker
HOLD = 2  # seconds, for an agent and for a check


def cluster(options: Options) -> Iterator[Line]:
    tickets = max(32 // options.shrink, 8)
    one, two, four = in_turn(options.repeats, *(partial(_spread, tickets, workers) for workers in (1, 2, 4)))
    work = f"{tickets} tickets whose agent and check take {HOLD} s each, on 1 worker of {SLOTS} slots against"
    for workers, timed in (2, two), (4, four):
        ratio = one.seconds / timed.seconds
        verdict = ("≥ 3.4×", ratio >= 3.4) if workers == 4 else ()
        yield Line(f"{work} {workers}", f"{one.seconds:.1f} / {timed.seconds:.1f} s", f"{ratio:.2f}×", *verdict)
    yield _overhead()
    yield _bytes_sent(30_000 // options.shrink)


@contextlib.contextmanager
def _on_cluster(workers: int) -> Iterator[tuple[Project, str]]:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    with Project(needs_loopback=True) as project:
        servers = importlib.import_module("support.cluster").Cluster(project.directory / "dask", project.env["PATH"])
        try:
            yield project, servers.start(*(f"w{n}" for n in range(workers)), slots=SLOTS).address
        finally:
            servers.stop()


def _spread(tickets: int, workers: int) -> Timed:
    with _on_cluster(workers) as (project, address):
        graph = graphs.independent(tickets, agent=HOLD)
        flags = ("--cluster", address, "--no-review", "--skip-baseline")
        return project.frontier(graph, *flags, check=f"sleep {HOLD}", judge=False, jobs=workers * SLOTS)


def _overhead() -> Line:
    def checks(project: Project, *flags: str) -> float:
        project.frontier(graphs.chain(10), "--no-review", *flags)
        began = {record["n"]: record["at"] for record in project.ledger("CommandStarted")}
        return 1000 * median(record["at"] - began[record["n"]] for record in project.ledger("CommandExited"))

    with _on_cluster(1) as (project, address), Project() as plain:
        there, here = checks(project, "--cluster", address), checks(plain)
    return Line("↳ a check that does nothing, on the cluster and without one", f"{there:.0f} / {here:.0f} ms")


def _bytes_sent(count: int) -> Line:
    with _on_cluster(1) as (project, address), _Meter(address) as meter:
        for n in range(count):
            text = "".join(f"value_{n}_{line} = {n * line}\n" for line in range(100))
            project.write(f"src/{n // 1000}/{n // 20 % 50}/module_{n}.py", text)
        project.frontier(graphs.chain(3), "--cluster", meter.address, "--no-review")
        began, ended = project.ledger("CommandStarted")[-1:], project.ledger("CommandExited")[-1:]
        check = meter.between(began[0]["at"], ended[0]["at"])
        ticket = meter.between(project.ledger("Work")[-1]["at"], project.ledger("Landed")[-1]["at"])
        first = meter.between(0, project.ledger("Started")[0]["at"])
    work = f"↳ bytes, both ways, for a one-line change among {count:,} files: its check / its whole ticket / the mirror"
    return Line(work, f"{check:,} / {ticket:,} / {first:,}")


class _Meter(contextlib.AbstractContextManager):
    """Passes connections on to the scheduler, and notes when how many bytes went by."""

    def __init__(self, scheduler: str) -> None:
        self._port = int(scheduler.rpartition(":")[2])
        self._server = socket.create_server(("127.0.0.1", 0))
        self._seen: list[tuple[float, int]] = []
        self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *error: object) -> None:
        self._server.close()

    def between(self, start: float, end: float) -> int:
        return sum(size for at, size in self._seen if start <= at <= end)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                near, far = self._server.accept()[0], socket.create_connection(("127.0.0.1", self._port))
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self._seen.append((time.time(), len(data)))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
