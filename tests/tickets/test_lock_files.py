"""A lock file is inside a footprint when a manifest that it locks is."""

import pytest

from frontier.tickets.footprint import resolve_boundary
from frontier.tickets.lock_files import LockFiles

TREE = {
    "package.json": '{"workspaces": ["web/*", "!web/old"]}',
    "yarn.lock": "",
    "web/shop/package.json": "{}",
    "web/shop/src/a.js": "",
    "web/shop/fixture/package.json": "{}",
    "web/old/package.json": "{}",
    "web/old/yarn.lock": "",
    "demo/package.json": "{}",
    "site/pnpm-workspace.yaml": "packages: ['apps/**']",
    "site/pnpm-lock.yaml": "",
    "site/apps/a/b/package.json": "{}",
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nexclude = ["crates/fuzz"]',
    "Cargo.lock": "",
    "crates/cli/Cargo.toml": '[dependencies]\nmacros = { path = "../../macros" }',
    "crates/fuzz/Cargo.toml": "",
    "macros/Cargo.toml": "",
    "pyproject.toml": '[tool.uv.workspace]\nmembers = ["py/*"]',
    "uv.lock": "",
    "py/api/pyproject.toml": "",
    "go.work": "use ./svc",
    "go.work.sum": "",
    "go.mod": "module root",
    "go.sum": "",
    "svc/go.mod": "module svc",
    "svc/go.sum": "",
    "requirements.in": "",
    "requirements.txt": "",
}
LOCKS = {name for name in TREE if "lock" in name or name.endswith((".sum", ".txt"))}


@pytest.mark.parametrize(
    ("boundary", "locks"),
    [
        (["web/shop"], {"yarn.lock"}),
        (["shop"], {"yarn.lock"}),
        (["web/shop/**"], {"yarn.lock"}),
        (["package.json"], {"yarn.lock"}),
        (["web/new"], {"yarn.lock"}),
        (["web/new/package.json"], {"yarn.lock"}),
        (["web/shop/src", "web/shop/new", "notes.txt", "docs"], set()),
        (["web/shop/fixture"], set()),
        (["web/shop", "!yarn.lock"], set()),
        (["web/shop", "!web/shop/package.json"], set()),
        (["web/old/package.json"], {"web/old/yarn.lock"}),
        (["demo"], set()),
        (["site/apps/a"], {"site/pnpm-lock.yaml"}),
        (["crates/cli"], {"Cargo.lock"}),
        (["macros"], {"Cargo.lock"}),
        (["crates/fuzz"], set()),
        (["py/api"], {"uv.lock"}),
        (["svc/go.mod"], {"svc/go.sum", "go.work.sum"}),
        (["requirements.in"], {"requirements.txt"}),
    ],
)
def test_which_locks_follow(boundary, locks):
    footprint = resolve_boundary(boundary, TREE, LockFiles(TREE, lambda name: TREE[name].encode()))
    assert set(filter(footprint.allows, LOCKS)) == locks
    assert locks <= set(footprint.entries)


def test_a_worker_is_told_of_the_root_lock_and_is_refused_another(project):
    for name in ("package.json", "yarn.lock", "web/shop/package.json", "web/old/package.json", "web/old/yarn.lock"):
        project.write(name, TREE[name])
    project.ticket("01", boundary="`web/shop`")
    project.script(worker=["put yarn.lock; put web/old/yarn.lock; commit", "git checkout main web/old; commit"])
    project.commit()
    assert project.run().code == 0
    first, second = project.calls("worker")
    assert "web/shop, yarn.lock" in first["prompt"] and "footprint: web/old/yarn.lock" in second["prompt"]
    assert (project.read("yarn.lock"), project.read("web/old/yarn.lock")) == ("01\n", "")
