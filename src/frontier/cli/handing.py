"""Printing a view and writing report files, for the commands that run and for those that only look."""

import contextlib
import importlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frontier.text import inert, one_line

if TYPE_CHECKING:
    from frontier.ledger.history import History

run_option = click.option("--run", metavar="ID", help="An earlier run's number.  [default: the last]")


def open_run(run: str | None) -> "History":
    from frontier.git.repo import Repo
    from frontier.report import saved

    return saved.load(saved.find(Repo.find(Path.cwd()).store, run))


def colour() -> bool:
    return (
        bool(sys.stdout) and sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def show(text: str, end: str = "\n") -> None:
    """Print a result, even where the locale cannot spell it."""
    if sys.stdout:
        click.echo((text + end).encode(sys.stdout.encoding, "replace"), nl=False)


def render(kind: str, history: "History") -> str:
    """`kind` is "junit", "markdown" or "html". Only that one's libraries are imported."""
    name = {"markdown": "summary", "html": "page"}.get(kind, kind)
    return str(getattr(importlib.import_module(f"frontier.report.{name}"), name)(history))


def write_reports(history: "History", files: Mapping[str, Path | None], append: bool = False) -> list[str]:
    """Write each that can be written, and say why the others could not."""
    complaints = []
    for kind, path in files.items():
        try:
            if path:
                text = "\n" * append + render(kind, history)  # an earlier step's last line may be unfinished
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("a" if append else "w", encoding="utf-8") as file:
                    file.write(text)
        except Exception as error:  # whatever it was, it must not hide the hand-back
            why = error if isinstance(error, OSError) else repr(error)
            remedy = f"Mend that, then run `frontier report --{kind} FILE`."
            complaints.append(f"{path}: The report was not written ({why}). {remedy}")
    return complaints


def hand_back(history: "History", as_json: bool, junit: Path | None, html: Path | None) -> bool:
    """The end of an invocation. Returns whether the result and the reports that were asked for all arrived."""
    from frontier.report.progress import Stderr

    complaints = write_reports(history, {"junit": junit, "html": html})
    whole = not complaints
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        complaints += write_reports(history, {"markdown": Path(step_summary)}, append=True)
    lines = []
    if history.ended and history.ended.outcome != "refused":  # a refusal is printed where it is caught
        try:
            show(result_text(history, as_json, gap=True))
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
            if not isinstance(error, BrokenPipeError):
                complaints.append(f"The result was not printed ({error}). `frontier report` prints it.")
                whole = False
        if os.environ.get("GITHUB_ACTIONS"):
            from frontier.report.annotations import annotations

            lines = annotations(history)
    with contextlib.suppress(OSError):  # the terminal may be gone
        Stderr().write("".join(f"{line}\n" for line in (*map(complaint, complaints), *lines)))
    return whole


def result_text(history: "History", as_json: bool, gap: bool = False) -> str:
    """`gap` sets it off from the progress above it, on a terminal."""
    from frontier.report import handback, result

    if as_json:
        return result.as_json(result.result(history))
    return "\n" * (gap and os.isatty(1)) + handback.handback(history, colour())


def complaint(text: str) -> str:
    return inert(f"frontier: {one_line(text, 2000)}")
