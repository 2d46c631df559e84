"""Keeps the values of secret variables out of the ledger, the reports and commits, when a job prints them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|PRIVATE|DSN|COOKIE", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export[ \t]+)?([\w.:/-]+)[ \t]*=[ \t]*["']?([^"'\s]+)""", re.MULTILINE)
_SHORTEST = 8
_LARGEST_FILE = 100_000


class Secrets:
    def __init__(self, copies: Iterable[Path]) -> None:
        variables = [item for item in os.environ.items() if not item[0].startswith(("GIT_AUTHOR_", "GIT_CONFIG_KEY_"))]
        for file in copies:
            if file.is_file() and file.stat().st_size < _LARGEST_FILE:
                variables += _ASSIGNMENT.findall(file.read_text(errors="replace"))
        values = {value for name, value in variables if _SECRET_NAME.search(name) and not value.startswith("/")}
        values |= {password for _, value in variables for password in _URL_PASSWORD.findall(value)}
        self._values = sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, "[secret]")
        return text
