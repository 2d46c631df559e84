"""Recognises by name the files that decide how a project is installed, built and tested."""

import fnmatch
import posixpath
import re

# Each lock file, and the manifests that it locks.
LOCKS = {
    "package-lock.json": ("package.json",),
    "npm-shrinkwrap.json": ("package.json",),
    "pnpm-lock.yaml": ("package.json", "pnpm-workspace.yaml"),
    "yarn.lock": ("package.json",),
    "bun.lock": ("package.json",),
    "bun.lockb": ("package.json",),
    "deno.lock": ("deno.json", "deno.jsonc", "package.json"),
    "uv.lock": ("pyproject.toml",),
    "poetry.lock": ("pyproject.toml",),
    "pdm.lock": ("pyproject.toml",),
    "pylock.toml": ("pyproject.toml",),
    "pixi.lock": ("pixi.toml", "pyproject.toml"),
    "Pipfile.lock": ("Pipfile",),
    "Cargo.lock": ("Cargo.toml",),
    "go.sum": ("go.mod",),
    "go.work.sum": ("go.work", "go.mod"),
    "Gemfile.lock": ("Gemfile", "*.gemspec"),
    "composer.lock": ("composer.json",),
    "mix.lock": ("mix.exs",),
    "pubspec.lock": ("pubspec.yaml",),
    "Package.resolved": ("Package.swift",),
    "Podfile.lock": ("Podfile",),
    "packages.lock.json": ("*.csproj", "*.fsproj", "*.vbproj"),
    "gradle.lockfile": ("build.gradle", "build.gradle.kts"),
    "flake.lock": ("flake.nix",),
    "stack.yaml.lock": ("stack.yaml",),
    "MODULE.bazel.lock": ("MODULE.bazel",),
}
MANIFESTS = (
    *dict.fromkeys(manifest for manifests in LOCKS.values() for manifest in manifests),
    *("setup.py", "setup.cfg", "pom.xml", "*.cabal", "dune-project", "build.sbt", "deps.edn", "project.clj"),
    *("rebar.config", "conanfile.*", "vcpkg.json", "Directory.Packages.props", "libs.versions.toml"),
)
# Files that name what to install, and decide nothing else.
REQUIREMENTS = (
    *("*requirements*.txt", "*requirements*.in", "constraints*.txt", "environment*.y*ml", "*.lock", ".gitmodules"),
    *(".python-version", ".nvmrc", ".node-version", ".ruby-version", ".tool-versions", "rust-toolchain*", "*.patch"),
)
BUILD_FILES = (
    *("Makefile", "makefile", "GNUmakefile", "Makefile.*", "*.mk", "[jJ]ustfile", ".justfile", "Taskfile*.y*ml"),
    *(
        "CMakeLists.txt",
        "*.cmake",
        "CMakePresets.json",
        "meson.build",
        "meson_options.txt",
        "configure",
        "configure.ac",
    ),
    *("BUILD", "*.bazel", "*.bzl", "WORKSPACE", ".bazelrc", "SConstruct", "Rakefile", "build.rs", "build.zig*", "dune"),
    *("*.gradle", "*.gradle.kts", "gradle.properties", "gradlew", "mvnw", "*.sln", "*.props", "*.targets", "*.gyp"),
    *("tox.ini", "noxfile.py", "hatch.toml", "uv.toml", "MANIFEST.in", "mise.toml", "*Dockerfile*", "*compose.y*ml"),
    *("tsconfig*.json", "jsconfig.json", "*.config.*", ".babelrc*", ".swcrc", "turbo.json", "nx.json", "lerna.json"),
    *(".npmrc", ".yarnrc*", ".pnpmfile.*", "bunfig.toml", "gulpfile.*", "Gruntfile.*"),
)
# Files that choose the tests and the rules, or are loaded before every test.
CHECK_SETTINGS = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "sitecustomize.py", "usercustomize.py", "*.pth"),
    *(".coveragerc", "mypy.ini", ".mypy.ini", "pyrightconfig.json", "ruff.toml", ".ruff.toml", ".flake8", "*pylintrc"),
    *(".eslint*", ".prettier*", "biome.json*", ".mocharc*", ".nycrc*", "*.conf.[jt]s", "*.setup.[jt]s", "setupTests.*"),
    *(".rspec", "*_helper.rb", ".rubocop.yml", "phpunit.xml*", "phpstan.neon*", ".golangci.*", "*clippy.toml"),
    *("nextest.toml", ".markdownlint*", ".pre-commit-config.yaml", ".gitlab-ci.yml"),
)
_BUILD_DIRECTORIES = re.compile(r"(^|/)(requirements|\.cargo|\.mvn|gradle/wrapper)/")
# The extension is restricted so that code such as history.py does not match.
_CHANGELOG = re.compile(
    r"(?:(?:CHANGELOG|CHANGES|NEWS|HISTORY)[\w-]*(?:\.(?:\d+|x|[a-z]{2}(?:[-_]\w+)?(?=\.)))*"
    r"|(?i:changelog|changes|news|history))"
    r"(?i:\.(?:md|mdx|markdown|rst|txt|text|adoc|asciidoc|org|rdoc|textile|pod))?"
)
_TEST = re.compile(r"(^|[/._-])(tests?|specs?|e2e|fixtures|snapshots|testdata)([/._-]|$)|[a-z](Tests?|Spec)[./]")
_RUNNABLE_TEST = re.compile(r"(\w[\w.@+-]*/)*(test_\w+\.py|\w[\w.@+-]*(_test|_spec|\.test|\.spec)\.\w+)")


def compile_globs(*patterns: str) -> re.Pattern[str]:
    """Compile one regular expression that matches any of the file name patterns."""
    return re.compile("|".join(map(fnmatch.translate, patterns)))


_AFFECTS_BUILD = compile_globs(*LOCKS, *MANIFESTS, *REQUIREMENTS, *BUILD_FILES)
_AFFECTS_CHECK = compile_globs(*MANIFESTS, *BUILD_FILES, *CHECK_SETTINGS)


def is_lock_file(path: str) -> bool:
    return posixpath.basename(path) in LOCKS


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.fullmatch(posixpath.basename(path)))


def affects_build(path: str) -> bool:
    """Return whether a change to the file may invalidate what was installed or built earlier."""
    return bool(_AFFECTS_BUILD.match(posixpath.basename(path)) or _BUILD_DIRECTORIES.search(path))


def affects_check(path: str) -> bool:
    """Return whether the file can decide what the check runs, or what counts as a pass."""
    is_ci = path.startswith(".github/workflows/") or "/.cargo/" in f"/{path}"
    return is_ci or bool(_AFFECTS_CHECK.match(posixpath.basename(path)))


def is_test_file(path: str) -> bool:
    """Return whether the path looks like a test, a fixture or a snapshot."""
    return bool(_TEST.search(path))


def is_part_of_tests(path: str) -> bool:
    """Return whether a cross-check takes a file for part of the tests, and not of the code."""
    return is_test_file(path) and not path.startswith(".")


def is_runnable_test(path: str) -> bool:
    """Return whether a file is named as one that holds tests, and its path can stand unquoted in a command."""
    return bool(_RUNNABLE_TEST.fullmatch(path))
