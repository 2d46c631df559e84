"""Printing a view and writing report files, for the commands that run and for those that only look."""

import contextlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frontier.text import inert, one_line

if TYPE_CHECKING:
    from frontier.ledger.history import History
    from frontier.report.view import RunView

run_option = click.option("--run", metavar="ID", help="An earlier run's number.  [default: the last]")


def open_run(run: str | None) -> "History":
    from frontier.git.repo import Repo
    from frontier.report import stored_runs

    return stored_runs.load(stored_runs.find(Repo.here().store, run))


def view_run(run: str | None) -> "RunView":
    """As git has it now: work that has left the branch since is not shown as done."""
    import asyncio

    from frontier.git.repo import Repo
    from frontier.presence import recheck_landed
    from frontier.report import stored_runs
    from frontier.report.builder import run_view

    repo = Repo.here()
    history = stored_runs.load(stored_runs.find(repo.store, run))
    asyncio.run(recheck_landed.correct(repo, history))
    return run_view(history)


def colour() -> bool:
    if not sys.stdout or not sys.stdout.isatty():
        return False
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def show(text: str, end: str = "\n") -> None:
    """Print a result, even where the locale cannot spell it."""
    if sys.stdout:
        click.echo((text + end).encode(sys.stdout.encoding, "replace"), nl=False)


def render(kind: str, run: "RunView") -> str:
    """`kind` is "junit", "markdown" or "html". Only that one's libraries are imported."""
    if kind == "junit":
        from frontier.report.export.junit import junit

        return junit(run)
    if kind == "markdown":
        from frontier.report.export.summary import summary

        return summary(run)
    from frontier.report.html.page import page

    return page(run)


def write_reports(run: "RunView", files: Mapping[str, Path | None], append: bool = False) -> list[str]:
    """Write each that can be written, and say why the others could not."""
    complaints = []
    for kind, path in files.items():
        if path is None:
            continue
        try:
            text = render(kind, run)
            if append:
                text = "\n" + text  # an earlier step's last line may be unfinished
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
    from frontier.report.builder import run_view
    from frontier.report.terminal.stderr import Stderr

    if not history.starts:  # not even its first record could be written, and that error is on its way to the user
        return False
    run = run_view(history)
    complaints = write_reports(run, {"junit": junit, "html": html})
    delivered = not complaints
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        complaints += write_reports(run, {"markdown": Path(step_summary)}, append=True)
    lines = []
    if run.ended and run.outcome != "refused":  # a refusal is printed where it is caught
        try:
            show(result_text(run, as_json, gap=True))
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
            if not isinstance(error, BrokenPipeError):
                complaints.append(f"The result was not printed ({error}). `frontier report` prints it.")
                delivered = False
        if os.environ.get("GITHUB_ACTIONS"):
            from frontier.report.export.annotations import annotations

            lines = annotations(run)
    with contextlib.suppress(OSError):  # the terminal may be gone
        Stderr().write("".join(f"{line}\n" for line in (*map(complaint, complaints), *lines)))
    return delivered


def result_text(run: "RunView", as_json: bool, gap: bool = False) -> str:
    """`gap` sets it off from the progress above it, on a terminal."""
    from frontier.report.export import result
    from frontier.report.terminal.handback import handback

    if as_json:
        return result.as_json(result.result(run))
    text = handback(run, colour())
    return "\n" + text if gap and os.isatty(1) else text


def complaint(text: str) -> str:
    return inert(f"frontier: {one_line(text, 2000)}")
