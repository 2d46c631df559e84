"""Parses one sentence of a Boundary into clauses that grant or forbid places, which are paths in code spans.

A sentence is read only if the whole of it is made of the clauses below. No negation is counted or guessed at: a word
that these patterns do not know leaves the sentence unread, so a new way to forbid something cannot become a grant.

The patterns match a sentence's shape: lower case, a space after each word and mark, ":" for any dash, "@" for a list
of code spans, and "%" for "everything else".
"""

import posixpath
import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

PLACE = "\0"  # stands for a code span in a sentence
MAX_SHAPE_LENGTH = 1000


class ClauseKind(Enum):
    """The grammatical form of a clause."""

    NAME = auto()  # "`a`", which means what its lead-in says
    ORDER = auto()  # "Edit `a`", which a lead-in such as "Do not:" turns round
    GRANT = auto()  # "Edits stay in `a`"
    BAN = auto()  # "Do not touch `a`"
    BARRED = auto()  # "`a` is read-only"
    SEE = auto()  # "Read `a` for reference"
    EXCEPT = auto()  # "except `a`", which reverses the clause before it


PROHIBITIONS = (ClauseKind.BAN, ClauseKind.BARRED, ClauseKind.SEE)


@dataclass(frozen=True)
class Clause:
    """A part of a sentence, and the places that it is about."""

    kind: ClauseKind
    places: tuple[str, ...]


def _one_of(choices: str) -> str:
    """Build a pattern for any item of a comma-separated list, followed by a space as in a shape."""
    return "(?:" + "|".join(choice.strip() + " " for choice in choices.split(",")) + ")"


_NOUN = _one_of(
    "files?, director(?:y|ies), dirs?, folders?, paths?, projects?, packages?, modules?, places?, code, tree"
)
_IN = _one_of("in, inside, within, under, into, to, of, from, on, at")
_FILLER = _one_of(
    "the, these, those, this, following, any, all, every, new, both, either, anything, everything, else, :"
)
_SUBJECT = rf"(?:{_FILLER}|{_NOUN}|{_IN}|only |just |also |tests ){{0,8}}[@%] {_NOUN}?"
_OBJECT = rf"{_SUBJECT}(?:only |too |as well |itself )?"
_WHO = _one_of(r"you, we, it, (?:the|this) (?:ticket|task|change|work|worker|agent), agents?, workers?")
_VERB = _one_of(
    """edit(?:s|ing)?, chang(?:es?|ing), touch(?:es|ing)?, modif(?:y|ies|ying), writ(?:es?|ing), updat(?:es?|ing),
    add(?:s|ing)?(?: tests)?, creat(?:es?|ing), delet(?:es?|ing), remov(?:es?|ing), renam(?:es?|ing), alter, rewrite,
    refactor, extend, work, make (?:any )?(?:changes|edits), put (?:the )?(?:tests|code)"""
)
_VERBS = rf"(?:{_VERB}(?:(?:, |or |and |nor ){{1,2}}{_VERB}){{0,4}})"
_DONE = _one_of("edited, changed, touched, modified, written(?: to)?, updated, altered, created, deleted, removed")
_WORK = _one_of(
    "edits?, changes?, work, writes?, modifications?, code, tests?, files?, docs, implementation, everything"
)
_ALL_WORK = rf"(?:all |every |the |your |new |its |any ){{0,2}}{_WORK}(?:and {_WORK}|{_WORK})?"
_MAY = _one_of("may, can, will, should, must, (?:is|are) (?:allowed|free|permitted) to, needs? to")
_NOT = _one_of(
    """never, (?:do|does|must|should|may|can|will|shall) (?:not|never)(?: ever)?, cannot, can't, won't,
    (?:do|does|must|should)n't(?: ever)?, under no circumstances, (?:is|are) not (?:allowed |permitted )?to"""
)
_IS = _one_of("is, are, stays?, remains?, (?:must|should|will) (?:be(?: left| kept)?|stay|remain)")
_OPEN = _one_of(
    "writable, writeable, editable, allowed, permitted, in scope, yours, fair game, read write, read / write"
)
_CLOSED = _one_of(
    """read only, readonly, off limits, out of (?:scope|bounds), untouched, unchanged, unmodified, forbidden, frozen,
    prohibited, protected, locked, excluded, disallowed, (?:left )?alone, as (?:it )?is, as they are, intact, hands off,
    (?:for )?(?:reference|context)(?: only)?, not (?:allowed|permitted|writable|editable|in scope|yours)"""
)
_OUTSIDE = _one_of("outside(?: of)?, other than, except(?: for)?, apart from, besides, beyond, but")
_THINGS = rf"(?:anything |anywhere |everything |(?:any )?{_NOUN}|{_ALL_WORK})"
_MUST_NOT_CHANGE = rf"(?:{_IS}?{_CLOSED}|{_NOT}(?:be {_DONE}|{_VERBS})|(?:is |are )?not (?:to be )?{_DONE})"
_MAY_CHANGE = rf"(?:{_IS}?{_OPEN}|{_MAY}(?:be {_DONE}|change )|changes? )"
_STAYS = _one_of("stays?, lands?, happens?, go, goes, lives?, belongs?, remains?, (?:is|are|be) (?:made|kept)")
_INSIDE = _one_of("in, inside, within, under, into")
_ELSE = r"(?:(?:any|every)(?:thing|where) else|(?:any |all )?other files?|the rest) (?!in |under )"

# At each position the longest match wins; of two that are as long, the first.
_CLAUSES = (
    (ClauseKind.NAME, _OBJECT),
    (ClauseKind.NAME, rf"(?:its |their ){_one_of('tests?, contents, subdirectories')}"),
    (ClauseKind.ORDER, rf"(?:only |also )?{_VERBS}{_OBJECT}"),
    (ClauseKind.GRANT, rf"{_WHO}?(?:only )?(?:{_MAY}|feel free to )(?:only |also )?{_VERBS}{_OBJECT}"),
    (ClauseKind.GRANT, rf"{_WHO}(?:only |also )?{_VERBS}{_OBJECT}"),
    (ClauseKind.GRANT, rf"(?:{_ALL_WORK}|{_WHO})?{_MAY}?{_STAYS}(?:only |entirely )?{_INSIDE}{_OBJECT}"),
    (ClauseKind.GRANT, rf"(?:{_ALL_WORK}|scope )?{_IS}?(?:(?:limited|confined|restricted) to |allowed ){_OBJECT}"),
    (ClauseKind.GRANT, rf"(?:keep |limit |confine |restrict ){_ALL_WORK}(?:to |{_INSIDE}){_OBJECT}"),
    (ClauseKind.BAN, _one_of(r"no new \w+, nothing else, nowhere else, no others?")),
    (ClauseKind.GRANT, rf"(?:also )?(?:{_OPEN}|scope |{_NOUN}(?:to |you may ){_VERB}){_OBJECT}"),
    (ClauseKind.GRANT, rf"{_SUBJECT}(?:[:(] )?{_MAY_CHANGE}"),
    (ClauseKind.GRANT, rf"{_WHO}?(?:{_NOT}|avoid ){_VERBS}{_THINGS}?{_OUTSIDE}{_OBJECT}"),
    (ClauseKind.GRANT, rf"{_VERBS}?(?:nothing |no {_WORK}){_OUTSIDE}{_OBJECT}{_MAY_CHANGE}?"),
    (ClauseKind.GRANT, rf"{_THINGS}{_OUTSIDE}{_SUBJECT}{_MUST_NOT_CHANGE}"),
    (ClauseKind.BAN, rf"{_WHO}?(?:{_NOT}|avoid |refrain from |without |not |no |nor |neither ){_VERBS}?{_OBJECT}"),
    (ClauseKind.BAN, rf"{_VERBS}?(?:nothing |none |neither |no (?:other )?{_WORK}){_OBJECT}"),
    (ClauseKind.BAN, rf"(?:leave |leaving |keep |keeping ){_SUBJECT}{_CLOSED}"),
    (
        ClauseKind.BAN,
        rf"(?:(?:leave |keep )?{_CLOSED}|(?:stay |keep )(?:out |away |clear )|{_NOUN}not to {_VERB}){_OBJECT}",
    ),
    (
        ClauseKind.SEE,
        rf"(?:{_WHO}?{_MAY})?(?:see |read |consult |refer |look ){_OBJECT}(?:(?:for |as )(?:\w+ ){{1,4}})?",
    ),
    (ClauseKind.SEE, rf"use {_SUBJECT}(?:only )?(?:for|as) (?:an? )?(?:reference|example|context) "),
    (ClauseKind.BARRED, rf"(?:{_ALL_WORK})?{_SUBJECT}(?:[:(] )?(?:{_MUST_NOT_CHANGE}|leave (?:it |them )?{_CLOSED})"),
    (ClauseKind.EXCEPT, rf"(?:{_OUTSIDE}(?<!but )|excluding |minus |with the exception ){_OBJECT}"),
)
_JOINT = r"(?:[,:()] |and |or |but |so |while |plus |with (?=tests )|please )*"
_BREAK = _one_of("[:()], and, or, nor, but, so, while, plus, with, without, except, excluding, other than, outside")
_REASON = r"(?:, )?(?:because |since |which |unless |at all |in any way |under any circumstances )[^@]*$"

# What may follow a granted place, in brackets or after a dash: a description, with none of the warning words.
_DESCRIPTION = _one_of(
    """the, an?, its, their, all, new, tests?, docs, add, create, created, edit, update, modify, extend, change, write,
    delete, remove, rename, register, wire, implement, to be created"""
)
_NOT_THERE_YET = r"(?:(?:which )?(?:does|do|may) not exist(?: yet)?|(?:doesn't|don't) exist(?: yet)?|not yet created)"
_WARNING = (
    r"n't\b|\b(?:no|not|never|none|nothing|nor|cannot|without|avoid\w*|except\w*|exclud\w+|but|outside|unless|if|until"
    r"|read|readonly|off|out|alone|leave|left|keep|kept|stays?|remains?|as is|intact|un(?:touch|chang|modifi)ed|frozen"
    r"|forbid\w+|prohibit\w+|banned|barred|taboo|protected|locked|reference|context|example|pattern|see|follow|ask"
    r"|others?|another|else's|own(?:s|ed|er)|belongs?|later|generated|vendored|upstream|ticket \d+)\b"
)


def to_shape(sentence: str) -> str:
    """Normalize a sentence into the shape that the patterns match."""
    text = sentence.casefold().replace("’", "'").replace("@", "#").replace("%", "#").replace(PLACE, " @ ")
    text = re.sub(r"\[ @ \]\([^()]{0,500}\)", " @ ", text)
    text = re.sub(r"[—–：]|(?<!\S)-+(?!\S)", ":", text)
    text = re.sub(r"[*_]|(?<=\w)-(?=\w)", " ", text.translate(str.maketrans("（），、", "(),,")))
    text = "".join(token + " " for token in re.findall(r"[\w']+|\S", text))
    return re.sub(_ELSE, "% ", text)


def has_warning_word(shape: str) -> bool:
    """Return whether a shape has a word that could take a grant back."""
    return bool(re.search(_WARNING, shape))


def is_description(remark: str) -> bool:
    """Return whether a shape only says what a place is for."""
    if re.fullmatch(rf"{_NOT_THERE_YET} ", remark):
        return True
    return bool(re.fullmatch(rf"{_DESCRIPTION}[\w', ./]*", remark)) and not has_warning_word(remark)


def parse_sentence(sentence: str, places: list[str]) -> list[Clause] | None:
    """Return the clauses of a sentence that has PLACE for each of `places`, or None if its meaning is not certain."""
    text, lists = _collapse_lists(to_shape(sentence), places)
    if len(text) > MAX_SHAPE_LENGTH:
        return None
    clauses: list[Clause] = []
    previous = None  # the clause that the next one carries on from
    before_bracket = None
    position = 0
    while True:
        position = _skip_remark(text, position, previous)
        joint = _match_text(_JOINT, text, position)
        position += len(joint)
        if position == len(text):
            return clauses
        if ")" in joint:
            previous = before_bracket
        if "(" in joint:
            before_bracket = previous
        longest = _longest_clause(text, position)
        if not longest:
            return None
        kind, words = longest
        position += len(words)
        if "@" not in words:  # "no new dependencies", "do not touch anything else"
            if kind in PROHIBITIONS:
                previous = Clause(kind, ())
            continue
        previous = _resolve_clause(Clause(kind, lists.pop(0)), previous, joint.split())
        if not previous:
            return None
        clauses.append(previous)


def _collapse_lists(text: str, places: list[str]) -> tuple[str, list[tuple[str, ...]]]:
    """Return the shape with one "@" for each list of places, and the lists themselves."""
    text = re.sub(r"@ \( ([^()@]*)\) ", lambda match: "@ " if is_description(match[1]) else match[0], text)
    run = re.compile(r"@ (?:(?:[,&+/·] |and |or |nor |plus |as well as |和 |与 |及 ){0,3}@ )*")
    lists = []
    start = 0
    for match in run.finditer(text):
        end = start + match[0].count("@")
        lists.append(tuple(places[start:end]))
        start = end
    return run.sub("@ ", text), lists


@cache
def _clause_patterns() -> list[tuple[ClauseKind, re.Pattern[str]]]:
    """Compile the clause patterns. This is done on first use, as most tickets have no Boundary."""
    return [(kind, re.compile(f"{pattern}(?=$|, |apart from |{_BREAK}|{_REASON})")) for kind, pattern in _CLAUSES]


def _longest_clause(text: str, position: int) -> tuple[ClauseKind, str] | None:
    """Return the kind and text of the longest clause that starts at `position`."""
    if text[position:] == "@ ":
        return ClauseKind.NAME, "@ "  # a plain list needs no pattern
    matches = ((kind, pattern.match(text, position)) for kind, pattern in _clause_patterns())
    candidates = [(kind, match[0]) for kind, match in matches if match]
    return max(candidates, key=lambda pair: len(pair[1]), default=None)


def _match_text(pattern: str, text: str, position: int) -> str:
    """Return the text that the pattern matches at `position`, or ""."""
    match = re.compile(pattern).match(text, position)
    return match[0] if match else ""


def _skip_remark(text: str, position: int, previous: Clause | None) -> int:
    """Return the position after any words that only explain the previous clause.

    Nothing said after a prohibition can lift it.
    """
    if not previous:
        return position
    remark = _match_text(r": [^@]*$|\( [^()@]*\) ", text, position)
    if previous.places and previous.kind in PROHIBITIONS:
        return position + len(remark or _match_text(_REASON, text, position))
    if is_description(remark[2:].removesuffix(") ")):
        return position + len(remark)
    return position


def _resolve_clause(clause: Clause, previous: Clause | None, joint: list[str]) -> Clause | None:
    """Return what a clause means after the previous one and the joining words, or None if it is ambiguous."""
    if not previous:
        return clause
    after_ban = previous.kind in (*PROHIBITIONS, ClauseKind.EXCEPT)
    if clause.kind is ClauseKind.EXCEPT:
        if not after_ban or (previous.kind is ClauseKind.EXCEPT and "and" in joint):
            return clause
        if previous.kind in (ClauseKind.BAN, ClauseKind.BARRED) and _all_inside(clause.places, previous.places):
            return Clause(ClauseKind.GRANT, clause.places)  # "Do not touch `a`, except `a/b`"
        return None
    if clause.kind in (ClauseKind.NAME, ClauseKind.ORDER):
        if "or" in joint and previous.kind is ClauseKind.BAN:
            return Clause(ClauseKind.BAN, clause.places)  # "Do not touch `a` or edit `b`"
        if after_ban or ":" in joint or "(" in joint:
            return None  # "Do not touch `a` and edit `b`", "`a.py`: add `parse`"
        if clause.kind is ClauseKind.NAME:
            return Clause(previous.kind, clause.places)
    if clause.kind is ClauseKind.GRANT and after_ban and "or" in joint:
        return None
    return clause


def _all_inside(places: tuple[str, ...], parents: tuple[str, ...]) -> bool:
    """Return whether every place is below one of the parents, or there are no parents."""
    if not parents:  # "Do not touch anything else, except `a`"
        return True
    prefixes = tuple(posixpath.normpath(parent) + "/" for parent in parents)
    return all(posixpath.normpath(place).startswith(prefixes) for place in places)
