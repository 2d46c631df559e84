"""The rows. Each measures the two sides of its ratios in turn, and yields lines of the table."""

import json
import random
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean, median, quantiles

import psutil

from bench import (
    graphs,
    large_inputs,
    large_repositories,
    peers,
    proof_simulation,
    real_projects,
    second_day,
    simulation,
)
from bench.graphs import Graph
from bench.project import FRONTIER, Failed, Project, Timed

GRAPHS = 500


@dataclass(frozen=True)
class Options:
    repeats: int
    shrink: int  # divides the sizes of the long rows


@dataclass(frozen=True)
class Line:
    work: str
    measured: str
    ratio: str = ""
    target: str = ""
    met: bool | None = None  # None: it is there for comparison, or could not be measured


@dataclass(frozen=True)
class Compared:
    """The median seconds of each side that did its work, and how often each peer did not."""

    seconds: dict[str, float]
    failures: Counter[str]


def proof(options: Options) -> Iterator[Line]:
    compared = _with_costs(options, graphs.FOUR_LEVELS)
    seconds, floor = compared.seconds, graphs.floor(graphs.FOUR_LEVELS, graphs.Costs())
    work = "Six tickets on four levels, with setup, check, judge and review"
    yield _at_most(1.12, f"{work}: `--eager` and `setup_inputs`, against the floor", seconds["frontier"], floor)
    yield from _against_peers("↳ the same", compared)
    yield _at_most(1.72, "↳ without `--eager`", seconds["inputs"], floor)
    yield _at_most(2.0, "↳ with all defaults", seconds["defaults"], floor)


def feature(options: Options) -> Iterator[Line]:
    compared = _with_costs(options, graphs.TWELVE)
    floor = graphs.floor(graphs.TWELVE, graphs.Costs())
    work = "Twelve tickets with agents of 2 to 12 s: `--eager` and `setup_inputs`"
    yield _beside(f"{work}, against the floor", compared.seconds["frontier"], floor)
    yield from _against_peers("↳ the same", compared, {"lanegate": 0.5})
    yield _against_peer("↳ without `--eager`", compared, "inputs", "lanegate")
    yield _against_peer("↳ with all defaults", compared, "defaults", "lanegate")


def simulated_proof(options: Options) -> Iterator[Line]:
    costs = graphs.Costs()
    sample = [graphs.real_shape(random.Random(seed)) for seed in range(GRAPHS)]
    sample = [[replace(ticket, agent=ticket.agent * graphs.AGENT) for ticket in graph] for graph in sample]

    def line(work: str, target: float = 0, **how: object) -> Line:
        runs = [proof_simulation.Run(graph, costs, seed=n, **how).play() for n, graph in enumerate(sample)]
        ratio = mean(run.now / graphs.floor(run.graph, costs) for run in runs)
        wasted = sum(run.wasted for run in runs) / sum(run.calls for run in runs)
        verdict = (f"mean ≤ {target:.2f}×", ratio <= target) if target else ()
        return Line(work, f"{wasted:.1%} of calls wasted", f"{ratio:.3f}×", *verdict)

    yield line(f"{GRAPHS} graphs of real shapes with those times, `--eager`, against the floor", 1.08, eager=True)
    yield line("↳ with one ticket in five red at first", eager=True, red=0.2)
    yield line("↳ without `--eager`", eager=False)
    yield line("↳ without `--eager`, and one in five red at first", eager=False, red=0.2)


def diamond(options: Options) -> Iterator[Line]:
    compared = _with_peers(options, graphs.DIAMOND)
    yield _at_most(1.10, "Diamond, against its bound", compared.seconds["frontier"], graphs.bound(graphs.DIAMOND))
    yield from _against_peers("Diamond", compared)


def slow_check(options: Options) -> Iterator[Line]:
    graph = graphs.independent(4, agent=2, acceptance=8)
    run, bound = partial(_fresh, Project.frontier, graph, check="sleep 8"), graphs.bound(graph)
    skipping = partial(run, "--skip-baseline")
    lanes, one_lane, whole = in_turn(options.repeats, skipping, partial(skipping, lanes=1), run)
    yield _at_most(1.10, "Four tickets and an 8 s check, no baseline, against the bound", lanes.seconds, bound)
    yield _beside("↳ with one lane", one_lane.seconds, bound)
    yield _beside("↳ with the baseline, against the bound plus one check", whole.seconds, bound + 8)


def simulated(options: Options) -> Iterator[Line]:
    def line(work: str, ratios: list[float], target: float = 0) -> Line:
        spread = f"median {median(ratios):.2f}×, p90 {quantiles(ratios, n=10)[-1]:.2f}×, worst {max(ratios):.2f}×"
        verdict = (f"mean ≤ {target:.2f}×", mean(ratios) <= target) if target else ()
        return Line(work, spread, f"{mean(ratios):.3f}×", *verdict)

    def against_bound(time: Callable[[Graph], float], sample: list[Graph]) -> list[float]:
        return [time(graph) / graphs.bound(graph) for graph in sample]

    def causes(sample: list[Graph]) -> Iterator[Line]:
        """What is left when one cause of delay is taken away."""
        yield line("↳ if nothing waited in the queue", against_bound(simulation.unqueued, sample))
        ordered = [simulation.longest_first(graph) for graph in sample]
        yield line("↳ in critical-path order", against_bound(simulation.scheduled, ordered))
        unlimited = [simulation.scheduled(graph, jobs=len(graph)) / graphs.longest_chain(graph) for graph in sample]
        yield line("↳ with a slot and a lane for every ticket, against the chain", unlimited)

    real = [graphs.real_shape(random.Random(seed)) for seed in range(GRAPHS)]
    yield line(f"{GRAPHS} graphs of real shapes, against the bound", against_bound(simulation.scheduled, real), 1.05)
    yield line("↳ one at a time", against_bound(simulation.one_at_a_time, real))
    yield line("↳ in waves", against_bound(simulation.waves, real))
    yield line("↳ with one lane", against_bound(partial(simulation.scheduled, lanes=1), real))
    even = [simulation.even_acceptance(graph) for graph in real]
    yield line("↳ with acceptance equally long for every ticket", against_bound(simulation.scheduled, even))
    yield from causes(real)
    large = [graphs.any_shape(random.Random(seed)) for seed in range(GRAPHS)]
    yield line(f"{GRAPHS} larger graphs, against the bound", against_bound(simulation.scheduled, large))
    yield line("↳ in waves", against_bound(simulation.waves, large))
    yield from causes(large)


def collisions(options: Options) -> Iterator[Line]:
    for file, what, most in ("CHANGELOG.md", "a changelog", 2), ("routes.py", "one line of code", 3):
        for count in 5, 10, 20:
            with Project() as project:
                project.write("shared", file)
                project.write(file, "")
                project.frontier(graphs.independent(count), "--no-review", jobs=count)
                if len(project.git("show", f"main:{file}").splitlines()) != count:
                    raise Failed(f"a line is missing from {file}")
                calls = Counter(record["role"] for record in project.ledger("AgentCalled"))
            measured = ", ".join(f"{calls[role]} {role}s" for role in ("worker", "resolver", "judge"))
            each = calls.total() / count
            work = f"Agent calls for {count} tickets that start together and share {what}"
            yield Line(work, measured, f"{each:.2f} a ticket", f"≤ {most}", each <= most)


def instant(options: Options) -> Iterator[Line]:
    compared = _with_peers(options, graphs.independent(40))
    each = replace(compared, seconds={name: 1000 * seconds / 40 for name, seconds in compared.seconds.items()})
    yield from _against_peers("40 instant tickets", each, dict.fromkeys(peers.UNTESTED, 0.8), "ms a ticket")


def many(options: Options) -> Iterator[Line]:
    count = 1000 // options.shrink
    runs = (partial(_fresh, Project.frontier, graphs.independent(n)) for n in (count, count // 10))
    large, small, same_size = in_turn(1, *runs, partial(_fresh, _every_tenth, graphs.independent(count)))
    work = f"`run` on {count:,} tickets, against {count // 10:,}"
    yield _at_most(12, f"{work} in a repository of the same size", large.seconds, same_size.seconds)
    yield _at_most(12, f"{work} in a repository of a tenth the size", large.seconds, small.seconds)
    yield _memory(large, small)


def plan(options: Options) -> Iterator[Line]:
    count = 5000 // options.shrink
    shapes = [*(graphs.layered(random.Random(0), n, 13) for n in (count, count // 10)), graphs.chain(count)]
    with Project() as first, Project() as second, Project() as third:
        projects = (first, second, third)
        for project, graph in zip(projects, shapes, strict=True):
            project.write_tickets(graph)
            read = json.loads(project.time(FRONTIER, "plan", "feature", "--json").out)["tickets"]
            if {t["id"]: set(t["blocked_by"]) for t in read} != {t.id: set(t.blocked_by) for t in graph}:
                raise Failed("`plan` read another graph than was written")
        large, small, chain = in_turn(
            options.repeats, *(partial(p.time, FRONTIER, "plan", "feature") for p in projects)
        )
    yield _at_most(11, f"`plan` on {count:,} tickets, against {count // 10:,}", large.seconds, small.seconds)
    yield _memory(large, small)
    measured = f"{chain.seconds:.2f} s, {chain.megabytes:.0f} MB"
    yield Line(f"↳ on a chain of {count:,}", measured, "", "finishes, < 200 MB", chain.megabytes < 200)


def big_repository(options: Options) -> Iterator[Line]:
    for figures in large_repositories.measure(options.repeats, options.shrink):
        add = figures.worktree_add
        work = f"One instant ticket and its review among {figures.name}, against `git worktree add`"
        yield _at_most(6, work, figures.one_ticket, add)
        yield _at_most(0.7, "↳ each further ticket, side by side", figures.further_independent, add)
        yield _at_most(0.7, "↳ each further ticket, one after another", figures.further_in_chain, add)


def startup(options: Options) -> Iterator[Line]:
    with Project() as project:
        commands = ((FRONTIER, "--help"), (sys.executable, "-c", "import click"))
        ours, click = in_turn(10 * options.repeats, *(partial(project.time, *argv) for argv in commands))
    work = '`frontier --help`, against `python -c "import click"`'
    yield _at_most(2, work, 1000 * ours.seconds, 1000 * click.seconds, "ms")


def crowd(options: Options) -> Iterator[Line]:
    graph = graphs.independent(200 // options.shrink)
    with Project() as project:
        timed = project.frontier(graph, "-j", "32")
        logs = [timed.err, *(path.read_text() for path in project.root.glob(".git/frontier/runs/*/logs/*.log"))]
        fsck = project.time("git", "fsck", "--no-dangling", "--no-progress")
        counts = {
            "lock errors": len(re.findall(r"\.lock\b|(?:cannot|could not|unable to) lock", "\n".join(logs), re.I)),
            "follow-ups": len(project.ledger("Work")) - len(graph),
            "setbacks": len(project.ledger("Setback")),
            "`git fsck` complaints": len((fsck.out + fsck.err).splitlines()),
            "things left behind": len(_left_behind(project)),
        }
    measured = f"all accepted in {timed.seconds:.1f} s; " + ", ".join(f"{n} {what}" for what, n in counts.items())
    yield Line(f"{len(graph)} tickets at `-j 32`", measured, "", "all 0", not any(counts.values()))


def commands(options: Options) -> Iterator[Line]:
    return (Line(*cells) for cells in large_inputs.measure(options.shrink))


def second_day_commands(options: Options) -> Iterator[Line]:
    for work, seconds in second_day.measure(options.shrink):
        yield Line(work, f"{seconds:.2f} s", "", "< 1 s", seconds < 1)


def real(options: Options) -> Iterator[Line]:
    def lines(checkout: Path, shared: Path, mode: str, flags: tuple[str, ...], settings: dict) -> Iterator[Line]:
        run = partial(real_projects.run, checkout, shared, *flags, **settings)
        with_results, without = in_turn(options.repeats, run, partial(run, results=[]))
        work = f"Six tickets in {checkout.name}: {mode}, against the same with no `results`"
        yield _at_most(1.15, work, with_results.seconds, without.seconds)

    return _in_each_real_mode(lines)


def real_commands(options: Options) -> Iterator[Line]:
    def lines(checkout: Path, shared: Path, mode: str, flags: tuple[str, ...], settings: dict) -> Iterator[Line]:
        if not flags:
            commands = real_projects.list_commands(checkout, shared, **settings)
            yield _count_commands(f"Commands for five tickets in {checkout.name}: {mode}", commands)

    return _in_each_real_mode(lines)


def _in_each_real_mode(lines: Callable[..., Iterator[Line]]) -> Iterator[Line]:
    if not real_projects.checkouts():
        yield Line("Real projects", f"none is named in `{real_projects.VARIABLE}`")
    for checkout in real_projects.checkouts():
        with real_projects.shared_directory() as shared:
            found = real_projects.find_settings(checkout, Path(shared))
            for mode, (flags, settings) in real_projects.modes(found).items():
                yield from lines(checkout, Path(shared), mode, flags, settings)


def _count_commands(work: str, commands: list[dict]) -> Line:
    """A run of the suite proves something if no other has been on its tree, or if it is the final, cold one."""
    counts = Counter(command["purpose"] for command in commands)
    checks = [(command["tree"], command["command"]) for command in commands if command["purpose"] == "check"]
    repeats = len(checks) - len(set(checks))
    measured = ", ".join(f"{count} × {purpose}" for purpose, count in counts.items())
    return Line(work, measured, f"{repeats} checks repeated", "0", repeats == 0)


ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (
        proof,
        feature,
        simulated_proof,
        diamond,
        slow_check,
        simulated,
        collisions,
        instant,
        many,
        plan,
        big_repository,
        startup,
        crowd,
        commands,
        second_day_commands,
        real,
        real_commands,
    )
}


def _every_tenth(project: Project, graph: Graph) -> Timed:
    """A run of a tenth of the tickets, among as many files as the whole run has half-way."""
    chosen = graph[::10]
    for ticket in graph:
        if ticket not in chosen:
            project.write(f"notes/{ticket.id}.md", f"# Part {ticket.id}\n")
    for ticket in graph[1::2][: (len(graph) - len(chosen)) // 2]:
        project.write(f"part-{ticket.id}.txt", f"{ticket.id}\n")
    return project.frontier(chosen)


def _left_behind(project: Project) -> list[object]:
    processes = psutil.process_iter(["cwd"])
    return [
        *project.git("worktree", "list").splitlines()[1:],
        *(ref for ref in project.git("for-each-ref", "--format=%(refname)").split() if ref != "refs/heads/main"),
        *project.git("status", "--porcelain", "--ignored").splitlines(),
        *project.directory.glob("repo.worktrees"),
        *(path for path in project.root.glob(".git/**/*.lock") if path.parent.name != "frontier"),
        *(process for process in processes if (process.info["cwd"] or "").startswith(str(project.directory))),
    ]


def _fresh(tool: Callable[..., Timed], graph: Graph, *flags: str, **settings: object) -> Timed:
    with Project() as project:
        return tool(project, graph, *flags, **settings)


def in_turn(repeats: int, *runs: Callable[[], Timed]) -> list[Timed]:
    """The run of median time of each. They take turns, so that a busy spell falls on all."""
    rounds = [[run() for run in runs] for _ in range(repeats)]
    return [sorted(times, key=lambda timed: timed.seconds)[repeats // 2] for times in zip(*rounds, strict=True)]


def _with_costs(options: Options, graph: Graph) -> Compared:
    """Every tool on a graph, where installing, testing, judging and reviewing take time."""
    costs = graphs.Costs()
    commands = {"setup": f"sleep {costs.setup}", "check": f"sleep {costs.check}"}
    inputs = {"setup_inputs": ["package.json"]}

    def timed(tool: Callable[..., Timed], *flags: str, **settings: object) -> Timed:
        with Project() as project:
            for name, seconds in asdict(costs).items():
                project.write(f"seconds/{name}", f"{seconds}\n")
            return tool(project, graph, *flags, **settings)

    runs = {
        "frontier": partial(timed, Project.frontier, "--eager", **commands, **inputs),
        **{name: partial(timed, tool) for name, tool in peers.PEERS.items() if peers.version(name)},
        "inputs": partial(timed, Project.frontier, **commands, **inputs),
        "defaults": partial(timed, Project.frontier, **commands),
    }
    return _compare(options.repeats, runs)


def _with_peers(options: Options, graph: Graph) -> Compared:
    tools = {"frontier": Project.frontier} | {name: tool for name, tool in peers.PEERS.items() if peers.version(name)}
    for tool in tools.values():
        _fresh(tool, graphs.independent(1))  # warms the disk cache
    return _compare(options.repeats, {name: partial(_fresh, tool, graph) for name, tool in tools.items()})


def _compare(repeats: int, runs: dict[str, Callable[[], Timed]]) -> Compared:
    """Time the sides in turn. A peer's run that leaves work undone is counted, and not timed."""
    times: dict[str, list[float]] = {}
    failures: Counter[str] = Counter()
    for _ in range(repeats):
        for name, run in runs.items():
            try:
                seconds = run().seconds
            except Failed:
                if name not in peers.PEERS:
                    raise
                failures[name] += 1
            else:
                times.setdefault(name, []).append(seconds)
    return Compared({name: median(seconds) for name, seconds in times.items()}, failures)


def _against_peers(
    work: str, compared: Compared, targets: dict[str, float] | None = None, unit: str = "s"
) -> Iterator[Line]:
    for name in peers.PEERS:
        yield _against_peer(work, compared, "frontier", name, (targets or {}).get(name, 1), unit)


def _against_peer(work: str, compared: Compared, side: str, peer: str, target: float = 1, unit: str = "s") -> Line:
    ours, failures = compared.seconds[side], compared.failures[peer]
    work = f"{work}, against {peer} {peers.version(peer) or '(not installed)'}"
    if failures:
        work += f", which left work undone in {failures} of its runs"
    if peer not in compared.seconds:
        return Line(work, f"{ours:.2f} {unit} / no time", "", f"< {target:g}×")
    line = _beside(work, ours, compared.seconds[peer], unit)
    return replace(line, target=f"< {target:g}×", met=ours < target * compared.seconds[peer])


def _beside(work: str, ours: float, theirs: float, unit: str = "s") -> Line:
    digits = 2 if unit == "s" else 0
    return Line(work, f"{ours:.{digits}f} / {theirs:.{digits}f} {unit}", f"{ours / theirs:.3f}×")


def _at_most(target: float, work: str, ours: float, theirs: float, unit: str = "s") -> Line:
    line = _beside(work, ours, theirs, unit)
    return Line(work, line.measured, line.ratio, f"≤ {target:g}×", ours / theirs <= target)


def _memory(large: Timed, small: Timed) -> Line:
    line = _beside("↳ peak memory", large.megabytes, small.megabytes, "MB")
    return Line(line.work, line.measured, line.ratio, "< 200 MB", large.megabytes < 200)
