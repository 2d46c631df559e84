"""Several runs in one repository at once."""

import shutil

import pytest

from support.project import say, wait_until
from support.scripts import kill

pytestmark = pytest.mark.local_only  # a cluster serves one run of a repository at a time

# Every feature has a ticket 01-part and a 02-part, so their worktrees all want the same names.
NAMES_FEATURE = 'feature=$(basename "$(dirname "$FRONTIER_TICKET_FILE")")'
BUILDS = 'put "$feature-$FRONTIER_TICKET.txt"; commit'


def write_features(project, *names, **fields):
    for name in names:
        project.ticket("01", feature=name, **fields)
        project.ticket("02", "01", feature=name, **fields)


def start(project, name, *flags):
    return project.start("run", name, "--branch", name, "--json", *flags)


def built(project, branch):
    return {file for file in project.files(branch) if file.endswith(".txt")}


@pytest.mark.parametrize("fence", [True, False])
def test_three_features_run_while_the_user_commits_and_one_is_killed(project, fence):
    names = ("cart", "search", "units")
    write_features(project, *names)
    project.configure(fence=fence)
    project.write("notes.md", "Committed.\n")
    waits = f'{NAMES_FEATURE}; put "$feature-half.txt"; signal "$feature"; await go; rm "$feature-half.txt"; {BUILDS}'
    project.script({"worker:01": f"{NAMES_FEATURE}; {BUILDS}", "worker:02": waits})
    project.commit()
    runs = {name: start(project, name) for name in names}
    for name in names:
        project.wait_for(name)
    project.write("mine.txt", "Mine.\n")
    mine = project.commit("Mine")
    project.write("notes.md", "Not committed.\n")
    at_work = project.calls("worker:02")
    assert len({call["slot"] for call in at_work}) == len({call["cwd"] for call in at_work}) == 3

    kill(runs["search"])
    runs["search"] = start(project, "search")
    wait_until(lambda: len(project.calls("worker:02")) == 4)
    assert project.frontier("clean").code == 0
    project.signal("go")

    for name, running in runs.items():
        result = project.finish(running)
        assert result.code == 0 and result.json["review"]["verdict"] == "SHIP", result
        assert built(project, name) == {f"{name}-01.txt", f"{name}-02.txt"}
    assert (len(project.calls("worker:01")), len(project.calls("worker:02"))) == (3, 4)
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (mine, " M notes.md")
    assert project.git("branch", "--list", "frontier*") == "" and not project.worktrees.exists()


def test_other_commands_work_beside_a_run_and_only_its_own_branch_is_taken(project):
    write_features(project, "cart", "search")
    ticket = {"n": 1, "title": "First", "description": "Do it.", "criteria": ["It is done"], "blocked_by": []}
    proposal = say(tickets=[ticket | {"files": ["first.txt"]}], questions=[])
    project.script(worker=f"signal working; await go; {NAMES_FEATURE}; {BUILDS}", planner=proposal)
    project.commit()
    project.git("switch", "-qc", "mine")
    project.write("mine.txt", "Mine.\n")
    project.commit()
    running = start(project, "cart", "--no-review")
    project.wait_for("working")
    for command in (["plan", "search"], ["doctor"], ["review"], ["clean"], ["draft", "later", "--goal", "More"]):
        result = project.frontier(*command)
        assert result.code == 0, (command, result)
    refused = project.frontier("run", "search", "--branch", "cart")
    assert refused.code == 2 and "on the branch cart" in refused.err
    project.signal("go")
    assert project.finish(running).code == 0 and len(project.calls("worker")) == 2


def test_one_feature_can_be_built_on_two_branches_at_once(project):
    write_features(project, "cart")
    project.script(worker=f"await go; {NAMES_FEATURE}; {BUILDS}")
    project.commit()
    runs = [project.start("run", "cart", "--branch", name, "--no-review") for name in ("one", "two")]
    wait_until(lambda: len(project.calls("worker")) == 2)
    project.signal("go")
    assert [project.finish(running).code for running in runs] == [0, 0]
    assert len(project.merges("one")) == len(project.merges("two")) == 2


def test_an_exclusive_name_holds_across_runs(project):
    uses = f'mkdir "{project.stage}/database"; sleep 0.1; rmdir "{project.stage}/database"'
    write_features(project, "cart", "search", fields="**Exclusive:** database", validation=uses)
    project.configure(follow_ups=0)
    project.script(worker=f"await go; {uses}; {NAMES_FEATURE}; {BUILDS}")
    project.commit()
    runs = [start(project, name, "--no-review") for name in ("cart", "search")]
    ledgers = project.root / ".git/frontier/runs"
    wait_until(lambda: any(b"exclusive-in-use" in file.read_bytes() for file in ledgers.glob("*/ledger.jsonl")))
    assert len(project.calls()) <= 1
    project.signal("go")
    assert [project.finish(running).code for running in runs] == [0, 0]
    assert not any('"code":1,' in file.read_text() for file in ledgers.glob("*/ledger.jsonl"))


def test_a_worktrees_name_stays_its_runs_after_the_user_has_deleted_it(project):
    write_features(project, "cart", "search")
    asks = say(status="question", summary="Which?")
    project.script({"worker:01": f"{NAMES_FEATURE}; {BUILDS}; {asks}"})
    project.commit()
    project.finish(start(project, "cart"))
    shutil.rmtree(project.calls()[0]["cwd"])
    project.git("worktree", "prune")
    project.finish(start(project, "search"))
    assert project.calls()[1]["cwd"] != project.calls()[0]["cwd"]
