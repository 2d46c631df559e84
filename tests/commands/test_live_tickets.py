"""Edits to the tickets are taken up while the run goes on."""

import pytest

from support.project import wait_until

BUILDS = "put t$FRONTIER_TICKET.txt; commit"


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

    def until_settled(self, id, outcome, text=""):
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
    live.until_settled("02", "accepted")
    assert live.finish().code == 0
    text = project.read("feature/02-part.md")
    assert "Build it." in text and "**Status:** done" in text


def test_a_ticket_is_released_by_its_status_or_by_losing_its_blocker(live, project):
    project.ticket("02", status="needs-triage")
    project.ticket("03", "01")
    live.start()
    project.ticket("02")
    project.ticket("03")
    live.until_settled("02", "accepted")
    wait_until(lambda: "t03.txt" in project.files())
    assert live.finish().code == 0


def test_a_ticket_that_has_not_started_gets_its_new_wording_or_is_dropped(live, project):
    project.ticket("02", "01")
    project.ticket("03", "01")
    live.start()
    project.ticket("02", "01", boxes=2)
    project.ticket("03", "01", status="wontfix")
    live.until_settled("03", "dropped")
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
    live.until_settled("02", "waiting", "cycle")
    wait_until(lambda: "t04.txt" in project.files() and project.ledger("WorktreeRemoved"))
    project.ticket("02")
    live.until_settled("03", "accepted")
    assert live.finish().code == 0


def test_a_file_that_cannot_be_read_holds_its_ticket_and_no_other(live, project):
    project.ticket("02", "01")
    project.ticket("03", "01")
    live.start()
    (project.root / "feature/02-part.md").write_bytes(b"# 02: Caf\xe9\n\nStatus: open\n")
    live.until_settled("02", "waiting", "UTF-8")
    result = live.finish()
    assert (result.code, result.outcomes) == (3, {"01": "accepted", "02": "waiting", "03": "accepted"}), result
    assert ".worktrees" not in result.ticket("02")["reason"]


def test_a_renumbered_ticket_is_not_built_twice(live, project):
    live.start()
    (project.root / "feature/01-part.md").rename(project.root / "feature/05-part.md")
    live.until_settled("05", "waiting", "renumbered")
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
