"""What a value looks like, whatever its name: ordinary, or random."""

import ipaddress
import os
import re
from pathlib import Path

_SHORTEST = 8  # characters
_LONGEST_WORD = 15
_LONGEST_NUMBER = 8  # digits, as in a date

_NUMBERS = re.compile(r"[\d\s.,:/_+-]+")
_PLACEHOLDER = re.compile(r"\$?\{\w+\}|\$[A-Z_]+|\$\(.*\)|\$?\{\{.*\}\}|<.*>|\[secret\]|(.)\1*")
_PEM_FRAME = re.compile(r"-----(BEGIN|END)\b[A-Z ]*(-----)?|Proc-Type: .*")
_HOST = re.compile(r"([\w.+-]+@)?([a-z0-9-]+\.)+[a-z]{2,12}(:\d+)?|localhost:\d+")
_URL = re.compile(r"(?i:[a-z][a-z0-9+:]{0,30})://(?:(?P<user>[^/\s]*)@)?[^/?#\s]*(?P<rest>\S*)")
_READABLE_PATH = re.compile(r"(~|\.\.?)?(/[a-z_.-]+\d{0,2}){2,}/?|[\w./~-]+\.(pem|key|crt|json|p12|jks|ya?ml|txt)")
_ONLY_LETTERS = re.compile(r"[^\W\d_]+([ .,:/_-]+[^\W\d_]+)*")
_PIECE = re.compile(r"[^\W_]+")
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])|\d+")
_STRING = re.compile(r"[\w+/-][\w+/.-]*[\w+/-]", re.ASCII)
_STRING_IN_URL = re.compile(r"[\w+%-][\w+%.-]*[\w+%-]", re.ASCII)
_LONG_RUN = re.compile(r"[^.]{16,}")  # a dotted name is judged by its parts


def is_ordinary(value: str) -> bool:
    """Return whether a value is short, a number, an address, a placeholder or plain words."""
    if len(value) < _SHORTEST or any(shape.fullmatch(value) for shape in (_NUMBERS, _PLACEHOLDER, _PEM_FRAME)):
        return True
    return _is_address(value) or _is_plain_words(value)


def could_be_password(value: str) -> bool:
    """Return whether a value that is declared to be a password is long enough to protect, and is no placeholder.

    Its shape decides nothing, since a random password can look like words. Values of just the shortest length are left
    to `is_ordinary`, because defaults such as "postgres" and "changeme" also occur in honest code.
    """
    return len(value) > _SHORTEST and not _PLACEHOLDER.fullmatch(value)


def is_path(value: str, directory: Path) -> bool:
    """Return whether a value names a file. A slash proves nothing: one base64 key in 64 starts with one."""
    if _READABLE_PATH.fullmatch(value):
        return True
    if "\0" in value or "\n" in value:
        return False
    path = directory / os.path.expanduser(value)
    if os.path.lexists(path):
        return True
    return path.parent not in (directory, Path("/"), Path("//")) and os.path.isdir(path.parent)


def find_random_strings(value: str) -> list[str]:
    """Return the long random-looking strings in a value. A URL is read part by part, all but its host."""
    strings = _STRING.findall(_URL.sub(" ", value))
    for url in _URL.finditer(value):
        strings += _STRING_IN_URL.findall(f"{url['user'] or ''} {url['rest']}")
    return [string for string in strings if _looks_random(string) and not _is_address(string)]


def _is_address(value: str) -> bool:
    if _HOST.fullmatch(value) or _URL.fullmatch(value):
        return True
    try:
        ipaddress.ip_interface(value)
    except ValueError:
        return False
    return True


def _is_plain_words(value: str) -> bool:
    if not _ONLY_LETTERS.fullmatch(value) or max(map(len, _WORD_OR_NUMBER.findall(value))) > _LONGEST_WORD:
        return False
    return all(map(_is_readable, _PIECE.findall(value)))


def _looks_random(string: str) -> bool:
    return not all(_is_readable(piece) for run in _LONG_RUN.findall(string) for piece in _PIECE.findall(run))


def _is_readable(piece: str) -> bool:
    """Return whether a run of letters and digits is a number, or is a few words and at most one short number."""
    if len(piece) < _SHORTEST or piece.isdigit():
        return True
    parts = _WORD_OR_NUMBER.findall(piece)
    numbers = [part for part in parts if part.isdigit()]
    return len(piece) >= 4 * len(parts) and len(numbers) <= 1 and len("".join(numbers)) <= _LONGEST_NUMBER
