"""What one sentence of a Boundary says of the places that it names.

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
LONGEST_SHAPE = 1000


class Form(Enum):
    NAME = auto()  # "`a`", which means what its lead-in says
    ORDER = auto()  # "Edit `a`", which a lead-in such as "Do not:" turns round
    GRANT = auto()  # "Edits stay in `a`"
    BAN = auto()  # "Do not touch `a`"
    BARRED = auto()  # "`a` is read-only"
    SEE = auto()  # "Read `a` for reference"
    EXCEPT = auto()  # "except `a`", which reverses the clause before it


PROHIBITIONS = (Form.BAN, Form.BARRED, Form.SEE)


@dataclass(frozen=True)
class Clause:
    form: Form
    places: tuple[str, ...]


def _one(choices: str) -> str:
    return "(?:" + "|".join(choice.strip() + " " for choice in choices.split(",")) + ")"


_NOUN = _one("files?, director(?:y|ies), dirs?, folders?, paths?, projects?, packages?, modules?, places?, code, tree")
_IN = _one("in, inside, within, under, into, to, of, from, on, at")
_FILLER = _one("the, these, those, this, following, any, all, every, new, both, either, anything, everything, else, :")
_SUBJECT = rf"(?:{_FILLER}|{_NOUN}|{_IN}|only |just |also |tests ){{0,8}}[@%] {_NOUN}?"
_OBJECT = rf"{_SUBJECT}(?:only |too |as well |itself )?"
_WHO = _one(r"you, we, it, (?:the|this) (?:ticket|task|change|work|worker|agent), agents?, workers?")
_VERB = _one(
    """edit(?:s|ing)?, chang(?:es?|ing), touch(?:es|ing)?, modif(?:y|ies|ying), writ(?:es?|ing), updat(?:es?|ing),
    add(?:s|ing)?(?: tests)?, creat(?:es?|ing), delet(?:es?|ing), remov(?:es?|ing), renam(?:es?|ing), alter, rewrite,
    refactor, extend, work, make (?:any )?(?:changes|edits), put (?:the )?(?:tests|code)"""
)
_VERBS = rf"(?:{_VERB}(?:(?:, |or |and |nor ){{1,2}}{_VERB}){{0,4}})"
_DONE = _one("edited, changed, touched, modified, written(?: to)?, updated, altered, created, deleted, removed")
_WORK = _one("edits?, changes?, work, writes?, modifications?, code, tests?, files?, docs, implementation, everything")
_ALL_WORK = rf"(?:all |every |the |your |new |its |any ){{0,2}}{_WORK}(?:and {_WORK}|{_WORK})?"
_MAY = _one("may, can, will, should, must, (?:is|are) (?:allowed|free|permitted) to, needs? to")
_NOT = _one(
    """never, (?:do|does|must|should|may|can|will|shall) (?:not|never)(?: ever)?, cannot, can't, won't,
    (?:do|does|must|should)n't(?: ever)?, under no circumstances, (?:is|are) not (?:allowed |permitted )?to"""
)
_IS = _one("is, are, stays?, remains?, (?:must|should|will) (?:be(?: left| kept)?|stay|remain)")
_OPEN = _one("writable, writeable, editable, allowed, permitted, in scope, yours, fair game, read write, read / write")
_CLOSED = _one(
    """read only, readonly, off limits, out of (?:scope|bounds), untouched, unchanged, unmodified, forbidden, frozen,
    prohibited, protected, locked, excluded, disallowed, (?:left )?alone, as (?:it )?is, as they are, intact, hands off,
    (?:for )?(?:reference|context)(?: only)?, not (?:allowed|permitted|writable|editable|in scope|yours)"""
)
_OUTSIDE = _one("outside(?: of)?, other than, except(?: for)?, apart from, besides, beyond, but")
_THINGS = rf"(?:anything |anywhere |everything |(?:any )?{_NOUN}|{_ALL_WORK})"
_MUST_NOT_CHANGE = rf"(?:{_IS}?{_CLOSED}|{_NOT}(?:be {_DONE}|{_VERBS})|(?:is |are )?not (?:to be )?{_DONE})"
_MAY_CHANGE = rf"(?:{_IS}?{_OPEN}|{_MAY}(?:be {_DONE}|change )|changes? )"
_STAYS = _one("stays?, lands?, happens?, go, goes, lives?, belongs?, remains?, (?:is|are|be) (?:made|kept)")
_INSIDE = _one("in, inside, within, under, into")
_ELSE = r"(?:(?:any|every)(?:thing|where) else|(?:any |all )?other files?|the rest) (?!in |under )"

# At each position the longest match wins; of two that are as long, the first.
_CLAUSES = (
    (Form.NAME, _OBJECT),
    (Form.NAME, rf"(?:its |their ){_one('tests?, contents, subdirectories')}"),
    (Form.ORDER, rf"(?:only |also )?{_VERBS}{_OBJECT}"),
    (Form.GRANT, rf"{_WHO}?(?:only )?(?:{_MAY}|feel free to )(?:only |also )?{_VERBS}{_OBJECT}"),
    (Form.GRANT, rf"{_WHO}(?:only |also )?{_VERBS}{_OBJECT}"),
    (Form.GRANT, rf"(?:{_ALL_WORK}|{_WHO})?{_MAY}?{_STAYS}(?:only |entirely )?{_INSIDE}{_OBJECT}"),
    (Form.GRANT, rf"(?:{_ALL_WORK}|scope )?{_IS}?(?:(?:limited|confined|restricted) to |allowed ){_OBJECT}"),
    (Form.GRANT, rf"(?:keep |limit |confine |restrict ){_ALL_WORK}(?:to |{_INSIDE}){_OBJECT}"),
    (Form.BAN, _one(r"no new \w+, nothing else, nowhere else, no others?")),
    (Form.GRANT, rf"(?:also )?(?:{_OPEN}|scope |{_NOUN}(?:to |you may ){_VERB}){_OBJECT}"),
    (Form.GRANT, rf"{_SUBJECT}(?:[:(] )?{_MAY_CHANGE}"),
    (Form.GRANT, rf"{_WHO}?(?:{_NOT}|avoid ){_VERBS}{_THINGS}?{_OUTSIDE}{_OBJECT}"),
    (Form.GRANT, rf"{_VERBS}?(?:nothing |no {_WORK}){_OUTSIDE}{_OBJECT}{_MAY_CHANGE}?"),
    (Form.GRANT, rf"{_THINGS}{_OUTSIDE}{_SUBJECT}{_MUST_NOT_CHANGE}"),
    (Form.BAN, rf"{_WHO}?(?:{_NOT}|avoid |refrain from |without |not |no |nor |neither ){_VERBS}?{_OBJECT}"),
    (Form.BAN, rf"{_VERBS}?(?:nothing |none |neither |no (?:other )?{_WORK}){_OBJECT}"),
    (Form.BAN, rf"(?:leave |leaving |keep |keeping ){_SUBJECT}{_CLOSED}"),
    (Form.BAN, rf"(?:(?:leave |keep )?{_CLOSED}|(?:stay |keep )(?:out |away |clear )|{_NOUN}not to {_VERB}){_OBJECT}"),
    (Form.SEE, rf"(?:{_WHO}?{_MAY})?(?:see |read |consult |refer |look ){_OBJECT}(?:(?:for |as )(?:\w+ ){{1,4}})?"),
    (Form.SEE, rf"use {_SUBJECT}(?:only )?(?:for|as) (?:an? )?(?:reference|example|context) "),
    (Form.BARRED, rf"(?:{_ALL_WORK})?{_SUBJECT}(?:[:(] )?(?:{_MUST_NOT_CHANGE}|leave (?:it |them )?{_CLOSED})"),
    (Form.EXCEPT, rf"(?:{_OUTSIDE}(?<!but )|excluding |minus |with the exception ){_OBJECT}"),
)
_JOINT = r"(?:[,:()] |and |or |but |so |while |plus |with (?=tests )|please )*"
_BREAK = _one("[:()], and, or, nor, but, so, while, plus, with, without, except, excluding, other than, outside")
_REASON = r"(?:, )?(?:because |since |which |unless |at all |in any way |under any circumstances )[^@]*$"

# What may follow a granted place, in brackets or after a dash: a description, with none of the warning words.
_DESCRIPTION = _one(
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


def shape(sentence: str) -> str:
    text = sentence.casefold().replace("’", "'").replace("@", "#").replace("%", "#").replace(PLACE, " @ ")
    text = re.sub(r"\[ @ \]\([^()]{0,500}\)", " @ ", text)
    text = re.sub(r"[—–：]|(?<!\S)-+(?!\S)", ":", text)
    text = re.sub(r"[*_]|(?<=\w)-(?=\w)", " ", text.translate(str.maketrans("（），、", "(),,")))
    text = "".join(token + " " for token in re.findall(r"[\w']+|\S", text))
    return re.sub(_ELSE, "% ", text)


def warns(text: str) -> bool:
    """Whether a shape has a word that could take a grant back."""
    return bool(re.search(_WARNING, text))


def describes(remark: str) -> bool:
    """Whether a shape only says what a place is for."""
    if re.fullmatch(rf"{_NOT_THERE_YET} ", remark):
        return True
    return bool(re.fullmatch(rf"{_DESCRIPTION}[\w', ./]*", remark)) and not warns(remark)


def read(sentence: str, places: list[str]) -> list[Clause] | None:
    """The clauses of a sentence that has PLACE for each of `places`. None if it cannot be read for certain."""
    text, lists = _with_lists(shape(sentence), places)
    if len(text) > LONGEST_SHAPE:
        return None
    clauses: list[Clause] = []
    previous = None  # the clause that the next one carries on from
    before_bracket = None
    position = 0
    while True:
        position = _after_remark(text, position, previous)
        joint = _take(_JOINT, text, position)
        position += len(joint)
        if position == len(text):
            return clauses
        if ")" in joint:
            previous = before_bracket
        if "(" in joint:
            before_bracket = previous
        found = _longest_clause(text, position)
        if not found:
            return None
        form, words = found
        position += len(words)
        if "@" not in words:  # "no new dependencies", "do not touch anything else"
            if form in PROHIBITIONS:
                previous = Clause(form, ())
            continue
        previous = _in_context(Clause(form, lists.pop(0)), previous, joint.split())
        if not previous:
            return None
        clauses.append(previous)


def _with_lists(text: str, places: list[str]) -> tuple[str, list[tuple[str, ...]]]:
    """The shape with one "@" for each list of places, and those lists."""
    text = re.sub(r"@ \( ([^()@]*)\) ", lambda match: "@ " if describes(match[1]) else match[0], text)
    run = re.compile(r"@ (?:(?:[,&+/·] |and |or |nor |plus |as well as |和 |与 |及 ){0,3}@ )*")
    lists = []
    start = 0
    for match in run.finditer(text):
        end = start + match[0].count("@")
        lists.append(tuple(places[start:end]))
        start = end
    return run.sub("@ ", text), lists


@cache
def _patterns() -> list[tuple[Form, re.Pattern[str]]]:
    """Compiled when first needed, as most tickets have no Boundary."""
    return [(form, re.compile(f"{pattern}(?=$|, |apart from |{_BREAK}|{_REASON})")) for form, pattern in _CLAUSES]


def _longest_clause(text: str, position: int) -> tuple[Form, str] | None:
    if text[position:] == "@ ":
        return Form.NAME, "@ "  # a plain list needs no pattern
    matches = ((form, pattern.match(text, position)) for form, pattern in _patterns())
    found = [(form, match[0]) for form, match in matches if match]
    return max(found, key=lambda pair: len(pair[1]), default=None)


def _take(pattern: str, text: str, position: int) -> str:
    match = re.compile(pattern).match(text, position)
    return match[0] if match else ""


def _after_remark(text: str, position: int, previous: Clause | None) -> int:
    """Past words that only explain the clause before them. Nothing said after a prohibition can lift it."""
    if not previous:
        return position
    remark = _take(r": [^@]*$|\( [^()@]*\) ", text, position)
    if previous.places and previous.form in PROHIBITIONS:
        return position + len(remark or _take(_REASON, text, position))
    if describes(remark[2:].removesuffix(") ")):
        return position + len(remark)
    return position


def _in_context(clause: Clause, previous: Clause | None, joint: list[str]) -> Clause | None:
    """What a clause means after another of the same sentence. None if it could mean either thing."""
    if not previous:
        return clause
    after_ban = previous.form in (*PROHIBITIONS, Form.EXCEPT)
    if clause.form is Form.EXCEPT:
        if not after_ban or (previous.form is Form.EXCEPT and "and" in joint):
            return clause
        if previous.form in (Form.BAN, Form.BARRED) and _all_inside(clause.places, previous.places):
            return Clause(Form.GRANT, clause.places)  # "Do not touch `a`, except `a/b`"
        return None
    if clause.form in (Form.NAME, Form.ORDER):
        if "or" in joint and previous.form is Form.BAN:
            return Clause(Form.BAN, clause.places)  # "Do not touch `a` or edit `b`"
        if after_ban or ":" in joint or "(" in joint:
            return None  # "Do not touch `a` and edit `b`", "`a.py`: add `parse`"
        if clause.form is Form.NAME:
            return Clause(previous.form, clause.places)
    if clause.form is Form.GRANT and after_ban and "or" in joint:
        return None
    return clause


def _all_inside(places: tuple[str, ...], parents: tuple[str, ...]) -> bool:
    if not parents:  # "Do not touch anything else, except `a`"
        return True
    prefixes = tuple(posixpath.normpath(parent) + "/" for parent in parents)
    return all(posixpath.normpath(place).startswith(prefixes) for place in places)
