"""Loading a run for a command, and printing its result."""

import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frontier.errors import GitError, Halt, Refusal
from frontier.report.files import write_reports
from frontier.report.terminal.stderr import Stderr, format_error

if TYPE_CHECKING:
    from frontier.git.repo import Repo
    from frontier.ledger.history import History
    from frontier.report.view import RunView


def load_view(repo: "Repo", directory: Path, run: str | None) -> "RunView":
    """Return the view of a run alone if `--run` gave its number, and otherwise that of its whole feature."""
    from frontier.report import loading, stored_runs

    if stored_runs.is_number(run):
        return loading.load_run_view(repo, directory)
    return loading.load_feature_view(repo, directory)


def use_colour() -> bool:
    if not sys.stdout or not sys.stdout.isatty():
        return False
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_text(text: str, end: str = "\n") -> None:
    """Print a result, even where the locale cannot spell it."""
    if sys.stdout:
        click.echo((text + end).encode(sys.stdout.encoding, "replace"), nl=False)


def deliver_result(repo: "Repo", history: "History", as_json: bool, junit: Path | None, html: Path | None) -> bool:
    """Print the result of an invocation and write its reports. Return whether all that was asked for arrived."""
    from frontier.report.run.builder import build_run_view

    if not history.starts:  # not even the first record could be written, and the user will see that error
        return False
    step_summary = os.environ.get("GITHUB_STEP_SUMMARY")
    alone = build_run_view(history)
    run = _widen_to_feature(repo, history, alone) if html or step_summary or not as_json else alone
    errors = write_reports(alone, {"junit": junit}) + write_reports(run, {"html": html})
    delivered = not errors
    if step_summary:
        errors += write_reports(run, {"markdown": Path(step_summary)}, append=True)
    lines = []
    if run.ended and run.outcome != "refused":  # a refusal is printed where it is caught
        try:
            print_text(render_result(alone if as_json else run, as_json, gap=True))
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
            if not isinstance(error, BrokenPipeError):
                errors.append(f"The result was not printed ({error}). `frontier report{run.report_flag}` prints it.")
                delivered = False
        if os.environ.get("GITHUB_ACTIONS"):
            from frontier.report.export.annotations import render_annotations

            lines = render_annotations(alone)
    with contextlib.suppress(OSError):  # the terminal may be gone
        Stderr().write("".join(f"{line}\n" for line in (*map(format_error, errors), *lines)))
    return delivered


def _widen_to_feature(repo: "Repo", history: "History", alone: "RunView") -> "RunView":
    """Return the view of the run's whole feature. If git cannot be asked, the run's own result must still arrive."""
    from frontier.report.loading import widen_to_feature

    if alone.kind != "run":
        return alone
    try:
        return widen_to_feature(repo, history, alone)
    except (Refusal, Halt, GitError, OSError):
        return alone


def render_result(run: "RunView", as_json: bool, gap: bool = False) -> str:
    """Return the hand-back or the JSON result. On a terminal, `gap` sets the hand-back off from the progress above."""
    from frontier.report.export import result
    from frontier.report.terminal.handback import render_handback

    if as_json:
        return result.dump_json(result.result_json(run))
    text = render_handback(run, use_colour())
    return "\n" + text if gap and os.isatty(1) else text
