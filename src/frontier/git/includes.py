"""The `include` and `includeIf` sections of a repository's config."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

QUERY = ("config", "--local", "-z", "--get-regexp", r"^include(if\..*)?\.path$")


@dataclass(frozen=True)
class Include:
    section: str  # "include" or "includeif"
    condition: str
    path: str  # absolute, or relative to the config file

    def to_config(self, config_dir: Path) -> str:
        """Return the section as config text, with its path made absolute from `config_dir`."""
        header = f"{self.section} {_quote(self.condition)}" if self.condition else self.section
        return f"[{header}]\n\tpath = {_quote(str(config_dir / self.path))}\n"


def parse(output: str) -> tuple[Include, ...]:
    """Return the includes in git's output for `QUERY`."""
    includes = []
    for row in output.split("\0")[:-1]:
        key, _, path = row.partition("\n")
        section, _, condition = key.removesuffix(".path").partition(".")
        includes.append(Include(section, condition, os.path.expanduser(path)))
    return tuple(includes)


def _quote(value: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", value)
    return f'"{escaped}"'
