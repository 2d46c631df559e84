"""What users stored with each released format still opens, whole. The files under formats/ are never edited."""

import contextlib
import json
import shutil
from pathlib import Path

import msgspec
import pytest

from frontier import config
from frontier.engine.journal import Journal
from frontier.ledger import storage
from frontier.ledger.format3 import NEW_NAMES
from frontier.model import facts
from frontier.model.events import Passed, Setback
from frontier.model.instructions import Advance, Cancel, FinishTicket, Order, RunReview, SendBack, Work
from frontier.report.export.result import result_json
from frontier.report.run.builder import build_run_view
from frontier.report.terminal.handback import render_handback
from frontier.tickets.feature import read_feature

ONE = Path(__file__).parents[1] / "formats/1"
OLD_NAMES = {new: old for old, new in NEW_NAMES.items()}


def holds(read, stored):
    """Whether all that was stored is in what was read, which may have newer fields too."""
    if isinstance(stored, dict):
        return all(holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return all(holds(one, other) for one, other in zip(read, stored, strict=True))
    return read == stored


def in_the_old_words(record, orders, history):
    """The line of format 1 for a record. What has moved is looked up where format 2 keeps it."""
    name = type(record).__name__
    line = {"type": OLD_NAMES.get(name, name), **msgspec.to_builtins(record)}
    order = orders.get(getattr(record, "order", None))
    evidence = history.candidates.get(line["candidate"]) if isinstance(line.get("candidate"), int) else None
    match record:
        case facts.LanePlanned():
            return line | {"type": "Opening", "ticket": "", "branch": ""}
        case facts.LanesRemoved():
            return line | {"type": "Removed", "ticket": ""}
        case facts.ApprovalAnswered():
            return line | {"note": record.note or record.wording}
        case facts.ChangeMeasured() | facts.Judged():
            return line | {"ticket": evidence.candidate.ticket}
        case facts.Landing():
            return line | {"accepted": evidence is not None}
        case Work() if record.after:
            lane = getattr(orders[record.after.order], "lane", 0) if record.after.cause != "fatal" else 0
            return line | {"after": in_the_old_words(record.after, orders, history) | {"lane": lane}}
        case Advance():
            line["ahead"] = [history.candidates[id].candidate.ticket for id in record.ahead]
            return line | {
                "commit": evidence.candidate.commit if evidence else "",
                "said": record.triage + record.dissent,
            }
        case Passed() | Setback() | Cancel():
            line |= {"ticket": order.ticket, "lane": getattr(order, "lane", 0)}
            return line | {"detail": record.tip or record.detail} if isinstance(record, Setback) else line
        case FinishTicket():
            return line | {"reason": record.reason, "detail": record.detail}
        case RunReview():
            return line | {"hash": record.diff.hash}
    return line


@pytest.mark.parametrize("kind", ["run", "relay"])
def test_every_field_of_every_line_of_a_ledger_is_read(kind):
    lines = map(json.loads, (ONE / kind / "ledger.jsonl").read_text().splitlines())
    read = [(at, record) for at, record in storage.Reader(ONE / kind).records() if not isinstance(record, SendBack)]
    orders = {record.order: record for _, record in read if isinstance(record, Order)}
    history = storage.read(ONE / kind)
    for line, (at, record) in zip(lines, read, strict=True):
        if line["type"] == "Advance":  # it repeated a whole setback, which has a line of its own, for its evidence
            line["said"] = (line.pop("after") or {"detail": ""})["detail"]
        assert holds({"at": at, **in_the_old_words(record, orders, history)}, line), line


def test_a_ledger_is_carried_on_in_the_new_format_and_its_old_lines_stay(tmp_path):
    shutil.copytree(ONE / "run", tmp_path / "run")
    with contextlib.closing(Journal(tmp_path / "run")) as journal:
        journal.record(facts.LanePlanned("/lane"))
    text = (tmp_path / "run/ledger.jsonl").read_text()
    added = text.removeprefix((ONE / "run/ledger.jsonl").read_text()).splitlines()
    assert [(line["type"], line.get("format")) for line in map(json.loads, added)] == [
        ("Upgraded", 4),
        ("LanePlanned", None),
    ]
    assert storage.read(tmp_path / "run") == journal.history


def test_a_ledger_folds_into_the_same_result():
    history = storage.read(ONE / "run")
    found = result_json(build_run_view(history))
    assert [ticket["outcome"] for ticket in found["tickets"]] == ["done"] * 4 + ["dropped"]
    assert (found["review"]["verdict"], [f["fixed"] for f in found["review"]["findings"]]) == ("SHIP", [True])
    assert "stray.txt" in render_handback(build_run_view(history))


def test_settings_and_edited_tickets():
    settings = config.load(ONE)
    assert (settings.agent_for("lead"), settings.timeout, settings.review.fix_rounds) == ("mine", 90, 2)
    assert [ticket.state for ticket in read_feature(ONE / "feature").tickets] == ["done"] * 4 + ["held"]


def test_a_relay_carries_on_from_its_packet_and_ledger_without_a_new_approval(project):
    project.write(".gitignore", ".frontier/\n")
    project.commit()
    shutil.copytree(ONE / "packet", project.root / ".frontier/relays/tidy")
    shutil.copytree(ONE / "relay", project.root / ".git/frontier/runs/0002")

    result = project.frontier("relay", "run", "tidy")

    assert result.code == 0, result
    assert "Kept the rake." in project.calls("relay")[0]["prompt"]
    assert project.read(".frontier/relays/tidy/log.md").startswith((ONE / "packet/log.md").read_text())
