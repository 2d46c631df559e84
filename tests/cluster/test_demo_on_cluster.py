"""The demo's feature on two workers that cannot see the repository: plainly over TLS, and through two kinds of kill."""

import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.cluster import Cluster, can_hide
from support.project import Project, has_ended, wait_until

pytestmark = pytest.mark.cluster
DEMO = Path(__file__).parents[2] / "fixtures/demo"
# Notes each call. If the stage has `hold`, the first worker of 01 writes a draft, starts a daemon, and waits for ever.
AGENT = """
test ! -e {root} || test -e {stage}/cannot-hide
echo "$FRONTIER_ROLE:$FRONTIER_TICKET $MACHINE" >> {stage}/calls
if [ "$FRONTIER_ROLE:$FRONTIER_TICKET" = worker:01 ] && rm {stage}/hold 2>/dev/null; then
  echo >> tally/money.py; git commit -qam "Begin the work"; echo "# a draft" > tests/test_money.py
  setsid sleep 600 & echo "$MACHINE $$ $!" > {stage}/held.new; mv {stage}/held.new {stage}/held; wait
fi
[ "$FRONTIER_ROLE:$FRONTIER_TICKET" != worker:01 ] || cat tests/test_money.py > {stage}/found 2>&1 || :
touch {stage}/busy-$MACHINE-$$; trap "rm -f {stage}/busy-$MACHINE-$$" EXIT; trap "exit 1" TERM
ls {stage} | grep -c busy-$MACHINE >> {stage}/at-once
{python} -IS {demo}/agent.py 0
"""


def demo_on(cluster, tmp_path):
    (cluster.hidden / tmp_path.name).mkdir()
    project = Project(cluster.hidden / tmp_path.name)
    project.stage = tmp_path
    if not can_hide():
        (tmp_path / "cannot-hide").touch()
    shutil.copytree(DEMO / "project", project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    script = AGENT.format(root=project.root, stage=tmp_path, python=sys.executable, demo=DEMO)
    project.configure(check="python3 -m unittest", agents={"scripted": {"command": ["sh", "-ec", script]}})
    project.commit()
    return project, ("run", "features/reports", "--json", "--cluster", cluster.address)


def held(project):
    """The machine of the call that is held, and that call's processes."""
    wait_until((project.stage / "held").exists, "the worker of 01")
    machine, *pids = (project.stage / "held").read_text().split()
    return machine, pids


def have_ended(pids):
    return all(map(has_ended, pids))


def answer_and_carry_on(project, command, asked):
    """The demo's first ticket asks a question. Its scripted review needs that ticket, so it is left until now."""
    assert asked.code == 3 and asked.ticket("01")["question"], asked
    assert project.frontier("tell", "01", "No.").code == 0
    return project.frontier(*command)


def assert_built(project, result, cluster):
    assert result.code == 0, result
    assert result.json["review"]["verdict"] == "SHIP"
    subjects = project.git("log", "--format=%s").splitlines()
    assert all(sum(subject.startswith(f"Merge ticket 0{n}:") for subject in subjects) == 1 for n in range(1, 7))
    assert {"Compare the year too", "Keep both new commands", "Merge review fixes"} <= set(subjects)
    project.assert_tidy()
    assert cluster.servers() == []
    # No call ran that the ledger does not know, and none that had been answered was made again.
    called = {record["n"]: record for record in project.ledger("AgentCalled")}
    placed = [(called[p["n"]], p["machine"]) for p in project.ledger("JobPlaced") if p["n"] in called]
    known = Counter(f"{call['role']}:{call['ticket']} {machine}" for call, machine in placed)
    ran = Counter((project.stage / "calls").read_text().splitlines())
    assert ran.total() <= known.total() and all(ran[who] <= known[who] for who in ran if who.startswith("worker"))
    answered = Counter((called[r["n"]]["key"], called[r["n"]]["head"]) for r in project.ledger("AgentReplied"))
    assert set(answered.values()) == {1}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificates")
def test_it_runs_to_the_end_over_tls_and_only_with_a_certificate(tmp_path, sealed_path, monkeypatch):
    cluster = Cluster(tmp_path / "cluster", sealed_path, tls=True)
    try:
        project, command = demo_on(cluster.start("ada", "bob"), tmp_path)
        assert cluster.address.startswith("tls://")
        refused = project.frontier(*command)
        assert (refused.code, "no certificate" in refused.err) == (2, True), refused
        for name, value in cluster.client_variables.items():
            monkeypatch.setenv(name, value)

        result = answer_and_carry_on(project, command, project.frontier(*command, "--no-review"))

        assert_built(project, result, cluster)
        jobs = [record["n"] for record in (*project.ledger("AgentCalled"), *project.ledger("CommandStarted"))]
        ended = [record["n"] for record in (*project.ledger("AgentReplied"), *project.ledger("CommandExited"))]
        placed = {record["n"]: record["machine"] for record in project.ledger("JobPlaced")}
        assert set(ended) <= set(placed) <= set(jobs) and set(placed.values()) == {"ada", "bob"}
        assert set((tmp_path / "at-once").read_text().split()) <= {"1", "2"}
        assert not list(cluster.directory.glob("*/.local/state/frontier/*/repo.worktrees/*"))
    finally:
        cluster.stop()


@pytest.mark.slow
def test_a_worker_that_is_killed_costs_only_the_calls_under_way(cluster, tmp_path):
    project, command = demo_on(cluster, tmp_path)
    (tmp_path / "hold").touch()
    running = project.start(*command, "--no-review")
    machine, pids = held(project)
    starts = cluster.starts(machine)

    cluster.worker(machine).kill()

    wait_until(lambda: have_ended(pids), "the job to end with its worker")
    result = project.finish(running)
    cluster.wait_for_worker(machine, starts + 1)
    assert_built(project, answer_and_carry_on(project, command, result), cluster)
    assert f"The machine {machine} has gone" in result.err
    assert (tmp_path / "calls").read_text().count("worker:01") == 3  # lost, asking, and answered
    assert {record["cause"] for record in project.ledger("Setback") if record["ticket"] == "01"} <= {
        "cancelled",
        "moved",
        "question",
    }


@pytest.mark.slow
def test_a_killed_frontier_leaves_no_job_and_the_next_run_has_what_the_agent_wrote(cluster, tmp_path):
    project, command = demo_on(cluster, tmp_path)
    (tmp_path / "hold").touch()
    running = project.start(*command)
    _, pids = held(project)
    wait_until(lambda: project.ledger("AgentReplied"), "another worker's report")

    running.kill()

    running.communicate()
    wait_until(lambda: have_ended(pids) and not cluster.servers(), "the jobs to end with their frontier")
    assert_built(project, answer_and_carry_on(project, command, project.frontier(*command, "--no-review")), cluster)
    assert "Begin the work" in project.git("log", "--format=%s")
    assert (tmp_path / "found").read_text() == "# a draft\n"
