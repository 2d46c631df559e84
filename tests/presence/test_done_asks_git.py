"""Being done and being reviewed are claims about commits, and hold only while the branch has them."""

import asyncio
import shlex
import shutil

import pytest

from frontier.git.repo import Repo
from frontier.model.tickets import TicketStatus
from frontier.presence import holding, survey
from frontier.tickets.feature import read_feature
from support.project import finding, say

GONE = "is not on the branch"
OBJECTS = say(verdict="NEEDS_WORK", findings=[finding("t01.txt")])


@pytest.fixture(autouse=True)
def few_calls(project):
    project.configure(judge=False, review={"lenses": ["bugs"], "fix_rounds": 0})


def revert(project, merge):
    project.git("revert", "--no-edit", "-m", "1", merge)


def first_ticket(project):
    """Return ticket 01 as `plan` and `run` see it, which is held if its work has gone."""
    feature = read_feature(project.root / "feature")
    landed = asyncio.run(survey.survey_feature(Repo.find(project.root), feature, project.git("rev-parse", "HEAD")))
    return holding.hold_missing(feature, landed, project.git("branch", "--show-current")).tickets[0]


def reopen(project, path):
    project.write(path, project.read(path).replace("**Status:** done", "**Status:** ready-for-agent"))
    project.commit()


@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.slow
def test_a_ticket_whose_work_has_gone_is_held_until_it_is_built_again(project, ignored):
    project.write(".gitignore", "feature/\n" if ignored else "")
    path = project.ticket("01")
    project.ticket("02", "01")
    base = project.commit()
    merge = project.run(path=path).ticket("01")["merge"]
    if ignored:
        project.git("reset", "-q", "--hard", base)
    else:
        revert(project, merge)

    plan = project.frontier("plan", "feature", "--json")
    assert (plan.json["frontier"], plan.ticket("01")["state"]) == ([], "held") and GONE in plan.ticket("01")["waits"]
    held = project.run()
    assert (held.code, held.outcomes) == (3, {"01": "waiting", "02": "waiting"})
    assert GONE in held.ticket("01")["reason"] and len(project.calls("worker")) == 1

    reopen(project, path)
    project.script({"worker:01": "put another-way.txt"})
    again = project.run()
    assert (again.code, again.outcomes) == (0, {"01": "accepted", "02": "accepted"})


def test_every_report_tells_of_a_reset_and_the_run_builds_a_tracked_ticket_again(project):
    project.ticket("01")
    base = project.commit()
    project.run()
    project.git("reset", "-q", "--hard", base)
    ledger = project.ledger()

    files = [project.stage / name for name in ("html", "junit", "markdown")]
    report = project.frontier("report", "--json", *(f"--{file.name}={file}" for file in files))
    assert (report.json["outcome"], report.outcomes) == ("waiting", {"01": "waiting"})
    assert report.ticket("01")["merge"] is None
    assert all(GONE in text for text in (project.frontier("status").out, *(file.read_text() for file in files)))
    assert project.ledger() == ledger
    assert (project.run().code, "t01.txt" in project.files()) == (0, True)


@pytest.mark.parametrize("how", ["revert", "reset"])
def test_the_command_in_a_held_tickets_message_counts_it_as_done(project, how):
    project.write(".gitignore", "feature/\n" if how == "reset" else "")
    path = project.ticket("01")
    project.ticket("02", "01")
    base = project.commit()
    merge = project.run(path=path).ticket("01")["merge"]
    if how == "reset":
        project.git("reset", "-q", "--hard", base)
    else:
        revert(project, merge)
    project.write("staged.txt", "mine\n")
    project.git("add", "staged.txt")

    command = project.run().ticket("01")["reason"].split("`")[1]
    assert command in project.frontier("report").out and command in project.frontier("plan", "feature").out
    project.git(*shlex.split(command)[1:])

    assert "staged.txt" not in project.files()
    project.git("rm", "-qf", "staged.txt")
    result = project.run()
    assert (result.code, result.outcomes["02"], len(project.calls("worker:01"))) == (0, "accepted", 1), result


def test_a_rebuild_outlives_a_rebase_and_no_older_build_hides_its_revert(project):
    path = project.ticket("01")
    project.script(worker=["put t01.txt one", "put t01.txt one", "put more.txt"])
    base = project.commit()
    revert(project, project.run().ticket("01")["merge"])
    reopen(project, path)
    project.run()
    project.git("rebase", "-qf", base)
    project.write("t01.txt", "edited\n")
    project.commit()
    assert first_ticket(project).state is TicketStatus.DONE

    reopen(project, path)
    revert(project, project.run().ticket("01")["merge"])
    assert first_ticket(project).state is TicketStatus.HELD


def test_a_revert_during_the_run_is_seen_at_its_end(project):
    project.ticket("01")
    project.script(reviewer="signal reading; await reverted")
    project.commit()
    process = project.start("run", "feature", "--json")
    project.wait_for("reading")
    revert(project, project.git("rev-list", "--merges", "-1", "main"))
    project.signal("reverted")
    result = project.finish(process)
    assert (result.code, result.outcomes) == (3, {"01": "waiting"}) and GONE in result.json["reason"]


def test_a_line_that_a_sibling_adds_too_neither_releases_a_reverted_ticket_nor_hides_its_rebuild(project):
    path = project.ticket("01")
    project.ticket("02")
    project.ticket("03", "01")
    project.script({f"worker:{id}": f"put t{id}.txt; put needs.txt requests" for id in ("01", "02")})
    project.commit()
    revert(project, project.run(path=path).ticket("01")["merge"])
    project.run()
    held = project.run()
    assert (held.code, held.outcomes) == (3, {"01": "waiting", "02": "done", "03": "waiting"})

    reopen(project, path)
    project.script({"worker:01": "put another-way.txt"})
    assert project.run().code == 0


@pytest.mark.parametrize("started", [False, True])
@pytest.mark.parametrize("how", ["revert", "reset"])
def test_a_ticket_waits_if_its_blockers_work_goes_during_the_run(project, started, how):
    project.ticket("01")
    project.ticket("02", "01")
    project.ticket("03", "01")
    project.configure(jobs=1)
    busy = "03" if started else "02"
    project.script({f"worker:{busy}": f"await_landed 01; put t{busy}.txt; signal busy; await undone"})
    if started:
        project.ticket("02", status="wontfix")
    base = project.commit()
    process = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("busy")
    if how == "revert":
        revert(project, project.git("rev-list", "--merges", "-1", "main"))
    else:
        project.git("reset", "-q", "--hard", base)
    project.signal("undone")
    result = project.finish(process)
    assert (result.code, result.outcomes["03"], len(project.calls("worker:03"))) == (3, "waiting", int(started))
    assert f"blocker 01 {GONE}" in result.ticket("03")["reason"]
    assert not {"t02.txt", "t03.txt"} & set(project.files())
    assert project.git("log", "--branches=frontier/*", "--format=%H", "--", f"t{busy}.txt")


@pytest.mark.parametrize("how", ["tracked", "ignored", "on a branch that is then left", "only reworded"])
def test_a_ticket_that_is_opened_again_during_the_run_is_built_again(project, how):
    project.write(".gitignore", "feature/\n" if how == "ignored" else "")
    path = project.ticket("01")
    project.ticket("02", "01")
    project.script({"worker:01": ["put t01.txt", "put more.txt"], "worker:02": "signal busy; await go; put t02.txt"})
    base = project.commit()
    process = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("busy")
    if how == "only reworded":
        project.write(path, project.read(path) + "\nThank you.\n")
    else:
        project.ticket("01", boxes=2)
    project.commit()
    if how == "on a branch that is then left":
        project.git("switch", "-qc", "elsewhere", base)
    project.signal("go")
    result = project.finish(process)
    assert (result.code, "more.txt" in project.files()) == (0, how != "only reworded"), result


@pytest.mark.parametrize("review", [False, True])
@pytest.mark.slow
def test_a_red_proof_follows_its_commit_until_it_is_mended(project, review):
    project.write(".gitignore", "target/\n")
    project.write("pages.list", "home\nhelp\n")
    project.check("for page in $(cat pages.list); do put target/$page built; done; test -e target/help")
    project.ticket("01")
    project.configure(lanes=1)
    project.script(worker="put pages.list home")
    project.commit()
    assert project.run(review=True).code == 1
    shutil.rmtree(project.root / ".git/frontier")
    assert project.run(review=True).code == 1
    project.git("switch", "-qc", "other")
    assert project.run(review=review).code == 1
    project.check("test -e pages.list")
    project.commit()
    assert project.run(review=review).code == 0


def test_a_task_is_held_by_itself_and_a_reopened_ticket_builds_its_tasks_again(project):
    ticket, first = project.ticket("01"), project.ticket("01/01")
    project.ticket("01/02")
    project.script(worker=["put a.txt one", "put b.txt two", "put c.txt three"])
    project.commit()
    revert(project, project.run(path=first).ticket("01")["merge"])
    assert f"task 01 {GONE}" in first_ticket(project).hold_reason

    reopen(project, first)
    whole = project.run()
    assert whole.code == 0, whole
    revert(project, whole.ticket("01")["merge"])
    reopen(project, ticket)
    assert (project.run().code, "c.txt" in project.files()) == (0, True)


def test_a_relay_whose_work_has_gone_waits_for_a_new_approval(project):
    project.commit()
    project.frontier("relay", "new", "shed", "--goal", "Sweep the shed.")
    command = ("relay", "run", "shed", "--yes", "--json")
    revert(project, project.frontier(*command).ticket("shed")["merge"])
    assert GONE in project.frontier("status", "--json").ticket("shed")["reason"]
    assert (project.frontier(*command).code, len(project.calls("relay"))) == (3, 1)
    assert "State: Needs help" in project.read(".frontier/relays/shed/status.md")

    charter = ".frontier/relays/shed/charter.md"
    project.write(charter, project.read(charter) + "\nOnce more.\n")
    assert (project.frontier(*command).code, "relay.txt" in project.files()) == (0, True)


def test_an_open_blocker_follows_its_commits(project):
    project.ticket("01")
    project.script(reviewer=[OBJECTS, ":"], lead=[OBJECTS, ":"])  # asked again, they would let it pass
    base = project.commit()
    assert project.run("--branch", "draft", review=True).code == 1
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "--no-edit", "draft")
    assert project.run(review=True).code == 1
    project.git("switch", "-qc", "squashed", base)
    project.git("merge", "-q", "--squash", "draft")
    project.commit()
    assert (project.run(review=True).code, len(project.calls("reviewer"))) == (1, 1)


def test_a_blocker_goes_with_the_work_that_it_was_about(project):
    project.ticket("01")
    project.script(reviewer=OBJECTS, lead=OBJECTS)
    project.commit()
    revert(project, project.run(review=True).ticket("01")["merge"])
    result = project.run(review=True)
    assert (result.code, result.json["review"]["findings"]) == (3, [])


@pytest.mark.parametrize("how", ["merged, with no ledger", "squashed"])
def test_work_with_no_verdict_is_reviewed_once(project, how):
    project.ticket("01")
    base = project.commit()
    assert project.run("--branch", "draft").code == 0
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-edit", "--squash" if how == "squashed" else "--no-ff", "draft")
    project.commit()
    if how != "squashed":
        shutil.rmtree(project.root / ".git/frontier")
    result = project.run(review=True)
    assert (result.code, result.json["review"]["base"]) == (0, base)
    assert (project.run(review=True).code, len(project.calls("reviewer"))) == (0, 1)


def test_a_pass_does_not_hold_where_its_fixes_are_missing(project):
    project.ticket("01")
    project.script(reviewer=[OBJECTS, ":", OBJECTS], lead=OBJECTS)
    project.commit()
    assert project.run(review=True).code == 1
    project.git("switch", "-qc", "mended")
    project.write("t01.txt", "mended\n")
    project.commit()
    project.script(lead=":")
    assert project.run(review=True).code == 0
    project.git("switch", "-q", "main")
    project.script(reviewer=OBJECTS, lead=OBJECTS)
    assert project.run(review=True).code == 1
