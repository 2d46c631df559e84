"""Which values are secrets. Taking an ordinary value for one would garble reports and refuse honest commits."""

import functools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from frontier.jobs.secrets import parsing
from frontier.jobs.secrets.parsing import NamedValue
from frontier.jobs.secrets.shapes import could_be_password, find_random_strings, is_ordinary, is_path

# Names are matched as CAPITALS WITH SPACES.
_SECRET_WORD = (
    r"(KEY|TOKEN|SECRET|PASSPHRASE|CREDENTIAL|AUTH|AUTHORIZATION|COOKIE|DSN|WEBHOOK|\b(PASS|PAT|PRIVATE|SALT)| PWD)S?"
)
_NAMES_A_SECRET = re.compile(rf"PASSW|{_SECRET_WORD}$")
# Unlike a KEY or a TOKEN, such a name has no innocent meaning.
_NAMES_A_PASSWORD = re.compile(r"(PASSWORD|PASSWD|PASSPHRASE|\bPASS| PWD|SECRET|SECRET KEY)$")
_MENTIONS_A_SECRET = re.compile(rf"PASSW|{_SECRET_WORD}(?![A-Z])")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_URL_USER = re.compile(r"://([^/\s:@]+)(?::[^/\s@]*)?@")
_URL_PARAMETER = re.compile(r"[?&;](?i:\w{0,30}(?:token|key|secret|password))=([^&;\s\"']+)")
_AFTER_A_SCHEME = re.compile(r"(?i:Bearer|Basic|Token) +(\S+)")
_PRIVATE_PEM = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?-----END [A-Z ]+-----", re.DOTALL)
_PUBLIC_PEM = re.compile(r"-----BEGIN (CERTIFICATE|[A-Z ]*PUBLIC KEY)-----.*?-----END \1-----", re.DOTALL)


@dataclass(frozen=True)
class Secret:
    name: str  # of its variable, or of its file if it has no variable
    value: str


def find_in_environment(not_secret: Collection[str]) -> set[Secret]:
    variables = (NamedValue(name, value) for name, value in os.environ.items() if name not in not_secret)
    return {Secret(named.name, value) for named in variables for value in _find_in_value(named, Path(), False)}


def find_in_files(files: Iterable[Path], not_secret: tuple[str, ...]) -> set[Secret]:
    """Return the secrets in these settings files. A file is parsed again only when it has changed."""
    return {secret for file in files for secret in _find_in_file(file, parsing.version_of(file), not_secret)}


@functools.lru_cache(maxsize=20_000)
def _find_in_file(file: Path, _version: tuple[int, ...], not_secret: tuple[str, ...]) -> frozenset[Secret]:
    """Return the secrets in one file. `_version` is only a part of the cache's key."""
    text = parsing.read_text(file)
    is_dotenv = parsing.is_dotenv(file)
    values = parsing.parse_values(file, text)
    found = {Secret(named.name, value) for named in values for value in _find_in_value(named, file.parent, is_dotenv)}
    # A parser may have changed the indentation of a key.
    with_a_name = {"".join(secret.value.split()) for secret in found}
    found |= {Secret(file.name, value) for value in _find_by_shape(text) if "".join(value.split()) not in with_a_name}
    return frozenset(secret for secret in found if secret.name not in not_secret)


def revealing_lines(secret: str) -> list[str]:
    """Return the lines that would give a secret away alone. A .env file often has `\\n` for each line break."""
    lines = (line.strip() for line in re.split(r"[\r\n]|\\[rn]", secret))
    found = [line for line in lines if not is_ordinary(line)]
    # YAML's folded scalars put a space between the lines.
    found += [word for line in found if " " in line for word in line.split() if find_random_strings(word)]
    if "\n" not in secret and secret not in found:
        found.append(secret)
    return found


def _find_in_value(named: NamedValue, directory: Path, is_dotenv: bool) -> Iterator[str]:
    """Yield the secrets in one setting. A relative path in it is taken to start at `directory`."""
    yield from _find_by_shape(named.value)
    if inner := parsing.parse_json_values(named.value):  # as a service account, most of whose values are ordinary
        for leaf in inner:
            nested = NamedValue(leaf.name or named.name, leaf.value, f"{named.name} {leaf.parents}")
            yield from _find_in_value(nested, directory, is_dotenv)
        return
    name = _normalize_name(named.name)
    if not is_dotenv and not _MENTIONS_A_SECRET.search(f"{_normalize_name(named.parents)} {name}"):
        return
    value = _PRIVATE_PEM.sub("", _PUBLIC_PEM.sub("", named.value)).strip()
    if is_path(value, directory):
        return
    if token := _AFTER_A_SCHEME.fullmatch(value):
        value = token[1]
    if _NAMES_A_PASSWORD.search(name) and could_be_password(value):
        yield value
    if _NAMES_A_SECRET.search(name) and not is_ordinary(value):
        yield value
    yield from _with_url_decoded(find_random_strings(value))


def _find_by_shape(text: str) -> Iterator[str]:
    """Yield what is a secret under any name, in any place: private keys, and the credentials in URLs."""
    yield from _PRIVATE_PEM.findall(text)
    for password in _URL_PASSWORD.findall(text):
        if could_be_password(unquote(password)):
            yield from (password, unquote(password))
    yield from _with_url_decoded([*_URL_PASSWORD.findall(text), *_URL_PARAMETER.findall(text)])
    yield from _with_url_decoded(filter(find_random_strings, _URL_USER.findall(text)))


def _with_url_decoded(values: Iterable[str]) -> Iterator[str]:
    """Yield each value and its URL-decoded form, leaving out any that is ordinary."""
    return (form for value in values for form in (value, unquote(value)) if not is_ordinary(form))


def _normalize_name(name: str) -> str:
    """Return a name in capitals with spaces between its words, so that `apiKey` gives "API KEY"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).upper()
