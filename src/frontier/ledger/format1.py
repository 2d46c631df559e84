"""Reading format 1, line by line, as format 2. The file itself is never rewritten.

Format 1 knew a step by its lane or its ticket, had no candidates, counted a setback by repeating it in the next
`Work`, and gave reasons only as sentences. A record that is not named here is the same in both.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from frontier.ledger.records import Line

_FIX_ROUND = re.compile(r"review-fixes-(\d+)")
_WAITS_FOR = re.compile(r'It waits for ([^"]+)\.')


@dataclass
class _Remembered:
    """What the lines so far say of one ticket."""

    candidate: int | None = None
    setback: Line | None = None  # its latest, in format 2
    after: Line | None = None  # what its worker has been sent, in format 1
    red_job: int | None = None
    catching_up: bool = False


class Format1:
    """Migrates one ledger's lines in order, remembering what format 2 needs from the earlier ones."""

    def __init__(self) -> None:
        self._tickets: dict[str, _Remembered] = defaultdict(_Remembered)
        self._orders = 0
        self._in_lane: dict[int, Line] = {}
        self._in_slot: dict[str, Line] = {}  # by ticket
        self._review: int | None = None
        self._commands: dict[int, str] = {}  # whose each was
        self._slots = 0

    def migrate(self, line: Line) -> Iterator[Line]:
        """Yield the lines of format 2 that stand for one line of format 1."""
        match line["type"]:
            case "Work":
                yield from self._migrate_work(line)
            case "Advance":
                yield self._migrate_advance(line)
            case "Passed":
                yield self._migrate_passed(line)
            case "Setback":
                yield self._migrate_setback(line)
            case "Settle":
                yield self._migrate_settle(line)
            case "Called" | "Ran":
                yield self._migrate_job(line)
            case _:
                self._remember(line)
                yield line | self._new_fields(line)

    def _remember(self, line: Line) -> None:
        """Keep from a line what the migration of later lines needs."""
        match line:
            case {"type": "Started", "jobs": jobs}:
                self._slots = jobs
            case {"type": "Reviewing"}:
                self._review = self._new_order()
            case {"type": "Worked" | "Landed", "ticket": ticket}:
                self._tickets[ticket].after = None
            case {"type": "CatchingUp", "ticket": ticket}:
                self._tickets[ticket].catching_up = True
            case {"type": "CaughtUp" | "Opening", "ticket": ticket}:
                self._tickets[ticket].catching_up = False
            case {"type": "Exited", "n": n} if line["code"] or line["timed_out"]:
                self._tickets[self._commands[n]].red_job = n

    def _new_fields(self, line: Line) -> Line:
        """Return the fields that format 2 adds to, or changes in, a line that is otherwise the same."""
        match line:
            case {"type": "Planned", "role": "fixer", "ticket": ticket} if match := _FIX_ROUND.fullmatch(ticket):
                return {"fix_round": int(match[1])}
            case {"type": "Opening", "ticket": ""}:
                return {"type": "LaneOpening"}
            case {"type": "Removed", "ticket": ""}:
                return {"type": "LanesRemoved"}
            case {"type": "Answered", "answer": "approve", "note": digest}:
                return {"note": "", "wording": digest}
            case {"type": "Worked", "ticket": ticket}:
                return {"order": self._in_slot[ticket]["order"]}
            case {"type": "Cancel", "lane": lane}:
                return {"order": self._in_lane[lane]["order"]}
            case {"type": "Measured" | "Judged", "ticket": ticket}:
                return {"candidate": self._tickets[ticket].candidate}
            case {"type": "Landing", "accepted": True, "ticket": ticket}:
                return {"candidate": self._tickets[ticket].candidate}
            case {"type": "Reviewing", "hash": hash}:
                return {"order": self._review, "diff": {"base": "", "head": "", "hash": hash}}
        return {}

    def _new_order(self) -> int:
        """Return the next order number, as format 1 had none."""
        self._orders += 1
        return self._orders

    def _migrate_work(self, line: Line) -> Iterator[Line]:
        """Yield a `Work` line with its order, after a `SendBack` if it repeats a setback that was not yet counted."""
        ticket = self._tickets[line["ticket"]]
        after = None
        if line["after"]:
            assert ticket.setback
            after = ticket.setback | line["after"]
            if line["after"] != ticket.after:  # else an earlier invocation has counted it
                yield {"type": "SendBack", "setback": after}
        ticket.after = line["after"]
        work = line | {"order": self._new_order(), "after": after}
        self._in_slot[line["ticket"]] = work
        yield work

    def _migrate_advance(self, line: Line) -> Line:
        """Return an `Advance` line with its order and its candidates."""
        advance = line | {"order": self._new_order()}
        advance["ahead"] = [self._tickets[ticket].candidate for ticket in line["ahead"]]
        if line["commit"]:
            advance["candidate"] = self._tickets[line["ticket"]].candidate
        advance["holds"] = line["step"] == "hold"
        if line["after"]:
            advance["triage" if line["step"] == "hold" else "dissent"] = line["after"]["detail"]
        self._in_lane[line["lane"]] = advance
        return advance

    def _migrate_passed(self, line: Line) -> Line:
        """Return a `Passed` line with its order and, after a merge, its candidate."""
        advance = self._in_lane[line["lane"]]
        passed = line | {"order": advance["order"]}
        if line["step"] == "merge":
            self._tickets[line["ticket"]].candidate = advance["order"]
            passed["candidate"] = {
                "id": advance["order"],
                "ticket": line["ticket"],
                "parent": advance["onto"],
                "head": advance["head"],
                "commit": line["commit"],
                "start": advance["onto"],
            }
        return passed

    def _migrate_setback(self, line: Line) -> Line:
        """Return a `Setback` line with its order and its step."""
        ticket = self._tickets[line["ticket"]]
        if line["lane"]:
            advance = self._in_lane[line["lane"]]
            setback = line | {"order": advance["order"], "step": advance["step"]}
        else:
            setback = line | {"order": self._in_slot[line["ticket"]]["order"], "step": "work"}
            if line["cause"] != "halt":
                ticket.after = None
        if line["cause"] == "moved":
            setback |= {"tip": line["detail"], "detail": ""}
        elif line["detail"].startswith("$ "):
            setback["job"] = ticket.red_job
        ticket.setback = setback
        return setback

    def _migrate_settle(self, line: Line) -> Line:
        """Return a `Settle` line with a typed reason in place of its sentence."""
        ticket = self._tickets[line["ticket"]]
        if line["used_up"] or line["detail"]:
            assert ticket.setback
            said = {"reason": line["reason"], "detail": line["detail"]}
            settle = line | {"why": "setback", "setback": ticket.setback | said}
            if line["used_up"]:
                no_verdict = ticket.setback["step"] in ("judge", "review") and ticket.setback["cause"] == "fatal"
                settle["work_stands"] = no_verdict or ticket.catching_up
                ticket.after = {"ticket": line["ticket"], "lane": 0, "cause": "fatal", **said}
            return settle
        if match := _WAITS_FOR.fullmatch(line["reason"]):
            return line | {"why": "blockers-open", "others": match[1].split(", ")}
        if line["reason"]:
            return line | {"why": "held", "text": line["reason"]}
        return line

    def _migrate_job(self, line: Line) -> Line:
        """Return a `Called` or `Ran` line with the order that it belongs to."""
        is_command = line["type"] == "Ran"
        if is_command:
            self._commands[line["n"]] = line["ticket"]
        if not line["ticket"]:
            return line | {"order": None if is_command else self._review}
        if line.get("role") == "resolver":  # it was called within a `Work`, but its report is not the worker's
            return line | {"order": None}
        if line["slot"] > self._slots:
            return line | {"order": self._in_lane[line["slot"] - self._slots]["order"]}
        return line | {"order": self._in_slot[line["ticket"]]["order"], "purpose": "setup"}
