"""The six-ticket graph in real projects, with their own installs and tests, and the scripted agent.

Each run has a fresh clone and an empty HOME. The installers' caches are shared, and filled before anything is timed.
"""

import itertools
import os
import re
import tempfile
import tomllib
from dataclasses import asdict, replace
from pathlib import Path

from bench import graphs
from bench.project import FRONTIER, Project, Timed

VARIABLE = "FRONTIER_BENCH_PROJECTS"
_TEST_FILE = re.compile(r"tests?/(.*/)?(test_\w+\.py|[\w.]+\.js)")
_NEW_TESTS = {
    ".py": '\n\ndef test_part_{id}():\n    open("part-{id}.txt").close()\n',
    ".js": '\nit("part {id}", function () {{ require("fs").statSync("part-{id}.txt") }})\n',
}
_REACHES_REGISTRIES = re.compile(
    r"SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|(https?|no)_proxy|PIP_(CERT|INDEX_URL)|UV_DEFAULT_INDEX"
    r"|npm_config_registry",
    re.IGNORECASE,
)


def checkouts() -> list[Path]:
    return [Path(path).resolve() for path in os.environ.get(VARIABLE, "").split(os.pathsep) if path]


def shared_directory() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="frontier-bench-", ignore_cleanup_errors=True)


def find_settings(checkout: Path, shared: Path) -> dict[str, object]:
    """The `setup`, `check`, `results` and `setup_inputs` that `init` finds, where it finds them."""
    with Project() as project:
        _clone(project, checkout, shared)
        project.configure()
        settings = project.root / "frontier.toml"
        project.write("frontier.toml", settings.read_text().replace('check = "true"\n', ""))
        project.time(FRONTIER, "init")
        found = tomllib.loads(settings.read_text())
        project.time(FRONTIER, "doctor")  # fills the caches
    return {key: found[key] for key in ("setup", "check", "results", "setup_inputs") if key in found}


def modes(found: dict[str, object]) -> dict[str, tuple[tuple[str, ...], dict[str, object]]]:
    """The flags and settings of each mode. A project that gets no `setup_inputs` has no mode that needs them."""
    if "setup_inputs" not in found:
        return {"defaults": ((), found), "`--eager`": (("--eager",), found)}
    defaults = {key: value for key, value in found.items() if key != "setup_inputs"}
    return {
        "defaults": ((), defaults),
        "`setup_inputs`": ((), found),
        "`--eager` and `setup_inputs`": (("--eager",), found),
    }


def run(checkout: Path, shared: Path, *flags: str, **settings: object) -> Timed:
    with Project() as project:
        _clone(project, checkout, shared)
        for name, seconds in asdict(graphs.Costs()).items():
            project.write(f"seconds/{name}", f"{seconds}\n")
        _plan_new_tests(project)
        return project.frontier(graphs.FOUR_LEVELS, *flags, **settings)


def list_commands(checkout: Path, shared: Path, **settings: object) -> list[dict]:
    """The ledger's record of each command that is run for five instant tickets, each of which adds a test."""
    with Project() as project:
        _clone(project, checkout, shared)
        _plan_new_tests(project)
        project.frontier([replace(ticket, agent=0) for ticket in graphs.DIAMOND], **settings)
        final = {order["order"] for order in project.ledger("Prove")}
        return [
            command | {"purpose": f"final {command['purpose']}"} if command["order"] in final else command
            for command in project.ledger("CommandStarted")
        ]


def _plan_new_tests(project: Project) -> None:
    """Have each worker add a test to one of the project's own files, so that both cross-checks run."""
    files = [path for path in project.git("ls-files").splitlines() if _TEST_FILE.fullmatch(path)]
    for ticket, path in zip(graphs.FOUR_LEVELS, itertools.cycle(files), strict=False):
        project.write(f"new-tests/{ticket.id}", path + "\n" + _NEW_TESTS[Path(path).suffix].format(id=ticket.id))


def _clone(project: Project, checkout: Path, shared: Path) -> None:
    project.git("fetch", "-q", "--update-shallow", "--tags", str(checkout), "HEAD")
    project.git("reset", "-q", "--hard", "FETCH_HEAD")
    project.online = True
    project.env |= {name: value for name, value in os.environ.items() if _REACHES_REGISTRIES.fullmatch(name)}
    project.env |= {
        "PATH": f"{project.directory / 'bin'}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(shared / "cache"),
        "XDG_DATA_HOME": str(shared / "data"),  # pnpm's store
        "npm_config_cache": str(shared / "npm"),
    }
