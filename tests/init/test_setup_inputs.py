"""`init` writes `setup_inputs` only where `setup` just installs, and then with all that it reads."""

import asyncio
import json
import tomllib

import pytest

from frontier.git.repo import Repo
from frontier.init.proposal import propose_settings, save_settings
from frontier.workspace.patterns import match_any

PROJECT = '[project]\nname = "a"\nreadme = "README.md"\n'
DYNAMIC = PROJECT + 'dynamic = ["version"]\n'
POETRY = '[tool.poetry.dependencies]\npython = "*"\n'


def built(backend="hatchling.build", requires='"hatchling>=1"'):
    return f'[build-system]\nrequires = [{requires}]\nbuild-backend = "{backend}"\n'


def node(files=(), **package):
    package = {"scripts": {"test": "ava"}, "devDependencies": {"ava": "^6"}} | package
    return {"package.json": json.dumps(package), "package-lock.json": "{}", **dict(files)}


def workspace(files=(), **member):
    return node({"libs/a/package.json": json.dumps(member), **dict(files)}, workspaces=["./libs/*"])


def pnpm(files=(), **package):
    return node({"pnpm-lock.yaml": "", **dict(files)}, packageManager="pnpm@9", **package)


def python(pyproject, files=()):
    return {"pyproject.toml": pyproject, "tests/test_a.py": "def test_a(): pass\n", **dict(files)}


def requirements(text, files=()):
    return {"requirements.txt": text, "test_a.py": "def test_a(): pass\n", **dict(files)}


def uv_workspace(member):
    lock = 'source = { editable = "libs/b" }\n'
    return python(PROJECT + "[tool.uv.workspace]\n", {"uv.lock": lock, "libs/b/pyproject.toml": member})


ONLY_INSTALLS = {
    "npm": (node({"examples/package.json": '{"scripts": {"prepare": "x"}}'}), "package.json package-lock.json .npmrc"),
    "workspace": (workspace(dependencies={"b": "workspace:*"}), "libs/a/package.json libs/new/package.json"),
    "pnpm": (
        pnpm(pnpm={"patchedDependencies": {"a": "fixes/a.patch"}}),
        "pnpm-lock.yaml pnpm-workspace.yaml fixes/a.patch",
    ),
    "yarn": (
        node({"yarn.lock": "", ".yarnrc.yml": "yarnPath: .yarn/releases/y.cjs"}, packageManager="yarn@4.1"),
        "yarn.lock .yarnrc.yml .yarn/releases/y.cjs",
    ),
    "requirements": (
        requirements(
            "a[b]>=1 ; os_name == 'posix' \\\n  --hash=sha256:00\n-r deps/base.in  # ours\n",
            {"deps/base.in": "-c pins.txt\n-r ../requirements.txt\n", "deps/pins.txt": "a==1\n"},
        ),
        "requirements.txt deps/base.in deps/pins.txt",
    ),
    "editable": (python(PROJECT + built()), "pyproject.toml README.md"),
    "version in a file": (python(DYNAMIC + built() + '[tool.hatch.version]\npath = "a/v.py"\n'), "a/v.py"),
    "setuptools": (python(PROJECT, {"src/a/__init__.py": ""}), "pyproject.toml setup.py setup.cfg"),
    "poetry": (python(POETRY, {"poetry.lock": ""}), "poetry.lock poetry.toml"),
    "pdm": (python(PROJECT + "[tool.pdm]\ndistribution = false\n", {"pdm.lock": ""}), "pdm.lock"),
    "uv": (uv_workspace(PROJECT + built()), "uv.lock .python-version libs/b/pyproject.toml libs/b/README.md"),
    "two languages": (node() | python(PROJECT + built()), "package.json pyproject.toml"),
}
DOES_MORE = {
    **{name: node(scripts={"test": "ava", name: "x"}) for name in ("prepare", "preinstall", "install", "postinstall")},
    "a member's script": workspace(scripts={"prepare": "tsc"}),
    "a member's addon": workspace({"libs/a/binding.gyp": ""}),
    "a broken manifest": workspace({"libs/b/package.json": "{"}),
    "injected": workspace(dependenciesMeta={"b": {"injected": True}}),
    "all injected": pnpm({"pnpm-workspace.yaml": "injectWorkspacePackages: true\n"}),
    "file:": node(dependencies={"a": "file:vendor/a"}),
    "a bare path": node(dependencies={"a": "../a"}),
    "a tarball": node(overrides={"a": {"b": "vendor/b.tgz"}}),
    "pnpmfile": pnpm({".pnpmfile.cjs": ""}),
    "a patch by another name": pnpm({"pnpm-workspace.yaml": "patchedDependencies:\n  a: a.diff\n"}),
    "setup.py": python(PROJECT, {"setup.py": "", "src/a.py": ""}),
    "flat setuptools": python(PROJECT, {"a/__init__.py": ""}),
    "an extension": python(PROJECT + '[[tool.setuptools.ext-modules]]\nname = "a"\n', {"src/a.c": ""}),
    "maturin": python(PROJECT + built("maturin", '"maturin"')),
    "a plug-in": python(PROJECT + built(requires='"hatchling", "hatch-vcs"')),
    "a hook": python(PROJECT + built() + "[tool.hatch.build.hooks.custom]\n"),
    "a copy": python(PROJECT + built() + '[tool.hatch.build.targets.wheel.force-include]\n"x" = "a/x"\n'),
    "a computed version": python(DYNAMIC + built() + '[tool.hatch.version]\nsource = "code"\npath = "v.py"\n'),
    "a direct reference": python(PROJECT + 'dependencies = ["b @ {root:uri}/b"]\n' + built()),
    "poetry's build": python(POETRY + '[tool.poetry.build]\nscript = "b.py"\n'),
    "poetry's path": python(POETRY + 'b = { path = "b" }\n'),
    "pdm's hook": python(PROJECT + built() + '[tool.pdm.scripts]\npost_install = "x"\n', {"pdm.lock": ""}),
    "uv's directory": python(PROJECT, {"uv.lock": 'source = { directory = "b" }\n'}),
    "a compiled member": uv_workspace(PROJECT + built("maturin", '"maturin"')),
    **{line: requirements(line) for line in (".", "libs/b", "-e ../b", "b.whl", "-f wheels", "-r untracked.txt")},
    "one language of two": node(scripts={"prepare": "x"}) | python(PROJECT + built()),
}


@pytest.mark.parametrize(("files", "read"), ONLY_INSTALLS.values(), ids=ONLY_INSTALLS)
def test_an_install_has_all_that_it_reads_and_no_code(detect, install, files, read):
    install("uv", "")
    inputs = detect(files).setup_inputs

    assert [path for path in read.split() if not match_any(inputs, [path])] == []
    assert not match_any(inputs, ["src/a/b.py", "tests/test_a.py", "libs/a/index.js", "docs/guide.md"])


@pytest.mark.parametrize("files", DOES_MORE.values(), ids=DOES_MORE)
def test_a_setup_that_may_do_more_has_none(detect, install, files):
    install("uv", "")
    found = detect(files)

    assert found.setup and found.setup_inputs == ()


def commit_node_project(project, saved=""):
    for name, text in node({"frontier.toml": f'agent = "pi"\n{saved}'}).items():
        project.write(name, text)
    project.commit()


def test_init_writes_the_inputs_of_its_own_setup(project):
    commit_node_project(project)

    assert project.frontier("init").code == 0
    inputs = tomllib.loads(project.read("frontier.toml"))["setup_inputs"]
    assert inputs == ["package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc"]


@pytest.mark.parametrize(
    ("saved", "setup", "expected"), [('setup_inputs = ["mine"]\n', None, ["mine"]), ("", "npm ci && make", None)]
)
def test_saved_inputs_are_kept_and_the_users_own_setup_gets_none(project, saved, setup, expected):
    commit_node_project(project, saved)

    save_settings(project.root, asyncio.run(propose_settings(Repo.find(project.root), None, None, setup)))

    assert tomllib.loads(project.read("frontier.toml")).get("setup_inputs") == expected
