"""Hiding the secrets of the environment and of private files. That is done where text enters, before it is cut."""

import codecs
import json
import re
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from frontier.jobs.secrets import detection
from frontier.jobs.secrets.detection import Secret
from frontier.jobs.secrets.shapes import is_ordinary
from frontier.process import child_environment
from frontier.text import printable

HIDDEN = "[secret]"


class Secrets:
    """The secrets that are known so far. None is forgotten, since a key that has been replaced may still work."""

    def __init__(
        self,
        files: Iterable[Path],
        not_secret: tuple[str, ...] = (),
        hide_others: Callable[[str], str] = str,
        checkout: Path = Path(),
    ) -> None:
        """Start with the secrets of the environment and of these files.

        `hide_others` hides what only a cluster's machines know. `checkout` is any directory of the user's checkout.
        """
        self.not_secret = not_secret
        self.spellings: dict[Secret, set[str]] = {}  # each line that no commit may hold, and how it may be written
        self._hide_others = hide_others
        self._added: set[tuple[Secret, bool]] = set()
        self._texts: set[str] = set()
        self._respaced: set[re.Pattern[str]] = set()
        self._checkout = checkout
        self._is_committed: dict[str, bool] = {}  # git's answers, by value
        self.add(self._drop_public_defaults(detection.find_in_environment(not_secret)) | self.find_in(files))

    @property
    def knows_any(self) -> bool:
        return bool(self._texts)

    def find_in(self, files: Iterable[Path]) -> set[Secret]:
        """Return the secrets in these settings files. This adds none of them, so it may run in a thread."""
        return self._drop_public_defaults(detection.find_in_files(files, self.not_secret))

    def add(self, found: Iterable[Secret], only_hidden: bool = False) -> None:
        """Hide these secrets from now on and, unless they are `only_hidden`, keep them out of commits."""
        for secret in found:
            if (secret, only_hidden) in self._added:
                continue
            self._added.add((secret, only_hidden))
            lines = {Secret(secret.name, line): _spellings(line) for line in detection.revealing_lines(secret.value)}
            self._texts.update(_spellings(secret.value), *lines.values())
            # Joining lines must not make a secret of what was spaced differently.
            if len(words := secret.value.split()) > 1:
                self._respaced.add(re.compile(r"\s+".join(map(re.escape, words))))
            if not only_hidden:
                self.spellings |= lines

    def hide(self, text: str) -> str:
        """Return the text with each known secret replaced by [secret]."""
        text = self._hide_others(text)
        if not self._texts:
            return text
        text = self._replace(text)
        visible = printable(text)  # colours may split a secret, and views take them out
        if visible != text and self._find_spans(visible):
            return self._replace(visible)
        return text

    def hide_in_json(self, data: Any) -> Any:
        """Return decoded JSON with the secrets hidden in all its keys and values."""
        if isinstance(data, str):
            return self.hide(data)
        if isinstance(data, list):
            return [self.hide_in_json(item) for item in data]
        if isinstance(data, dict):
            return {self.hide(key): self.hide_in_json(item) for key, item in data.items()}
        return HIDDEN if str(data) in self._texts else data

    def safe_length(self, text: str) -> int:
        """Return how much of the text can be hidden and passed on now, whatever is printed next."""
        end = len(text)
        for secret in self._texts:
            start = text.find(secret[0], max(len(text) - len(secret) + 1, 0), end)
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1, end)
            if start >= 0:
                end = start
        if end < len(text):
            for start, stop in reversed(self._find_spans(text)):
                if start < end < stop:
                    end = start
        return end

    def _drop_public_defaults(self, secrets: set[Secret]) -> set[Secret]:
        """Leave out each password that looks ordinary and that a tracked file holds, as .env.example often does."""
        ordinary = {secret.value for secret in secrets if is_ordinary(secret.value)}
        for value in ordinary.difference(self._is_committed):
            self._is_committed[value] = _is_committed(value, self._checkout)
        return {secret for secret in secrets if not self._is_committed.get(secret.value)}

    def _find_spans(self, text: str) -> list[tuple[int, int]]:
        """Return the start and end of each secret in the text, in order."""
        spans = [match.span() for pattern in self._respaced for match in pattern.finditer(text)]
        for secret in self._texts:
            start = text.find(secret)
            while start >= 0:
                spans.append((start, start + len(secret)))
                start = text.find(secret, start + len(secret))
        return sorted(spans)

    def _replace(self, text: str) -> str:
        """Replace the secrets in the text. Secrets that overlap go as one, so that no part of either is left."""
        pieces = []
        done = 0
        for start, stop in self._find_spans(text):
            if start >= done:
                pieces += [text[done:start], HIDDEN]
            done = max(done, stop)
        return "".join([*pieces, text[done:]])


class StreamRedactor:
    """Hides secrets in output that comes a piece at a time. It holds back only what may be the start of one."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._held = ""

    def feed(self, data: bytes, is_last: bool = False) -> bytes:
        """Take the next piece of output, and return what is safe to pass on."""
        text = self._held + self._decoder.decode(data, is_last)
        end = len(text) if is_last else self._secrets.safe_length(text)
        self._held = text[end:]
        return self._secrets.hide(text[:end]).encode(errors="surrogateescape")


def _is_committed(value: str, checkout: Path) -> bool:
    """Return whether a file of the checkout's HEAD holds the value. It goes by stdin, since `ps` shows arguments."""
    argv = ["git", "grep", "--quiet", "--fixed-strings", "-f", "-", "HEAD", "--", ":/"]
    pattern = value.encode(errors="replace")
    try:
        search = subprocess.run(argv, cwd=checkout, env=child_environment(), input=pattern, capture_output=True)
    except OSError:
        return False
    return search.returncode == 0


def _spellings(value: str) -> set[str]:
    """Return a value as it is written plainly, in a URL, in JSON, and in JSON within JSON."""
    escaped = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
    escaped |= {text.replace("/", "\\/") for text in escaped}
    twice = {json.dumps(text, ensure_ascii=False)[1:-1] for text in escaped}
    return {value, quote(value, safe="", errors="replace"), *escaped, *twice}
