"""Which paths outside the checkout a manifest names."""

import pytest

from frontier.tickets.manifests import parse_local_paths


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("package.json", '{"devDependencies": {"a": "../lib"}, "scripts": {"clean": "../out"}}'),
        ("package.json", '{"resolutions": {"a": "portal:../lib"}, "jest": {"coverageDirectory": "../out"}}'),
        ("web/package.json", '{"dependencies": {"a": "file:../../lib/"}}'),
        ("pnpm-workspace.yaml", "packages:\n  - ../lib\n"),
        ("pyproject.toml", '[tool.uv.sources]\na = { path = "../lib", editable = true }'),
        ("pyproject.toml", '[tool.poetry.group.dev.dependencies]\na = { path = "../lib" }'),
        ("pyproject.toml", '[project]\ndependencies = ["a[x] @ file:///${PROJECT_ROOT}/../lib"]'),
        ("pyproject.toml", "[dependency-groups]\ndev = [\"a @ {root:uri}/../lib ; os_name == 'posix'\"]"),
        ("requirements.txt", "six\r\n# -e ../out\r\n-e ../lib[test]  # ours\r\n"),
        ("requirements-dev.in", "--editable=file:../lib#egg=a"),
        ("requirements/dev.txt", '-e "../lib"'),
        ("environment.yml", "dependencies:\n- pip:\n  - -e ../lib"),
        ("Cargo.toml", '[patch.crates-io]\na.path = "../lib"'),
        ("go.mod", "module m\n// replace b => ../out\nreplace (\n\ta v1.0.0 => ../lib\n)"),
        ("go.work", 'go 1.22\nuse (\n\t.\n\t"../lib"\n)'),
        ("Gemfile", "gem 'a', path: '../lib'"),
        ("composer.json", '{"repositories": [{"type": "path", "url": "../lib"}]}'),
        ("App/App.csproj", '<ProjectReference Include="..\\..\\lib" />'),
    ],
)
def test_what_a_manifest_names_outside(file, text):
    assert [path for path in parse_local_paths(file, text.encode()) if path.startswith("../")] == ["../lib"]


@pytest.mark.parametrize("file", ["package.json", "Cargo.toml", "pubspec.yaml", "go.mod", "requirements.txt"])
def test_a_broken_manifest_names_nothing(file):
    assert parse_local_paths(file, b'{"\xff: [\0') == []
