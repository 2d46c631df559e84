"""Keeps the values of secret variables out of the ledger, the reports and commits, when a job prints them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)|PRIVATE|DSN|COOKIE", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export[ \t]+)?([\w.:/-]+)[ \t]*=[ \t]*["']?([^"'\s]+)""", re.MULTILINE)
# Hiding a password such as "postgres" would garble every report and path that has the word.
_WORD = re.compile(r".{0,7}|[A-Za-z]{0,15}|/.*")
_LARGEST_FILE = 100_000


class Secrets:
    def __init__(self, copies: Iterable[Path]) -> None:
        small = (file for file in copies if file.stat().st_size < _LARGEST_FILE)
        self.copied = _values(pair for file in small for pair in _ASSIGNMENT.findall(file.read_text(errors="replace")))
        inherited = _values(pair for pair in os.environ.items() if not pair[0].startswith("GIT_CONFIG_KEY_"))
        self._all = sorted(self.copied | inherited, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self._all:
            text = text.replace(value, "[secret]")
        return text


def _values(variables: Iterable[tuple[str, str]]) -> set[str]:
    found = set()
    for name, value in variables:
        is_address = value.startswith(("http://", "https://")) and "@" not in value
        found.update(_URL_PASSWORD.findall(value))
        if _SECRET_NAME.search(name) and not is_address:
            found.add(value)
    return {value for value in found if not _WORD.fullmatch(value)}
