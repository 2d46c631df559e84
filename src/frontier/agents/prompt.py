"""Prompts: the templates in `prompts/`, and what a repository adds to them."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from frontier.config import PROMPTS, ROLES
from frontier.errors import Problem, Refusal
from frontier.text import code_block, one_line

if TYPE_CHECKING:
    import jinja2

_TEMPLATES = Path(__file__).with_name("prompts")


class Prompts:
    def __init__(self, root: Path) -> None:
        """Read the repository's additions now, so that nothing in the run can change them."""
        self._additions = {}
        for path in (root / PROMPTS).glob("*.md"):
            where = f"{PROMPTS}/{path.name}"
            if path.stem not in ROLES and path.stem != "README":
                raise Refusal(
                    Problem(
                        "No role has this name.", f"Use one of: {', '.join(ROLES)}.", where, code="unknown-prompt-role"
                    )
                )
            try:
                self._additions[path.stem] = path.read_text(encoding="utf-8-sig").strip()
            except UnicodeDecodeError:
                raise Refusal(
                    Problem("The file is not UTF-8.", "Save it as UTF-8.", where, code="prompt-not-utf8")
                ) from None

    def render(self, name: str, /, **values: object) -> str:
        return render(name, addition=self._additions.get(name, ""), **values)

    def preload(self, *names: str) -> None:
        """Compile these prompts now, so that no agent waits for that later."""
        for name in (*names, *(path.stem for path in _TEMPLATES.glob("_*.md"))):
            _jinja_environment().get_template(f"{name}.md")


def render(name: str, /, **values: object) -> str:
    return _jinja_environment().get_template(f"{name}.md").render(**values).strip() + "\n"


@cache
def _jinja_environment() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.filters |= {"quoted": _quoted, "line": _line}
    return templates


def _line(text: str, width: int = 2000) -> str:
    return one_line(text, width)


def _quoted(text: str) -> str:
    return code_block(text.removeprefix("\ufeff").rstrip())
