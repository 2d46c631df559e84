"""Which programs, given which arguments, wait for files to change and so never end."""

import re
from dataclasses import dataclass

from frontier.setup.tree import Tree

_ALWAYS = {
    *("nodemon", "onchange", "chokidar", "npm-watch", "tsc-watch", "watchify", "node-dev", "ts-node-dev"),
    *("watch", "watchexec", "watchmedo", "watchfiles", "entr", "fswatch", "inotifywait", "reflex", "bacon"),
    *("ptw", "pytest-watch", "pytest-watcher", "cargo-watch"),
}
_WITH_ARGUMENT = {
    **dict.fromkeys(("tsc", "vue-tsc", "tsgo", "mocha", "_mocha", "ts-mocha", "ava", "tap"), ("-w",)),
    **dict.fromkeys(("babel", "swc", "rollup", "sass", "postcss"), ("-w",)),
    **dict.fromkeys(("gradle", "gradlew"), ("-t", "--continuous")),
    "webpack": ("-w", "watch", "serve"),
    "pytest": ("-f", "--looponfail"),
    "playwright": ("--ui",),
    "cypress": ("open",),
    "ember": ("-s", "--serve", "--server"),
    "vitest": ("-w",),
}
_WITH_WATCH_COMMAND = {"cargo", "dotnet", "tsx", "ginkgo", "gulp", "grunt", "parcel", "microbundle", "tsdx"}
_AROUND_JEST = {"react-scripts", "react-scripts-ts", "craco", "react-app-rewired", "rescripts"}
KNOWN = {*_ALWAYS, *_WITH_ARGUMENT, *_WITH_WATCH_COMMAND, *_AROUND_JEST, "jest", "ng", "karma", "testem"}
_SWITCHES = {"--watch": "--watch", "--watchAll": "--watchAll", "--watch-all": "--watchAll", "--watch-path": "--watch"}


@dataclass(frozen=True)
class Watcher:
    command: str
    ends_in_ci: bool = False  # with CI=true
    off_switch: str = ""  # an argument that makes it end


def watcher(tree: Tree, program: str, arguments: list[str]) -> Watcher | None:
    command = " ".join([program, *arguments])
    switches = {name: on for flag, name in _SWITCHES.items() if (on := _switch(arguments, flag)) is not None}
    asked = [name for name, on in switches.items() if on]
    subcommand = next((word for word in arguments if not word.startswith("-")), "")
    if program == "vitest":
        if _switch(arguments, "--run") or _switch(arguments, "--watch") is False:
            return None
        if asked or "-w" in arguments or subcommand in ("watch", "dev"):
            return Watcher(command, off_switch="--run")
        return None if "run" in arguments or subcommand == "list" else Watcher(command, ends_in_ci=True)
    if program == "jest" and asked:
        return Watcher(command, off_switch=" ".join(f"{name}=false" for name in asked))
    if program in _AROUND_JEST and subcommand == "test" and not asked:
        return None if switches.get("--watchAll") is False else Watcher(command, ends_in_ci=True)
    if program == "ng" and subcommand in ("test", "t") and not switches:
        configured = re.search(r'"watch"\s*:\s*false', tree.text("angular.json"))
        return None if configured else Watcher(command, off_switch="--watch=false")
    if program == "karma" and subcommand == "start":
        return None if _karma_runs_once(tree, arguments) else Watcher(command, off_switch="--single-run")
    watches = (
        asked
        or program in _ALWAYS
        or set(arguments) & set(_WITH_ARGUMENT.get(program, ()))
        or (program in _WITH_WATCH_COMMAND and subcommand == "watch")
        or (program == "testem" and subcommand != "ci")
    )
    return Watcher(command) if watches else None


def _switch(arguments: list[str], flag: str) -> bool | None:
    """The last word on a flag; None if there is none."""
    state = None
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, _, value = word.partition("=")
        if name == flag:
            state = (value or following) != "false"
        elif name == f"--no-{flag[2:]}":
            state = False
    return state


def _karma_runs_once(tree: Tree, arguments: list[str]) -> bool:
    for flag in ("--single-run", "--singleRun"):
        if (given := _switch(arguments, flag)) is not None:
            return given
    named = (word.removeprefix("./") for word in arguments)
    settings = tree.first(*named, "karma.conf.js", "karma.conf.cjs", "karma.conf.ts")
    return bool(re.search(r"(?m)^[^/\n]*\bsingleRun['\"]?\s*:\s*true", tree.text(settings)))
