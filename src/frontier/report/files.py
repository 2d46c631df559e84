"""Writing a run's reports to files."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from frontier.report.view import RunView


def render_report(kind: str, run: "RunView") -> str:
    """Return the "junit", "markdown" or "html" report. Only that report's libraries are imported."""
    if kind == "junit":
        from frontier.report.export.junit import render_junit

        return render_junit(run)
    if kind == "markdown":
        from frontier.report.export.summary import render_summary

        return render_summary(run)
    from frontier.report.html.page import render_page

    return render_page(run)


def write_reports(run: "RunView", files: Mapping[str, Path | None], append: bool = False) -> list[str]:
    """Write the reports, which are given by kind. Return a message for each that could not be written."""
    errors = []
    for kind, path in files.items():
        if path is None:
            continue
        try:
            text = render_report(kind, run)
            if append:
                text = "\n" + text  # an earlier step's last line may be unfinished
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a" if append else "w", encoding="utf-8") as file:
                file.write(text)
        except Exception as error:  # no failure here may hide the hand-back
            why = error if isinstance(error, OSError) else repr(error)
            remedy = f"Mend that, then run `frontier report{run.report_flag} --{kind} FILE`."
            errors.append(f"{path}: The report was not written ({why}). {remedy}")
    return errors
