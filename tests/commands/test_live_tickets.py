"""Edits to the tickets are taken up while the run goes on."""

import pytest

from support.project import say, wait_until
from support.scripts import ASKS, BUILDS, records_so_far, start_run, steer


class Live:
    """Ticket 01's worker keeps the run going until `finish`."""

    def __init__(self, project, ignored):
        self.project = project
        project.write(".gitignore", "feature/\n" if ignored else "")
        project.ticket("01")
        project.script({"worker:01": f"signal holding; await finish; {BUILDS}"})

    def start(self):
        self.project.commit()
        self.running = self.project.start("run", "feature", "--json", "--no-review")
        self.project.wait_for("holding")

    def commit_and_wait_for(self, id, outcome, text=""):
        def is_so():
            return any(
                (r["ticket"], r["outcome"]) == (id, outcome) and text in r["text"]
                for r in self.project.ledger("FinishTicket")
            )

        self.project.commit()
        wait_until(is_so, f"{id} to be {outcome}")

    def finish(self):
        self.project.signal("finish")
        return self.project.finish(self.running)


@pytest.fixture(params=[False, True], ids=["tracked", "ignored"])
def live(project, request):
    return Live(project, request.param)


def test_a_new_ticket_starts_at_once_and_its_file_is_not_its_workers_to_change(live, project):
    project.script({"worker:02": f"sed -i 's/Build/Skip/' \"$FRONTIER_TICKET_FILE\"; {BUILDS}"})
    live.start()
    project.ticket("02")
    live.commit_and_wait_for("02", "accepted")
    assert live.finish().code == 0
    text = project.read("feature/02-part.md")
    assert "Build it." in text and "**Status:** done" in text


def test_a_ticket_is_released_by_its_status_or_by_losing_its_blocker(live, project):
    project.ticket("02", status="needs-triage")
    project.ticket("03", "01")
    live.start()
    project.ticket("02")
    project.ticket("03")
    live.commit_and_wait_for("02", "accepted")
    wait_until(lambda: "t03.txt" in project.files())
    assert live.finish().code == 0


def test_a_ticket_that_has_not_started_gets_its_new_wording_or_is_dropped(live, project):
    project.ticket("02", "01")
    project.ticket("03", "01")
    live.start()
    project.ticket("02", "01", boxes=2)
    project.ticket("03", "01", status="wontfix")
    live.commit_and_wait_for("03", "dropped")
    result = live.finish()
    assert (result.code, project.calls("worker:03")) == (0, []), result
    assert "Thing 2 of 02" in project.calls("worker:02")[0]["prompt"]


def test_a_new_blocker_holds_back_a_ticket_that_is_under_way(live, project):
    project.script({"worker:02": f"signal second; await go; {BUILDS}"})
    live.start()
    project.ticket("01", "02")
    project.ticket("02")
    project.commit()
    project.wait_for("second")
    project.signal("finish")
    wait_until(lambda: project.ledger("Worked"))
    project.signal("go")
    assert live.finish().code == 0
    assert [subject.split()[2] for subject in project.merges()] == ["02:", "01:"]


def test_a_cycle_holds_only_those_in_it_and_says_why_until_it_is_mended(live, project):
    project.ticket("02", "01")
    project.ticket("03", "02")
    live.start()
    project.ticket("02", "03")
    project.ticket("04")
    live.commit_and_wait_for("02", "waiting", "cycle")
    wait_until(lambda: "t04.txt" in project.files() and project.ledger("WorktreeRemoved"))
    project.ticket("02")
    live.commit_and_wait_for("03", "accepted")
    assert live.finish().code == 0


def test_a_file_that_cannot_be_read_holds_its_ticket_and_no_other(live, project):
    project.ticket("02", "01")
    project.ticket("03", "01")
    live.start()
    (project.root / "feature/02-part.md").write_bytes(b"# 02: Caf\xe9\n\nStatus: open\n")
    live.commit_and_wait_for("02", "waiting", "UTF-8")
    result = live.finish()
    assert (result.code, result.outcomes) == (3, {"01": "accepted", "02": "waiting", "03": "accepted"}), result
    assert ".worktrees" not in result.ticket("02")["reason"]


def test_a_renumbered_ticket_is_not_built_twice(live, project):
    live.start()
    (project.root / "feature/01-part.md").rename(project.root / "feature/05-part.md")
    live.commit_and_wait_for("05", "waiting", "renumbered")
    assert live.finish().code == 3 and len(project.calls("worker")) == 1


def test_what_is_not_committed_is_not_taken_up(project):
    live = Live(project, ignored=False)
    project.ticket("02", "01")
    live.start()
    project.ticket("03")
    project.git("add", "feature/03-part.md")
    project.git("commit", "-qm", "Add 03")
    project.ticket("04")
    assert list(live.finish().outcomes) == ["01", "02", "03"]


@pytest.fixture(params=["tracked", "ignored"])
def edited(request, project):
    """Runs ticket 01, and has the user edit it while the agent in this role is at work."""
    project.write(".gitignore", "feature/\n" if request.param == "ignored" else "")
    project.ticket("01")
    project.commit()

    def run(role, edit, worker=()):
        project.script(worker=["put t01.txt", *worker])
        first = "put t01.txt; " if role == "worker" else ""
        project.script({role: [f"{first}signal busy; await edited", *(worker if role == "worker" else [":"])]})
        process = project.start("run", "feature", "--json", "--no-review")
        project.wait_for("busy")
        edit()
        project.commit("Edit the ticket")
        project.signal("edited")
        return project.finish(process)

    return run


@pytest.mark.parametrize("role", ["worker", "judge"])
def test_a_criterion_and_a_validation_that_are_added_meanwhile_are_checked(project, edited, role):
    result = edited(role, lambda: project.ticket("01", boxes=2, validation="test -f more.txt"), ["put more.txt"])
    assert (result.code, len(result.ticket("01")["criteria"])) == (0, 2), result
    assert "Thing 2 of 01" in project.calls("worker")[1]["prompt"] and "more.txt" in project.files()
    assert project.read("feature/01-part.md").count("[x]") == 2


@pytest.mark.parametrize(("role", "status"), [("worker", "wontfix"), ("judge", "needs-info")])
def test_a_status_that_is_set_meanwhile_stays(project, edited, role, status):
    result = edited(role, lambda: project.ticket("01", status=status))
    assert (result.code, result.outcomes, project.merges()) == (3, {"01": "waiting"}, []), result
    assert status in project.read("feature/01-part.md") and "t01.txt" in project.files(result.ticket("01")["branch"])


def test_a_task_that_is_added_meanwhile_is_checked(project, edited):
    result = edited("worker", lambda: project.ticket("01/01", validation="test -f task.txt"), ["put task.txt"])
    assert result.code == 0 and "task.txt" in project.files(), result


def test_a_task_that_is_added_while_the_judge_works_is_not_closed_over(project, edited):
    result = edited("judge", lambda: project.ticket("01/01", validation="test -f task.txt"))
    assert result.outcomes == {"01": "failed"} and "task.txt" in result.ticket("01")["reason"], result


def test_a_boundary_that_is_narrowed_meanwhile_holds(project, edited):
    result = edited("worker", lambda: project.ticket("01", boundary="`src/`"), ["git rm -q t01.txt; put src/a; commit"])
    assert (result.code, {"t01.txt", "src/a"} & project.files()) == (0, {"src/a"}), result


def test_a_worker_does_not_pay_for_a_wording_that_it_has_not_seen(project):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=[f"signal working; await edited; {BUILDS}", "put extra.txt"])
    project.commit()
    running = start_run(project, "--no-review")
    project.wait_for("working")
    project.ticket("01", validation="test -e extra.txt")
    project.commit()
    project.signal("edited")
    assert project.finish(running).code == 0
    assert "The user has edited the ticket since." in project.calls("worker")[1]["prompt"]


@pytest.mark.slow
def test_a_ticket_edit_after_an_amend_is_neither_missed_nor_overwritten(project):
    path = project.ticket("01")
    project.ticket("02")
    project.configure(follow_ups=0)
    project.script({"worker:01": f"signal working; await go; {BUILDS}", "worker:02": f"await committed; {ASKS}"})
    project.commit()
    running = start_run(project, "--no-review")
    project.wait_for("working")
    project.write("notes.md", "mine\n")
    project.commit("Mine")
    project.signal("committed")
    wait_until(lambda: project.ledger("FinishTicket"))  # at a question the run looks at the branch
    project.git("commit", "-q", "--amend", "-m", "Mine, better worded")
    project.ticket("01", validation="test -e extra.txt")
    project.commit("Ask for more")
    project.signal("go")
    result = project.finish(running)
    assert "extra.txt" in project.read(path) and "t01.txt" not in project.files(), result


@pytest.mark.parametrize("behind_a_link", [False, True])
def test_an_ignored_ticket_is_not_taken_for_edited_because_of_where_it_lies(project, behind_a_link):
    project.write(".gitignore", "feature/\nelsewhere/\n")
    project.write("feature/spec.md", "# Spec\n")
    path = project.root / project.ticket("01")
    if behind_a_link:
        (project.root / "elsewhere").mkdir()
        path.rename(project.root / "elsewhere" / path.name)
        (project.root / "feature/issues").symlink_to("../elsewhere")
    else:
        path.rename(path.with_suffix(".markdown"))
    project.commit()
    assert (project.run().code, project.ledger("Aborted")) == (0, [])


def test_a_release_during_a_landing_does_not_start_a_dependent_without_its_blocker(chain):
    chain.ticket("03")
    chain.configure(keep_going=True)
    waits = f"touch {chain.stage}/signal-landing; until [ -e {chain.stage}/signal-on ]; do sleep 0.02; done"
    chain.hook("post-merge", f'[ "$PWD" = "{chain.root}" ] && [ -e t01.txt ] || exit 0; {waits}')
    triage = say(status="needs-triage", summary="No.")
    chain.script(
        {"worker:01": f"await go; {BUILDS}", "worker:02": f"test -e t01.txt; {BUILDS}", "worker:03": [triage, BUILDS]}
    )
    chain.commit()
    running = start_run(chain, "--no-review")
    wait_until(lambda: records_so_far(chain, "FinishTicket"))
    chain.signal("go")
    chain.wait_for("landing")
    steer(chain, "retry", "03")
    chain.signal("on")
    result = chain.finish(running)
    assert (result.code, len(chain.calls("worker:02"))) == (0, 1), result
