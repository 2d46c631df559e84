"""Talking with the CI service's runner: its variables, its log, and a step's outputs."""

import os

import click

from frontier.errors import Problem, Refusal
from frontier.report.terminal.stderr import format_error


def require_variable(name: str) -> str:
    """Return an environment variable's value, and refuse if the variable is empty."""
    if not (value := os.environ.get(name, "").strip()):
        raise Refusal(
            Problem("This variable is empty.", "Set it as docs/ci.md describes.", name, code="ci-empty-variable")
        )
    return value


def warn(text: str) -> None:
    click.echo(format_error(text), err=True)


def set_output(name: str, value: str) -> None:
    """Give later steps of a GitHub job this value. Elsewhere, do nothing."""
    if path := os.environ.get("GITHUB_OUTPUT"):
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"{name}={value}\n")
