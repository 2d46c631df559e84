"""Points editable installs of the user's checkout at the worktree in which a job runs.

After `pip install -e .`, tests in any other directory import the checkout's code, and pass whatever the worktree holds.
Jobs get this directory on PYTHONPATH, so the project's own Python, which may be an old one, runs this as it starts.
"""

import os
import sys
from importlib.machinery import PathFinder

_CHECKOUTS = os.environ.get("FRONTIER_CHECKOUTS", "").split(os.pathsep)
_WORKTREE = os.environ.get("FRONTIER_WORKTREE", "")
_HERE = os.path.dirname(os.path.abspath(__file__))


def _to_worktree(path: str) -> str:
    """Return the worktree's counterpart of a path to the checkout's code. Any other path is returned as it is."""
    real = os.path.realpath(path) + os.sep
    installed = {"site-packages", "dist-packages"} & set(real.split(os.sep))
    for root in (checkout + os.sep for checkout in _CHECKOUTS if checkout):
        # The user's virtual environment, or Python itself, may be inside the checkout.
        prefixes = (os.path.realpath(prefix) + os.sep for prefix in (sys.prefix, sys.base_prefix))
        if real.startswith(root) and not installed and not any(real.startswith(p) and root in p for p in prefixes):
            return os.path.normpath(os.path.join(_WORKTREE, real[len(root) :]))
    return path


def _read_pth_entries(directory: str) -> "list[str]":
    """Return the checkout's directories in a directory's .pth files. `site` omits them if the fence hides them."""
    if os.path.basename(directory) not in ("site-packages", "dist-packages") or not os.path.isdir(directory):
        return []
    lines = []
    for name in sorted(os.listdir(directory)):
        if name.endswith(".pth") and not name.startswith("."):
            try:
                with open(os.path.join(directory, name), "rb") as file:
                    lines += os.fsdecode(file.read()).splitlines()
            except OSError:
                continue
    paths = [line.rstrip() for line in lines if line.strip() and not line.startswith(("#", "import ", "import\t"))]
    return [path for path in (os.path.join(directory, path) for path in paths) if _to_worktree(path) != path]


def _redirect_setuptools_tables(hook: object) -> None:
    """Point the tables of setuptools' import hook at the worktree. They cover namespaces and renamed packages."""
    packages, namespaces = getattr(hook, "MAPPING", {}), getattr(hook, "NAMESPACES", {})
    packages.update({name: _to_worktree(path) for name, path in packages.items()})
    namespaces.update({name: [_to_worktree(path) for path in paths] for name, paths in namespaces.items()})


def _redirect_finder(finder: object) -> None:
    """Make an import hook find modules in the worktree. Some build backends install a hook in place of a path."""
    original = getattr(finder, "find_spec")  # noqa: B009

    def find_spec(name: str, *args: object, **kwargs: object) -> object:
        spec = original(name, *args, **kwargs)
        if spec is None or not spec.origin or _to_worktree(spec.origin) == spec.origin:
            return spec
        directory = os.path.dirname(_to_worktree(spec.origin))
        return PathFinder.find_spec(
            name, [os.path.dirname(directory) if spec.submodule_search_locations else directory]
        )

    setattr(finder, "find_spec", find_spec)  # noqa: B010


_entries = [path for entry in sys.path if entry != _HERE for path in (entry, *_read_pth_entries(entry))]
sys.path[:] = dict.fromkeys(map(_to_worktree, _entries))
for _finder in sys.meta_path:
    if "editable" in getattr(_finder, "__module__", ""):
        _redirect_setuptools_tables(sys.modules.get(_finder.__module__))
        _redirect_finder(_finder)

# Run the sitecustomize that this one hides, if there is one.
_this = sys.modules.pop(__name__)
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules[__name__] = _this
