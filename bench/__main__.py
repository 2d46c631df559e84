"""`python -m bench [ROW]...` prints its results as Markdown."""

import os
import platform
import re
import sys
from pathlib import Path

import click
import psutil

from bench import graphs
from bench.cluster import cluster
from bench.project import FRONTIER, Failed, Project, offline
from bench.rows import ROWS as OTHER_ROWS
from bench.rows import Options

ROWS = {**OTHER_ROWS, "cluster": cluster}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True, help="Runs to take the median of.")
@click.option("--small", is_flag=True, help="A tenth of the tickets and files in the long rows, to try them out.")
def main(rows: tuple[str, ...], repeats: int, small: bool) -> None:
    """Measure the named rows, or all. Exits 1 if frontier did not do its work; a missed target is only reported."""
    try:
        print(_conditions(repeats), end="\n\n")
    except Failed as failure:
        raise click.ClickException(f"frontier does not run here: {failure}") from None
    print("| Row | Work | Measured | Ratio | Target | Result |\n|---|---|---|---|---|---|", flush=True)
    failed = False
    for name in rows or ROWS:
        try:
            for line in ROWS[name](Options(repeats, 10 if small else 1)):
                result = {True: "met", False: "**missed**", None: ""}[line.met]
                print(
                    f"| {name} | {line.work} | {line.measured} | {line.ratio} | {line.target} | {result} |", flush=True
                )
        except Failed as failure:
            failed = True
            print(f"| {name} | | | | | **failed** |", flush=True)
            print(f"{name}: {failure}", file=sys.stderr)
    sys.exit(failed)


def _conditions(repeats: int) -> str:
    """Also the warm-up, which leaves Python's bytecode cached."""
    load = os.getloadavg()[0]
    with Project() as project:
        project.frontier(graphs.independent(1))
        project.time(FRONTIER, "--help")
        fenced = project.ledger("Started")[0]["protection"].startswith("Fenced")
        git = project.git("version").split()[2]
        mounts = [m for m in psutil.disk_partitions(all=True) if project.root.is_relative_to(m.mountpoint)]
    disk = max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (
        f"{model[1] if model else platform.machine()}, {cores} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, {disk}; load {load:.1f} at the start.\n"
        f"git {git}, Python {platform.python_version()}. Fence {'on' if fenced else 'off'}, "
        f"network {'cut off' if offline() else 'not cut off'}, `--repeats {repeats}`."
    )


if __name__ == "__main__":
    main()
