"""The baseline step: when an earlier pass spares it, and the remedy for a red."""

import json
import time

import pytest

from frontier.errors import Refusal


@pytest.mark.parametrize("change", ["", "tree", "setting", "copy", "time"])
def test_a_tree_that_has_passed_is_not_tested_again_unless_something_has_changed(project, invoke, change):
    project.ticket("01")
    project.write(".gitignore", ".env\n")
    project.write(".env", "A=1\n")
    project.configure(copy=[".env"])
    invoke().baseline()
    if change == "tree":
        project.write("more.txt", "")
    if change == "copy":
        project.write(".env", "A=2\n")
    if change == "time":
        passes = json.loads(project.read(".git/frontier/passes.json"))
        aged = {key: entry | {"at": time.time() - 86_400} for key, entry in passes.items()}
        project.write(".git/frontier/passes.json", json.dumps(aged))
    project.commit()  # a run does not test its own commit twice, whatever else has changed

    invoke(check="sh ./check.sh" if change == "setting" else None).baseline()

    assert len(project.ledger("CommandStarted")) == (2 if change else 1)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"check": "no-such-tool --all"}, "`no-such-tool` is missing"),
        ({"check": "python3 -m no_such_module"}, "`no_such_module` is missing"),
        ({"setup": "no-such-installer"}, "or correct `setup`"),
        ({"setup": "echo ECONNRESET; exit 1"}, "The install failed"),
        ({"check": "echo 1 failed; exit 1"}, "--known-failures"),
    ],
)
def test_a_red_baseline_gets_the_remedy_that_fits(project, invoke, monkeypatch, settings, remedy):
    monkeypatch.setattr("frontier.pauses.SETUP_RETRY", 0)
    project.ticket("01")
    project.configure(**settings)
    with pytest.raises(Refusal) as refusal:
        invoke().baseline()
    (problem,) = refusal.value.problems
    assert problem.code == "baseline-red" and remedy in problem.remedy
