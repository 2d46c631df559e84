"""Build tools that fetch their own dependencies, and so need no setup."""

import shlex
import tomllib

from frontier.init.tree import Toolchain, Tree, on_path


def cargo(tree: Tree) -> Toolchain | None:
    manifest = tree.table("Cargo.toml", tomllib.loads)
    if not manifest:
        return None
    check = "cargo test --workspace" if "workspace" in manifest else "cargo test"
    return Toolchain("Cargo.toml", check, program="cargo", caches=("target/",))


def go(tree: Tree) -> Toolchain | None:
    return Toolchain("go.mod", "go test ./...", program="go") if "go.mod" in tree.paths else None


def dotnet(tree: Tree) -> Toolchain | None:
    top = sorted(path for path in tree.paths if "/" not in path)
    for endings in ((".sln", ".slnx"), (".csproj", ".fsproj", ".vbproj")):
        if names := [name for name in top if name.endswith(endings)]:
            each = (f"dotnet test {shlex.quote(f'./{name}')}" for name in names)
            return Toolchain(names[0], "dotnet test" if len(names) == 1 else " && ".join(each), program="dotnet")
    return None


def jvm(tree: Tree) -> Toolchain | None:
    """Where there are both, Maven and Gradle build the same code, so one that can run is enough."""
    found = []
    if "pom.xml" in tree.paths:
        wrapper = _wrapper(tree, "mvnw", ".mvn/wrapper/maven-wrapper.properties")
        found.append(Toolchain("pom.xml", f"{wrapper or 'mvn'} -B test", program="" if wrapper else "mvn"))
    if source := tree.first("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"):
        wrapper = _wrapper(tree, "gradlew", "gradle/wrapper/gradle-wrapper.jar")
        # A daemon would serve other worktrees from inside this job's fence, and is ended with the job.
        found.append(Toolchain(source, f"{wrapper or 'gradle'} --no-daemon test", program="" if wrapper else "gradle"))
    runnable = [toolchain for toolchain in found if not toolchain.program or on_path(toolchain.program)]
    return next(iter(runnable or found), None)


def _wrapper(tree: Tree, script: str, needs: str) -> str:
    """How to start it in a worktree; empty if it would not start there."""
    first_line = tree.data(script).partition(b"\n")[0]
    if script not in tree.paths or needs not in tree.paths or first_line.endswith(b"\r"):
        return ""
    if script in tree.executables:
        return f"./{script}"
    return f"{'bash' if b'bash' in first_line else 'sh'} ./{script}"
