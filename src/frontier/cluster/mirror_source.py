"""What a mirror is given of the user's repository besides its commits, and which repositories cannot have one."""

import asyncio
import hashlib
import os
import re
import socket
from pathlib import Path

from frontier.cluster.remote.mirror import GitSetup
from frontier.errors import Problem
from frontier.git.repo import Repo
from frontier.jobs.checkouts import Checkouts

_SETTINGS = ("core.autocrlf", "core.eol", "core.hookspath")


def project_name(repo: Repo) -> str:
    """Return the name of the repository's mirrors. Two clones never get the same name."""
    digest = hashlib.sha1(os.fsencode(f"{socket.gethostname()} {repo.common_dir}")).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', repo.main_checkout.name)[:40]}-{digest}"


async def find_problems(repo: Repo, tip: str) -> list[Problem]:
    """Return why the repository cannot be mirrored: a copy would lack files, or differ from the worktree."""
    filters, sparse = await asyncio.gather(
        repo.run_or_empty("grep", "-lE", r"^[^#].*[[:space:]]filter=", tip, "--", ":(glob)**/.gitattributes"),
        repo.run_or_empty("config", "--type=bool", "core.sparseCheckout"),
    )
    found = {
        "has submodules": bool(repo.objects.entry(tip, ".gitmodules")),
        "has files that go through a filter, such as Git LFS or git-crypt": bool(filters),
        "is a partial clone": repo.is_partial,
        "is a sparse checkout": sparse == "true",
    }
    remedy = 'Run it on this machine, with --cluster "".'
    what = "A cluster cannot mirror this repository, which {}."
    return [
        Problem(what.format(reason), remedy, str(repo.root), code="cannot-mirror")
        for reason, holds in found.items()
        if holds
    ]


async def read_git_setup(repo: Repo, branch: str, tip: str) -> GitSetup:
    """Read the settings, hooks, ignore patterns and refs that a mirror needs to behave like this repository."""
    listing, tags, identity, excludes = await asyncio.gather(
        repo.run_fields("config", "-z", "--list"),
        repo.run_text("for-each-ref", "--format=%(refname) %(objectname)", f"--merged={tip}", "refs/tags"),
        repo.run_or_empty("var", "GIT_AUTHOR_IDENT"),
        repo.run_or_empty("config", "--type=path", "core.excludesFile"),
    )
    settings = dict(row.partition("\n")[::2] for row in listing)
    config = {key: settings.get(key, "") for key in _SETTINGS}
    config["user.name"], _, rest = identity.partition(" <")
    config["user.email"] = rest.partition(">")[0]
    git_dir = repo.common_dir
    global_excludes = excludes or Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    files = {
        "info/exclude": _read_if_exists(Path(global_excludes)) + b"\n" + _read_if_exists(git_dir / "info/exclude"),
        "info/attributes": _read_if_exists(git_dir / "info/attributes"),
    }
    if shallow := _read_if_exists(git_dir / "shallow"):
        files["shallow"] = shallow
    if not config["core.hookspath"] or config["core.hookspath"].startswith(("/", "~")):  # else they are in the worktree
        config["core.hookspath"] = ""
        hooks = (repo.hooks_dir / name for name in repo.list_hook_files())
        files |= {
            f"hooks/{hook.name}": _read_if_exists(hook) for hook in hooks if hook.is_file() and os.access(hook, os.X_OK)
        }
    refs = dict(row.split(" ") for row in tags.splitlines())
    refs[f"refs/heads/{branch or 'frontier-start'}"] = tip
    return GitSetup(config, files, refs, tip, Checkouts(repo).roots, [*repo.worktrees_dirs, git_dir])


def _read_if_exists(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
