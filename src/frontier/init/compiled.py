"""Detects build tools that fetch their own dependencies, and so need no setup."""

import shlex
import tomllib

from frontier.init.tree import Toolchain, TrackedTree, is_on_path


def detect_cargo(tree: TrackedTree) -> Toolchain | None:
    manifest = tree.read_table("Cargo.toml", tomllib.loads)
    if not manifest:
        return None
    check = "cargo test --workspace" if "workspace" in manifest else "cargo test"
    return Toolchain("Cargo.toml", (check,), program="cargo", caches=("target/",))


def detect_go(tree: TrackedTree) -> Toolchain | None:
    return Toolchain("go.mod", ("go test ./...",), program="go") if "go.mod" in tree.paths else None


def detect_dotnet(tree: TrackedTree) -> Toolchain | None:
    top = sorted(path for path in tree.paths if "/" not in path)
    for endings in ((".sln", ".slnx"), (".csproj", ".fsproj", ".vbproj")):
        if names := [name for name in top if name.endswith(endings)]:
            each = tuple(f"dotnet test {shlex.quote(f'./{name}')}" for name in names)
            return Toolchain(names[0], ("dotnet test",) if len(names) == 1 else each, program="dotnet")
    return None


def detect_jvm(tree: TrackedTree) -> Toolchain | None:
    """Detect Maven or Gradle. Where a project has both they build the same code, so one that can run is enough."""
    toolchains = []
    if "pom.xml" in tree.paths:
        wrapper = _wrapper_command(tree, "mvnw", ".mvn/wrapper/maven-wrapper.properties")
        toolchains.append(Toolchain("pom.xml", (f"{wrapper or 'mvn'} -B test",), program="" if wrapper else "mvn"))
    if source := tree.first_tracked("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"):
        wrapper = _wrapper_command(tree, "gradlew", "gradle/wrapper/gradle-wrapper.jar")
        # A daemon would serve other worktrees from inside this job's fence, and is ended with the job.
        toolchains.append(
            Toolchain(source, (f"{wrapper or 'gradle'} --no-daemon test",), program="" if wrapper else "gradle")
        )
    runnable = [toolchain for toolchain in toolchains if not toolchain.program or is_on_path(toolchain.program)]
    return next(iter(runnable or toolchains), None)


def _wrapper_command(tree: TrackedTree, script: str, required_file: str) -> str:
    """Return the command that starts a wrapper script in a worktree, or "" if it would not start there."""
    first_line = tree.read_bytes(script).partition(b"\n")[0]
    if script not in tree.paths or required_file not in tree.paths or first_line.endswith(b"\r"):
        return ""
    if script in tree.executables:
        return f"./{script}"
    return f"{'bash' if b'bash' in first_line else 'sh'} ./{script}"
