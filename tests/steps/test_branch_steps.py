"""The worker's and the resolver's steps."""

import pytest

from frontier.model.events import Cause, Conflicted, Resolved, Setback, Step, Worked
from frontier.model.facts import CatchingUp, CaughtUp, Committed, Leftovers, WorktreePlanned, WorktreeSetUp
from frontier.model.instructions import Resolve, Work
from frontier.steps.branch.resolve import ResolveRequest, resolve
from frontier.workspace.worktree import Worktree


def test_work_opens_a_worktree_calls_the_agent_there_and_commits_what_it_left(bench, project):
    bench = bench()
    bench.executor.will({"a.txt": "a"}, status="done")

    event = bench.work()

    opening, _, leftovers, committed = bench.facts
    assert [type(fact) for fact in bench.facts] == [
        WorktreePlanned,
        WorktreeSetUp,
        Leftovers,
        Committed,
    ] and leftovers.committed == ("a.txt",)
    assert event == Worked(1, "01", committed.head, bench.base, ("a.txt",)) and opening.start == bench.base
    assert "a.txt" in project.files(event.head)
    (job,) = bench.executor.jobs
    assert (job.worktree, job.branch, job.env["FRONTIER_ROLE"]) == (opening.worktree, opening.branch, "worker")
    assert "Thing 1 of 01 works" in job.stdin


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"status": "checkpoint", "files": {"a.txt": "half"}}, Cause.CHECKPOINT),
        ({"status": "checkpoint"}, Cause.STALLED),
        ({"status": "needs-triage"}, Cause.TRIAGE),
        ({"say": "All done!"}, Cause.VOID),
        ({"code": 1, "status": "done"}, Cause.VOID),
        ({"status": "done", "files": {"a.txt": "<<<<<<< a\n=======\n>>>>>>> b\n"}}, Cause.REFUSED),
    ],
)
def test_what_a_worker_does_wrong_is_a_typed_setback(bench, reply, cause):
    bench = bench()
    bench.executor.will(**reply)
    event = bench.work()
    assert (event.order, event.step, event.cause) == (1, Step.WORK, cause)


def test_a_failed_setup_names_its_job_and_calls_no_agent(bench, project, monkeypatch):
    monkeypatch.setattr("frontier.pauses.SETUP_RETRY", 0)
    project.configure(setup="install")
    bench = bench()
    for _ in range(3):
        bench.executor.will(code=1, say="No network.")
    event = bench.work()
    _, _, job = bench.executor.jobs
    assert (event.cause, event.job, event.detail) == (Cause.OUTAGE, job.id, "$ install\nNo network.")
    assert not bench.recorded(WorktreeSetUp)[0].ready


@pytest.fixture
def conflicted(bench, project):
    """A bench, and the request for the resolver that its ticket now needs."""
    bench = bench()
    bench.executor.will({"a.txt": "ours\n"}, status="done")
    bench.work()
    project.write("a.txt", "theirs\n")
    tip = project.commit()
    worktree = Worktree(bench.recorded(WorktreePlanned)[0], bench.recorded(WorktreeSetUp)[0])
    order = Work(2, "01", 1, tip, Setback(1, "01", Step.MERGE, Cause.CONFLICT))
    assert bench.work(order, worktree=worktree, reported=True) == Conflicted(2, "01")
    return bench, ResolveRequest(Resolve(3, "01", 1, tip), bench.assignment, worktree, bench.recorded(CatchingUp)[-1])


def test_a_resolution_that_keeps_both_sides_is_committed(conflicted, project):
    bench, request = conflicted
    bench.executor.will({"a.txt": "ours\ntheirs\n"}, status="done")
    assert bench.do(resolve, request, []) == Resolved(3, "01")
    assert bench.facts[-1] == CaughtUp("01")
    assert project.git("show", f"{request.worktree.branch}:a.txt") == "ours\ntheirs"


@pytest.mark.parametrize(
    ("reply", "cause", "paths"),
    [
        ({"status": "done", "files": {"a.txt": "ours\n"}}, Cause.ONE_SIDED, ("a.txt",)),
        ({"status": "checkpoint"}, Cause.UNRESOLVED, ()),
        ({"status": "done"}, Cause.FATAL, ()),
    ],
)
def test_a_resolver_gets_one_turn_and_the_scheduler_decides_on_another(conflicted, reply, cause, paths):
    bench, request = conflicted
    bench.executor.will(**reply)
    event = bench.do(resolve, request, [])
    assert (event.step, event.cause, event.paths, bench.recorded(CaughtUp)) == (Step.RESOLVE, cause, paths, [])
