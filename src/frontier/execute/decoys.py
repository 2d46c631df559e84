"""Keeps the checkout's Python modules out of reach where no fence hides them.

A command that replaces PYTHONPATH loses `sitecustomize`, so an editable install leads it back into the checkout. Python
looks for a module's compiled form under its pycache prefix first, and trusts an unchecked one (PEP 552) without reading
the source. So a check gets a prefix in which each of the checkout's modules is a decoy that refuses to be imported.
"""

import asyncio
import contextlib
import json
import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from frontier import process
from frontier.execute.checkouts import Checkouts, Content
from frontier.execute.environment import build_directory

PATIENCE = 30  # seconds for a Python to describe itself
_DECOY = (
    "raise ImportError(__file__ + ' is in the checkout, not in the worktree under test. "
    "Keep the inherited PYTHONPATH: write PYTHONPATH=dir:$PYTHONPATH, and leave out -I, -E and env -i.')"
)
# Run by the project's own Python. Only it can compile a decoy that it will load.
_DESCRIBE = """
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import glob, importlib.util, json, marshal, os, urllib.parse
places = list(sys.path)
for entry in sys.path:
    for record in glob.glob(os.path.join(glob.escape(entry), "*.dist-info", "direct_url.json")):
        with open(record) as file:
            origin = json.load(file)
        if origin.get("dir_info", {}).get("editable"):
            places.append(urllib.parse.unquote(urllib.parse.urlparse(origin["url"]).path))
decoy = importlib.util.MAGIC_NUMBER + b"\\1" + bytes(11) + marshal.dumps(compile(sys.argv[1], "frontier", "exec"))
print(json.dumps([sys.executable, sys.implementation.cache_tag, decoy.hex(), places]))
"""


@dataclass(frozen=True)
class _Python:
    """One that has a checkout installed."""

    executable: str
    tag: str  # in the names of its compiled files
    decoy: bytes
    roots: dict[Path, Path]  # each of those checkouts, by the path that leads this Python to it


class Decoys:
    def __init__(self, checkouts: Checkouts, inherited: Mapping[str, str]) -> None:
        self._checkouts = checkouts
        self._repo = checkouts.repo
        self._inherited = inherited
        self._lock = asyncio.Lock()
        self._has_looked = False
        self._pythons: dict[str, _Python] = {}  # by the path of the program

    async def are_needed(self, worktree: Path) -> bool:
        """Whether a Python has a checkout installed."""
        async with self._lock:
            if not self._has_looked:
                self._pythons = await self._find_pythons(worktree)
                self._has_looked = True
        return bool(self._pythons)

    async def plant(self, worktree: Path, env: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables that put them in a job's way."""
        if not await self.are_needed(worktree):
            return {}
        prefix = build_directory(worktree) / "pycache"
        for python in self._pythons.values():
            for spelling, root in python.roots.items():
                modules = [spelling / module for module in await self._modules(root)]
                await asyncio.to_thread(_write_decoys, prefix, python, modules)
        # A file in place of their directory: nothing of the worktree's is cached, so nothing can be stale.
        blocker = _under(prefix, worktree)
        blocker.parent.mkdir(parents=True, exist_ok=True)
        blocker.touch()
        wrappers = build_directory(worktree) / "python"
        for program, python in self._pythons.items():
            if shutil.which(Path(program).name, path=env.get("PATH")) == program:
                _write_wrapper(wrappers / Path(program).name, python, prefix)
        return {
            "PYTHONPYCACHEPREFIX": str(prefix),
            "FRONTIER_PYCACHEPREFIX": env.get("PYTHONPYCACHEPREFIX", ""),  # for `sitecustomize` to put back
            "PATH": f"{wrappers}{os.pathsep}{env.get('PATH', os.defpath)}",
        }

    async def _modules(self, root: Path) -> list[str]:
        if not root.is_dir():
            return []
        return await self._repo.names("ls-files", "-z", "--recurse-submodules", "*.py", cwd=root)

    async def _find_pythons(self, worktree: Path) -> dict[str, _Python]:
        if not await self._modules(self._repo.root):
            return {}
        found = [shutil.which(name, path=self._inherited.get("PATH")) for name in ("python", "python3")]
        found += [shutil.which(environment / "bin/python") for environment in self._checkouts.python_environments]
        programs = list({program for program in found if program})
        pythons = await asyncio.gather(*(self._describe(program, worktree) for program in programs))
        return {program: python for program, python in zip(programs, pythons, strict=True) if python}

    async def _describe(self, program: str, worktree: Path) -> _Python | None:
        env = {name: value for name, value in self._inherited.items() if name != "PYTHONPATH"}
        argv = [program, "-B", "-c", _DESCRIBE, _DECOY]
        try:
            _, out = await process.capture(
                process.ChildSpec(argv, worktree, env, PATIENCE, next(self._repo.marks.for_jobs))
            )
            executable, tag, decoy, places = json.loads(out.splitlines()[-1])
        except (OSError, ValueError, IndexError):  # Python 2, or one that does not start
            return None
        roots: dict[Path, Path] = {}
        for place in map(Path, places):
            spot = self._checkouts.locate(str(place))
            if spot and spot.content is not Content.APART:
                roots |= {path: spot.root for path in (spot.root, place, *place.parents) if path.resolve() == spot.root}
        return _Python(executable, tag, bytes.fromhex(decoy), roots) if roots else None


def _under(prefix: Path, path: Path) -> Path:
    return prefix / path.relative_to("/")


def _write_decoys(prefix: Path, python: _Python, modules: list[Path]) -> None:
    prefix.mkdir(parents=True, exist_ok=True)
    original = prefix / f"decoy.{python.tag}"
    original.write_bytes(python.decoy)
    for directory in {module.parent for module in modules}:
        _under(prefix, directory).mkdir(parents=True, exist_ok=True)
    for module in modules:
        with contextlib.suppress(FileExistsError):
            os.symlink(original, _under(prefix, module).with_suffix(f".{python.tag}.pyc"))


def _write_wrapper(path: Path, python: _Python, prefix: Path) -> None:
    """`python -I` and `env -i` drop the variable, but not the option."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join([python.executable, "-X", f"pycache_prefix={prefix}"])} "$@"\n')
    path.chmod(0o755)
