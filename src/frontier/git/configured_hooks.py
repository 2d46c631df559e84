"""The hooks that git's config sets, with `hook.<name>.command` and `hook.<name>.event`."""

from dataclasses import dataclass

QUERY = ("config", "-z", "--get-regexp", r"^hook\..+\.(command|event|enabled)$")


@dataclass(frozen=True)
class ConfiguredHook:
    name: str
    command: str


def parse(output: str) -> tuple[ConfiguredHook, ...]:
    """Return the hooks that are turned on, from git's output for `QUERY`."""
    commands: dict[str, str] = {}
    events: dict[str, set[str]] = {}
    is_off: dict[str, bool] = {}
    for row in output.split("\0")[:-1]:
        key, _, value = row.partition("\n")
        name, _, setting = key.removeprefix("hook.").rpartition(".")
        if setting == "command":
            commands[name] = value
        elif setting == "enabled":
            is_off[name] = value.lower() in ("false", "no", "off", "0")
        elif value:
            events.setdefault(name, set()).add(value)
        else:  # an empty event starts the list again
            events.pop(name, None)
    active = (name for name in events if not is_off.get(name))
    return tuple(ConfiguredHook(name, commands.get(name, "")) for name in active)
