"""The six-ticket graph in real projects, with their own installs and tests, and the scripted agent.

Each run has a fresh clone and an empty HOME. The installers' caches are shared, and filled before anything is timed.
"""

import importlib
import os
import re
import sys
import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bench import graphs
from bench.project import FRONTIER, Failed, Project, Timed

VARIABLE = "FRONTIER_BENCH_PROJECTS"
RELEASED = "013eaf0"
_REACHES_REGISTRIES = re.compile(
    r"SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|(https?|no)_proxy|PIP_(CERT|INDEX_URL)|UV_DEFAULT_INDEX"
    r"|npm_config_registry",
    re.IGNORECASE,
)


def checkouts() -> list[Path]:
    return [Path(path).resolve() for path in os.environ.get(VARIABLE, "").split(os.pathsep) if path]


def shared_directory() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="frontier-bench-", ignore_cleanup_errors=True)


def _released(shared: Path) -> tuple[str, ...]:
    """The command line of the release that the modes are compared with."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    support = importlib.import_module("support.released")
    try:
        support.extract(shared, os.environ)
    except support.Absent as absent:
        raise Failed(f"it {absent}") from None
    return sys.executable, "-c", support.LAUNCH + support.MAIN, str(shared / "src")


def modes(checkout: Path, shared: Path) -> dict[str, Callable[[], Timed]]:
    """With the settings that `init` finds. A project that gets no `setup_inputs` has no mode that needs them."""
    release = _released(shared)
    with Project() as project:
        _clone(project, checkout, shared)
        project.configure()
        settings = project.root / "frontier.toml"
        project.write("frontier.toml", settings.read_text().replace('check = "true"\n', ""))
        project.time(FRONTIER, "init")
        found = tomllib.loads(settings.read_text())
        project.time(FRONTIER, "doctor")  # fills the caches
        project.time(*release, "status", code=2)  # and this, the release's bytecode
    commands = {key: found[key] for key in ("setup", "check") if key in found}
    run = partial(_run, checkout, shared, **commands)
    runs = {RELEASED: partial(run, program=release), "defaults": run}
    if "setup_inputs" not in found:
        return runs | {"`--eager`": partial(run, "--eager")}
    run = partial(run, setup_inputs=found["setup_inputs"])
    return runs | {"`setup_inputs`": run, "`--eager` and `setup_inputs`": partial(run, "--eager")}


def _run(checkout: Path, shared: Path, *flags: str, **settings: object) -> Timed:
    with Project() as project:
        _clone(project, checkout, shared)
        for name, seconds in asdict(graphs.Costs()).items():
            project.write(f"seconds/{name}", f"{seconds}\n")
        return project.frontier(graphs.FOUR_LEVELS, *flags, **settings)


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
