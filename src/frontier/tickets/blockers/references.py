"""Recognises the names by which one ticket refers to another: number, range, alias, file, link, slug or title."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from frontier.tickets import words
from frontier.tickets.files import NUMBER, split_number_and_slug
from frontier.tickets.layout import MARKDOWN_SUFFIXES, is_state_folder
from frontier.tickets.markdown import match_end
from frontier.tickets.parser import ParsedTicket
from frontier.tickets.status import Vocabulary

LINK = re.compile(
    r"\[((?:[^\[\]]|\[[^\[\]]{0,100}\]){0,400})\]\(<?((?:[^()<>]|\([^()]{0,100}\)){1,500}?)>?(?:\s+\"[^\"]*\")?\)"
)
_PATH = re.compile(
    r"(?<=`)[^`]{1,300}\.(?:md|markdown)(?=`)|[\w./\\%:~-]{1,400}\.(?:md|markdown)\b(?:#[\w-]*)?|(?:[\w.-]{1,99}+/){1,12}\d[\w-]{0,200}",
    re.I | re.A,
)
_LEAD = re.compile(
    rf"(?:[\s*_`~\"'“”\u23e9-\u23ff\u2600-\u27bf\ufe0f]|\[(?=\[)|{words.TICKET}(?![-_]\w)){{0,40}}", re.I
)
_AFTER_TICKET = re.compile(rf"{words.TICKET}\s*$", re.I)
_PLAIN_WORD = re.compile(r"[A-Za-z]+(?=[ )])")
_END = r"(?![A-Za-z0-9]|[.:]\d|%)"
_CODE = re.compile(rf"\[?(#\s?)?((?:[A-Za-z]{{1,12}}-?){{0,2}}{NUMBER}){_END}")
_TOKEN = re.compile(r"\[?#?([^\W_][\w.-]{0,200}(?<![._-]))")
_RANGE = re.compile(
    r"[`*]{0,2}(?:--|[-–—~～〜]|,?\s?(?:\.{2,3}|…),?\s?|\s?[至到]\s?|\s(?:(?:up |through )?to|through|thru)\s"
    r"|(?P<spaced> (?:--|[-–—~])\s?|[-–—~] ))[`*]{0,2}",
    re.I,
)
_SAID_OF_ALL = re.compile(r"(?i) (?:all|are|have|must|need|done|complete|merged|inclusive)\b")
_CLOSE = re.compile(r"(?:\|[^\[\]]{1,300}\]\])?[*_`~\"'“”\]]*")
STOP = re.compile(rf"[*_`~\"'“”\]]*\s*(?:$|[,;.:(（，、；。—–+&/|·•・]|-\s|{words.AND})|[ \t]*\n", re.I)


@dataclass(frozen=True)
class Reference:
    """A mention of a ticket, a range of tickets or an external item in a text."""

    end: int  # the position in the text after the mention
    ids: tuple[str, ...] = ()
    unknown: str = ""  # a number that no ticket has, or that several have
    foreign: Path | None = None  # where a file of another feature should be
    outside: bool = False  # the mention is not, or may not be, a ticket of this feature
    bare: bool = False  # a number with no "#", "0" or "ticket" before it, which may as well be a count
    loose: bool = False  # the mention may be an ordinary word or number: "store" for 01-store.md, or 2 for 02
    range_ends: tuple[str, str] | None = None  # the first and last id of a range


def _normalize_code(text: str) -> str:
    """Return a ticket's number or alias in a form in which `AUTH-07` and `auth7` are equal."""
    return re.sub(r"(?<!\d)0+(?=\d)|[-_\s]", "", text.casefold())


def _ends_a_range(text: str, dash: re.Match[str], last: Reference) -> bool:
    """Return whether the dash and the reference after it complete a range.

    A spaced dash may as well start a remark, as in "01 - 2 tables", and so may a word, as in "01 to chat".
    """
    if last.loose and not last.bare:
        return False
    is_in_doubt = dash["spaced"] or (last.bare and " " in dash[0])
    return not is_in_doubt or bool(STOP.match(text, last.end) or _SAID_OF_ALL.match(text, last.end))


class TicketIndex:
    """Looks up the tickets of one feature, or the tasks of one ticket, by any name that a blockers field may use."""

    def __init__(
        self, parsed_tickets: Sequence[ParsedTicket], root: Path, vocabulary: Vocabulary, parent: str = ""
    ) -> None:
        self.tickets = {parsed.ticket.id: parsed for parsed in parsed_tickets}
        self.root = root
        self.vocabulary = vocabulary
        self.kind = "task of this ticket" if parent else "ticket"
        self.order = list(self.tickets)
        self.position = {id: n for n, id in enumerate(self.order)}
        self.stems: dict[str, list[str]] = {}
        self.codes: dict[str, list[str]] = {}
        aliases: dict[str, list[str]] = {}
        for id, parsed in self.tickets.items():
            self.stems.setdefault(parsed.ticket.path.stem.casefold(), []).append(id)
            if parsed.number:
                self.codes.setdefault(_normalize_code(parsed.number), []).append(id)
            own = [*parsed.aliases, parsed.number, f"{parent}.{parsed.number}" if parent else ""]
            short = [name.rpartition("-")[2] for name in own] + [re.sub(r"^[A-Za-z]+", "", parsed.number)]
            for alias in dict.fromkeys(map(_normalize_code, filter(None, own + short))):
                aliases.setdefault(alias, []).append(id)
        self.codes = aliases | self.codes
        self.series = {re.sub(r"\d.*", "", _normalize_code(parsed.number)) for parsed in parsed_tickets} | {""}

    @cached_property
    def titles(self) -> dict[str, list[str]]:
        """Map each title and slug, and each prefix of three words or more, to ticket ids.

        Shorter prefixes are keys too, but map to nothing.
        """
        whole: dict[str, list[str]] = {}
        starts: dict[str, list[str]] = {}
        for id, parsed in self.tickets.items():
            names = {
                words.normalize(parsed.ticket.title),
                words.normalize(split_number_and_slug(parsed.ticket.path.stem)[1]),
            }
            for name in names:
                whole.setdefault(name, []).append(id)
            for start in {" ".join(name.split()[:n]) for name in names for n in range(1, name.count(" ") + 1)}:
                starts.setdefault(start, []).extend([id] if start.count(" ") >= 2 else [])
        return starts | whole

    def is_sibling_feature(self, name: str) -> bool:
        """Return whether another feature of this name lies beside this one."""
        for other in {self.root.parent / name, self.root.parent / name.lower()} - {self.root}:
            with suppress(OSError):
                files = os.listdir(other)
                if any(
                    f in words.TICKET_FOLDERS or (f.endswith(MARKDOWN_SUFFIXES) and split_number_and_slug(f)[0])
                    for f in files
                ):
                    return True
        return False

    def match_reference(self, text: str, start: int, source: ParsedTicket) -> Reference | None:
        """Return the reference or range that starts at `start`, if any. `source` is the ticket whose text this is."""
        first = self._match_single(text, start, source)
        if not first or len(first.ids) != 1 or not (dash := _RANGE.match(text, first.end)):
            return first
        last = self._match_single(text, dash.end(), source)
        if not last or not _ends_a_range(text, dash, last):
            return first
        if last.ids and self.position[last.ids[0]] > self.position[first.ids[0]]:
            between = self.order[self.position[first.ids[0]] : self.position[last.ids[0]] + 1]
            others = tuple(id for id in between if id != source.ticket.id)
            return replace(first, end=last.end, ids=others, range_ends=(first.ids[0], last.ids[0]))
        is_broken = text[dash.end() : last.end].lstrip("#").isdigit() and STOP.match(text, last.end)
        if is_broken and not (dash["spaced"] and (last.bare or last.ids)):  # the range runs backwards, or to no ticket
            return Reference(last.end, first.ids, outside=True, unknown=last.unknown, loose=first.loose)
        return first

    def _match_single(self, text: str, start: int, source: ParsedTicket) -> Reference | None:
        """Return the reference to a single ticket or file that starts at `start`, if any."""
        if (word := _PLAIN_WORD.match(text, start)) and not self._may_start_with(word[0].casefold()):
            return None
        position = match_end(_LEAD, text, start)
        if link := LINK.match(text, position):
            return self._resolve_link(link, source)
        if path := _PATH.match(text, position):
            first = _CODE.match(text, position)
            # "S1/02" is a list of two tickets, and no path.
            is_list = first and text.startswith("/", first.end()) and _normalize_code(first[2]) in self.codes
            if not is_list:
                return self._resolve_path(path[0], match_end(_CLOSE, text, path.end()), source)
        token = _TOKEN.match(text, position)
        ids = self.stems.get(token[1].casefold(), []) if token and not token[1].isdigit() else []
        # A file named by one plain word may also be the start of a sentence.
        if token and len(ids) == 1 and (not token[1].isalpha() or STOP.match(text, token.end())):
            return Reference(match_end(_CLOSE, text, token.end()), (ids[0],), loose=token[1].isalpha())
        numbered = self._match_number(text, position)
        if numbered and numbered.ids and not numbered.loose:
            return numbered
        titled = self._match_title(text, start) or (position > start and self._match_title(text, position))
        return titled or numbered

    def _may_start_with(self, word: str) -> bool:
        """Return whether a reference can start with this word. This quickly rules out most words of a remark."""
        return word in self.stems or word in self.titles or bool(_AFTER_TICKET.match(word))

    def _match_title(self, text: str, start: int) -> Reference | None:
        """Return the longest title or slug of a ticket that starts at `start`, if any."""
        if re.match(r"\s*[,;.(（—–]", text[start : start + 3]):
            return None
        longest = None
        name = ""
        for word in islice(words.WORD.finditer(text, start, start + 400), 40):
            name = f"{name} {words.normalize(word[0])}".lstrip()
            ids = self.titles.get(name)
            if ids is None:
                break
            end = word.end()
            if text.startswith((")", "）", "?"), end):
                end += 1
            if len(ids) == 1 and STOP.match(text, end):
                short = name.count(" ") < 2 and len(name.encode()) < 18 and "-" not in text[start:end]
                longest = Reference(match_end(_CLOSE, text, end), (ids[0],), loose=short)
        return longest

    def skip_title(self, text: str, start: int, id: str) -> int:
        """Return the position after the ticket's own title if that follows `start`, or else `start`.

        Commas and numbers in a title are not blockers.
        """
        title = words.normalize(self.tickets[id].ticket.title).split()
        matches = list(islice(words.WORD.finditer(text, start, start + 400), len(title)))
        if not title or words.normalize(" ".join(word[0] for word in matches)).split() != title:
            return start
        end = matches[-1].end()
        passed = text[start:end]
        if re.match(r"\s*[,;，、；]", passed):
            return start
        if len(re.findall("[(（]", passed)) > len(re.findall("[)）]", passed)):
            if not text.startswith((")", "）"), end):
                return start
            end += 1
        return match_end(_CLOSE, text, end)

    def _match_number(self, text: str, start: int) -> Reference | None:
        """Return the reference by number or alias that starts at `start`, if any."""
        match = _CODE.match(text, start)
        if not match or re.match(r"\d{4}-\d\d-\d\d", text[start : start + 10]):
            return None
        written = match[2]
        end = match.end()
        if match[1] and not written.startswith("0") and text[end : end + 1] == " ":
            local = _CODE.match(text, end + 1)
            if (
                local
                and not local[1]
                and local[2] in self.tickets
                and (local[2][0] == "0" or written not in self.tickets)
            ):
                return self._match_number(text, end + 1)  # "#48 02": 48 is the number in another tracker
        issue = f"#{written}"
        ids = self.codes[issue] if match[1] and issue in self.codes else self.find_by_code(written)
        bare = not match[1] and written[0] in "123456789" and not _AFTER_TICKET.search(text, max(start - 10, 0), start)
        loose = bare and not any(self.tickets[id].number == written for id in ids)
        slug = re.match(r"[-_][^\W_][\w-]*", text[end : end + 200])
        if slug and not (ids and self._is_range_end(text, end + 1)):
            return self._resolve_slug(written, slug[0], end + slug.end())
        if len(ids) > 1:
            ids = [id for id in ids if self.skip_title(text, end, id) > end] or ids
        end = match_end(_CLOSE, text, end)
        if len(ids) == 1:
            return Reference(end, (ids[0],), bare=bare, loose=loose)
        ours = ids or re.sub(r"\d.*", "", _normalize_code(written)) in self.series
        return Reference(end, unknown=written, outside=True, bare=bare, loose=bare) if ours else None

    def _is_range_end(self, text: str, start: int) -> bool:
        """Return whether the text after a hyphen ends a range, as in "01-04" or "WP01-WP04", and is not a slug."""
        last = _CODE.match(text, start)
        return bool(last and (self.find_by_code(last[2]) or (last[2].isdigit() and STOP.match(text, last.end()))))

    def find_by_code(self, written: str) -> list[str]:
        """Return the ids of the tickets that have this number or alias."""
        if written in self.tickets:
            return [written]
        if _normalize_code(written) not in self.codes:
            written = re.sub(r"(?i)^(issue|ticket|task)-?", "", written)
            if self.series == {""}:  # beside WP01, T01 is something else
                written = re.sub(r"(?i)^t-?(?=0)", "", written)
        if ids := self.codes.get(_normalize_code(written)):
            return ids
        if written[0] == "0":  # a ticket that waits for task 02.01 waits for ticket 02
            return self.codes.get(_normalize_code(written.partition(".")[0]), [])
        return []

    def _resolve_slug(self, number: str, slug: str, end: int) -> Reference:
        """Resolve a number with a slug that is not quite a file's.

        A shortened slug names its ticket. One that only resembles a ticket's may name something else, so both block.
        """
        slug_words = set(words.normalize(slug).split()) - {"the", "a", "and", "to", "of", "add"}
        tickets = [self.tickets[id].ticket for id in self.find_by_code(number)]
        names = {ticket.id: set(words.normalize(f"{ticket.path.stem} {ticket.title}").split()) for ticket in tickets}
        shortened = tuple(id for id, name in names.items() if slug_words <= name)
        if len(shortened) == 1:
            return Reference(end, shortened)
        similar = tuple(id for id, name in names.items() if slug_words & name)
        return Reference(end, similar, outside=True, unknown=number if not tickets and number[0].isdigit() else "")

    def _resolve_link(self, link: re.Match[str], source: ParsedTicket) -> Reference:
        """Resolve a Markdown link by its target, or failing that by its text."""
        target = unquote(link[2]).strip()
        by_target = self._resolve_path(target, link.end(), source)
        if by_target.ids or by_target.foreign or target.partition("#")[0].lower().endswith(MARKDOWN_SUFFIXES):
            return by_target
        # A link to a tracker counts only if its text is plainly a ticket here.
        by_text = self.match_reference(link[1], 0, source)
        plain = by_text and by_text.ids and ("://" not in target or not re.fullmatch(r"\D*[1-9]\d*", link[1]))
        return Reference(link.end(), by_text.ids) if by_text and plain else Reference(link.end(), outside=True)

    def _resolve_path(self, written: str, end: int, source: ParsedTicket) -> Reference:
        """Resolve a path to a ticket of this feature, a file of another feature, or something unknown."""
        path = written.partition("#")[0].replace("\\", "/").rstrip("/")
        *folders, name = path.split("/")
        stem = re.sub(r"(?i)\.(md|markdown)$", "", name)
        ids = self.stems.get(stem.casefold(), [])
        named = [
            f
            for f in folders
            if f not in ("", ".", "..", *words.TICKET_FOLDERS) and not is_state_folder(f, self.vocabulary)
        ]
        owner = self.stems.get(named[-1].casefold(), []) if named else []
        if len(owner) == 1:
            return Reference(end, (owner[0],))  # one of its tasks
        here = source.ticket.path.parent
        if named and named[-1] not in (here.name, self.root.name):
            if "://" in path:
                return Reference(end, outside=True)
            directories = (Path(os.path.normpath(base.joinpath(*folders))) for base in (here, *here.parents))
            if there := next((d for d in directories if os.path.isdir(d)), None):
                if there.resolve() not in (here, here.parent, self.root):
                    return Reference(end, foreign=there / name, outside=True)
            # A folder that is missing is this one only if this has its name after a prefix, such as an archive's date.
            elif not ids or ids == [source.ticket.id] or not self.root.name.endswith(f"-{named[-1]}"):
                return Reference(end, outside=True)
        elif folders and not named and ".." in folders:
            there = Path(os.path.normpath(here.joinpath(*folders)))
            if not ids and os.path.isfile(there / name):
                return Reference(end, foreign=there / name, outside=True)
        if len(ids) == 1:
            return Reference(end, (ids[0],))
        number, slug = split_number_and_slug(stem)
        if number and "://" not in path:
            return self._resolve_slug(number, slug, end)
        return Reference(end, outside=True)
