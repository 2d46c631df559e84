"""The stored record of a worktree's remote copy."""

import json

from frontier.cluster import copy_state
from frontier.cluster.copy_state import SyncPhase


def test_the_record_keeps_the_names_that_earlier_releases_stored(project):
    lane = project.lane()
    stored = {"worktree": str(lane), "copy": "lane", "branch": "b", "machine": "m", "state": None, "is_set_up": True}
    stored |= {"staying": ["node_modules"], "trip": "away", "errand": "e", "owes_setup": True, "session_on": "m"}
    file = project.root / ".git/worktrees/lane/frontier-whereabouts.json"
    file.write_text(json.dumps(stored))

    record = copy_state.load(lane)
    copy_state.save(record, phase=SyncPhase.APPLYING)

    assert record.phase is SyncPhase.SENT
    assert json.loads(file.read_text()) == stored | {"trip": "arriving"}
