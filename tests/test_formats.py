"""What users stored with each released format still opens, whole. The files under formats/ are never edited."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from frontier import config
from frontier.ledger import storage
from frontier.report.builder import run_view
from frontier.report.export.result import result
from frontier.report.terminal.handback import handback
from frontier.tickets.feature import read_feature

ONE = Path(__file__).with_name("formats") / "1"


def holds(read, stored):
    """Whether all that was stored is in what was read, which may have newer fields too."""
    if isinstance(stored, dict):
        return all(holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return all(holds(one, other) for one, other in zip(read, stored, strict=True))
    return read == stored


@pytest.mark.parametrize("kind", ["run", "relay"])
def test_every_field_of_every_line_of_a_ledger_is_read(kind):
    lines = (ONE / kind / "ledger.jsonl").read_text().splitlines()
    for line, (at, record) in zip(lines, storage.records(ONE / kind), strict=True):
        assert holds({"type": type(record).__name__, "at": at, **msgspec.to_builtins(record)}, json.loads(line))


def test_a_ledger_folds_into_the_same_result():
    history = storage.read(ONE / "run")
    found = result(run_view(history))
    assert [ticket["outcome"] for ticket in found["tickets"]] == ["done"] * 4 + ["dropped"]
    assert (found["review"]["verdict"], [f["fixed"] for f in found["review"]["findings"]]) == ("SHIP", [True])
    assert "stray.txt" in handback(run_view(history))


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
