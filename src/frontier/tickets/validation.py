"""Reads the commands in a ticket's Validation section."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from frontier.errors import Problem
from frontier.shell import find_hidden_space
from frontier.text import one_line
from frontier.tickets.markdown import CODE_SPAN, Block, Document, without_markers

SHELLS = ("", "sh", "bash", "shell", "zsh", "dash", "posix", "shellscript", "console", "shell session", "terminal")
OUTPUTS = ("text", "txt", "plain", "plaintext", "output", "log", "json", "yaml", "xml", "csv", "diff", "html")
_BEFORE_OUTPUT = re.compile(
    r"(?i)(^\W*((example|sample) )?(output|results?)|\b(prints?|expected( \w+)?|should (see|show)))\W*$"
)


@dataclass
class Validation:
    """The contents of a ticket's Validation section."""

    scripts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # describe the text that is not run
    problems: list[Problem] = field(default_factory=list)


def read_validation(document: Document, file: str) -> Validation:
    """Return the scripts under Validation, with notes on skipped text and problems that name `file`."""
    result = Validation()
    blocks = document.section("validation")
    output_blocks: list[Block] = []

    def add_problem(block: Block, code: str, what: str, remedy: str) -> None:
        result.problems.append(Problem(what, remedy, f"{file}:{block.line + 1}", code=code))

    for before, block in pairwise(blocks):
        if block.kind == "indented":
            add_problem(
                block,
                "validation-indented",
                "An indented block under Validation may or may not be a command.",
                "Fence it: ```sh to run it, ```text for output.",
            )
        elif block.kind == "fence":
            announced = before.kind != "fence" and _BEFORE_OUTPUT.search(before.text[-100:])
            if block.language in OUTPUTS or (announced and not block.language):
                output_blocks.append(block)
            elif block.language not in SHELLS:
                add_problem(
                    block,
                    "validation-not-shell",
                    f"Validation runs in sh, but this block is {one_line(block.language, 20)}.",
                    "Write the command that runs it in a ```sh block, or mark it ```text.",
                )
            elif re.match(r"\s*(#.*\n\s*)*[$%❯] ", block.text[:2000]):
                add_problem(
                    block,
                    "validation-transcript",
                    "This block under Validation is a transcript, with prompts.",
                    "Keep only the commands, without $ and output.",
                )
            elif block.text.strip():
                _add_script(block.text, file, block.line + 2, result)
        elif block.kind in ("text", "row"):
            _add_inline_commands(block, file, result)
    result.notes += [f"line {block.line + 1}: a block taken for output" for block in output_blocks]
    if output_blocks and not result.scripts:
        add_problem(
            output_blocks[0],
            "validation-only-output",
            "The only block under Validation looks like output, so nothing would run.",
            "Put the command in a ```sh block.",
        )
    return result


def _add_script(script: str, file: str, first_line: int, result: Validation) -> None:
    """Add a script to `result`, with a problem if the script has an invisible space."""
    result.scripts.append(script.strip("\n"))
    if space := find_hidden_space(script):
        result.problems.append(space.problem("A command under Validation", f"{file}:{first_line + space.line}"))


def _add_inline_commands(block: Block, file: str, result: Validation) -> None:
    """Add each line that is one code span by itself as a script, and note the prose that is skipped."""
    in_sentence = False
    for number, line in enumerate(block.lines, block.line + 1):
        text = without_markers(line).strip()
        span = CODE_SPAN.match(text)
        if span and span.end() == len(text) and not in_sentence:
            _add_script(span[2].strip().removeprefix("$ "), file, number, result)
            continue
        if span or "`" in text or (number == block.line + 1 and not text.endswith(":")):
            result.notes.append(f"line {number}: {one_line(text, 60)}")
        in_sentence = not text.endswith((":", ".", "："))
