"""The title and the first paragraph of a feature's spec."""

import re
from pathlib import Path, PurePosixPath

from frontier.git.repo import Repo
from frontier.model.facts import Started
from frontier.report import stored_runs
from frontier.report.view import SpecView
from frontier.text import one_line
from frontier.tickets import markdown
from frontier.tickets.layout import SPECS

MAX_SPEC_BYTES = 32_000  # only its opening is wanted
# Words that say what kind of document it is, and not what it is about.
_DOCUMENT_LABEL = re.compile(r"^(?:(?:feature )?spec(?:ification)?|prd|feature|goal)\s*(?:[:：—–]\s*|$)", re.IGNORECASE)
_FIELD = re.compile(r"\*\*[^*]{1,40}(?::\*\*|\*\*:)|(?i:status|author|owner|date|created):")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_CODE_OR_EMPHASIS = re.compile(r"(`[^`]*`)|(?<![\w*])(\*\*?)(?=[^\s*])([^*]+)(?<=\S)\2(?![\w*])")


async def read_spec(repo: Repo, started: Started, tip: str) -> SpecView:
    """Return the opening of the feature's spec: from its branch's tip, or from the checkout if git ignores it."""
    if not stored_runs.is_of_feature(started):
        return SpecView()
    folder = PurePosixPath(started.subject)
    content = None
    if tip and (name := _choose_spec(repo.objects.list_directory(tip, str(folder)))):
        content = repo.objects.read_file(tip, str(folder / name))
    elif name := _choose_spec([path.name for path in Path(started.root, folder).glob("*") if path.is_file()]):
        path = Path(started.root, folder, name)
        if await repo.run_or_empty("check-ignore", "--", str(path), cwd=Path(started.root)):
            content = path.read_bytes()
    return parse_spec(content[:MAX_SPEC_BYTES].decode(errors="replace")) if content else SpecView()


def _choose_spec(names: list[str]) -> str:
    return next((name for spec in SPECS for name in sorted(names) if name.lower() == spec), "")


def parse_spec(text: str) -> SpecView:
    """Return a spec's title, and the first paragraph of prose under that."""
    document = markdown.parse(text)
    title = _DOCUMENT_LABEL.sub("", _without_markup(document.title.text)) if document.title else ""
    start = document.title.line if document.title else 0
    paragraphs = (block for block in document.blocks if block.kind == "text" and not block.depth)
    prose = (_without_markup(each.text) for each in paragraphs if each.line >= start and not _FIELD.match(each.text))
    return SpecView(title, next(filter(None, prose), ""))


def _without_markup(text: str) -> str:
    """Return the words of links and of emphasis, whose marks would otherwise be shown. Code spans stay."""
    pieces = re.split(r"(`[^`]*`)", one_line(text, 4000))
    unlinked = "".join(piece if n % 2 else _LINK.sub(r"\1", piece) for n, piece in enumerate(pieces))
    return _CODE_OR_EMPHASIS.sub(lambda match: match[1] or match[3], unlinked).strip()
