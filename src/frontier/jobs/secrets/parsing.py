"""The named values in a file of settings. Parsers are imported only when there is a file for them."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_MAX_SIZE = 100_000  # bytes; a larger file is data, and is not read
_CODE = {".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".go", ".exs", ".lua", ".java", ".rs", ".c", ".cs"}
# Also in a comment, since a key that was commented out may still work.
_LINE = r"""^[ \t#;-]*(?:\w+[ \t]+)?["']?([\w.:/@$-]{1,200}?)["']?[ \t]*%s[ \t]*(\S.*)"""
_WITH_EQUALS = re.compile(_LINE % "=", re.MULTILINE)
_WITH_COLON = re.compile(_LINE % ":(?!//)", re.MULTILINE)
_QUOTED = re.compile(r"""(["'`])(.*?)(?<!\\)\1""")
_NETRC = re.compile(r"\b(password)\s+(\S+)")


@dataclass(frozen=True)
class NamedValue:
    """One setting of a file."""

    name: str
    value: str
    parents: str = ""  # the names of the tables that hold it


def version_of(file: Path) -> tuple[int, ...]:
    """Return a value that changes when the file is written, and that a copy of the file shares."""
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns


def is_dotenv(file: Path) -> bool:
    """Return whether a file is named like .env, .env.local, shop.env, .envrc or .dev.vars."""
    return bool({"env", "envrc", "vars"} & set(file.name.lower().split("."))) and file.suffix not in _CODE


def read_text(file: Path) -> str:
    """Return a file's text, or "" if it is binary, large, unreadable or something like a pipe."""
    try:
        if not file.is_file() or file.stat().st_size > _MAX_SIZE:
            return ""
        text = _decode(file.read_bytes())
    except OSError:
        return ""
    return "" if "\0" in text else text


def _decode(data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").replace("\r\n", "\n")


def parse_values(file: Path, text: str) -> list[NamedValue]:
    """Return every named value in a file's text, as found by a parser for its format and line by line."""
    parsed = _parse_by_format(file, text)
    found = [*parsed, *_match_lines(_WITH_EQUALS, file, text)]
    if not parsed:
        found += _match_lines(_WITH_COLON, file, text)
    if file.name.endswith("netrc"):
        found += [NamedValue(name, value) for name, value in _NETRC.findall(text)]
    if len(text.split()) == 1 and "=" not in text.strip().rstrip("="):  # a bare value, as in config/master.key
        found.append(NamedValue(file.name, text.strip(), file.parent.name))
    return found


def parse_json_values(text: str) -> list[NamedValue]:
    """Return the named values of a JSON object or list, or [] for any other text."""
    if not text.lstrip().startswith(("{", "[")):
        return []
    try:
        return list(_walk_values(json.loads(text, strict=False), "", "", set()))
    except (ValueError, RecursionError):
        return []


def _parse_by_format(file: Path, text: str) -> list[NamedValue]:
    """Return the values that the parser for the file's format finds, or [] if no parser can read the file."""
    if found := parse_json_values(text):
        return found
    kinds = set(file.name.lower().split("."))  # as in .env.local, or secrets.yml.dev
    try:
        if kinds & {"yml", "yaml"}:
            return _parse_yaml_values(text)
        if "toml" in kinds:
            import tomllib

            return list(_walk_values(tomllib.loads(text), "", "", set()))
    except (ValueError, RecursionError):
        return []
    if is_dotenv(file) or (kinds & {"secrets", "sh"} and file.suffix not in _CODE):
        from dotenv.parser import parse_stream  # `dotenv_values` would keep only the last value of each name

        return [NamedValue(line.key, line.value) for line in parse_stream(io.StringIO(text)) if line.key and line.value]
    return []


def _parse_yaml_values(text: str) -> list[NamedValue]:
    import yaml

    try:
        documents = list(yaml.load_all(text, yaml.BaseLoader))  # this loader makes only strings, whatever their tags
    except yaml.YAMLError:
        return []
    return list(_walk_values(documents, "", "", set()))


def _walk_values(data: object, name: str, parents: str, seen: set[int]) -> Iterator[NamedValue]:
    """Yield each string or number in decoded data, with its key and the names of the tables above it."""
    if isinstance(data, str | int):
        yield NamedValue(name, str(data), parents)
        return
    if id(data) in seen:  # a YAML alias
        return
    seen.add(id(data))
    if isinstance(data, list):
        for item in data:
            yield from _walk_values(item, name, parents, seen)
    elif isinstance(data, dict):
        for key, item in data.items():
            own_name = data.get("name", key) if key == "value" else key  # as Kubernetes lists variables
            yield from _walk_values(item, str(own_name), f"{parents} {name}", seen)


def _match_lines(pattern: re.Pattern[str], file: Path, text: str) -> Iterator[NamedValue]:
    """Yield the values that a pattern finds, for INI, .npmrc, source code and whatever a parser gave up on."""
    for name, rest in pattern.findall(text):
        if quoted := _QUOTED.match(rest):
            yield NamedValue(name, quoted[2])
        elif file.suffix not in _CODE and not rest.startswith(("'", '"')):  # in code, a bare value is an expression
            yield NamedValue(name, re.split(r"\s[#;]", rest)[0])
            yield NamedValue(name, rest.split()[0] if rest.strip() else "")
