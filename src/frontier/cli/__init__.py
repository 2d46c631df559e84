"""The command line, and the one place where errors become messages and exit codes."""

import gc
import importlib
import sys
from typing import Any

import click

from frontier.errors import GitError, Halt, Refusal, halt_message
from frontier.text import escape_ci_commands

DONE, FAILED, REFUSED, WAITING = 0, 1, 2, 3

# Most commands have a module of their name. Each imports the rest of frontier only when called, to keep --help quick.
COMMANDS = (
    *("init", "doctor", "draft", "plan", "run", "status", "logs", "report", "pr", "revise"),
    *("tell", "stop", "retry", "undo", "clean", "review", "relay", "import"),
)
_MODULE_OF_COMMAND = {"tell": "steering", "stop": "steering", "retry": "steering"}


class CommandGroup(click.Group):
    """A click group that imports each command only when needed, and turns expected errors into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = getattr(
            importlib.import_module(f"frontier.cli.{_MODULE_OF_COMMAND.get(name, name)}"), name
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            for problem in refusal.problems:
                _print_error(str(problem))
            sys.exit(REFUSED)
        except BrokenPipeError:
            raise  # click ends quietly
        except (Halt, OSError, GitError) as error:
            _print_error(halt_message(error))
            sys.exit(WAITING)
        except (KeyboardInterrupt, click.Abort):
            sys.exit(130)


def _print_error(message: str) -> None:
    click.echo("frontier: " + escape_ci_commands(message).replace("\n", "\n  | "), err=True)


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="git-frontier", prog_name="frontier")
def main() -> None:
    """Have coding agents build Markdown tickets in parallel, and land only what passes on the merged tree.

    \b
    Examples:
      frontier init                 find the agent and the check
      frontier plan features/cart   what would run, and in what order
      frontier run features/cart    build it; the same command resumes

    \b
    Exit codes:
      0 done   1 something failed   2 refused   3 waiting for a person
    """
    gc.set_threshold(50_000)  # importing, and reading thousands of tickets, makes many objects and no garbage
