"""`frontier undo`."""

import pytest

from support.project import say
from support.scripts import text_files


@pytest.fixture
def built(project):
    """02 needs 01, and 03 needs nothing."""
    project.ticket("01", validation="test -e t01.txt")
    project.ticket("02", "01")
    project.ticket("03")
    project.commit()
    return project


@pytest.mark.parametrize("ignored", [False, True])
def test_it_reverts_and_holds_with_no_agent_and_the_tickets_can_be_built_again(built, ignored):
    if ignored:
        built.git("rm", "-rq", "--cached", "feature")
        built.write(".gitignore", "feature/\n")
        built.commit()
    built.run()
    before, calls = built.git("rev-parse", "main"), len(built.calls())

    result = built.frontier("undo", "1", "02")

    assert (result.code, len(built.calls())) == (0, calls), result
    assert {file for file in built.files() if file.endswith(".txt")} == {"t03.txt"}
    assert built.merges()[-2:] == ["Undo ticket 02: Part 02", "Undo ticket 01: Part 01"]
    built.git("merge-base", "--is-ancestor", before, "main")
    built.assert_tidy()
    assert built.run().outcomes == {"01": "waiting", "02": "waiting", "03": "done"}
    for path in "feature/01-part.md", "feature/02-part.md":
        built.write(path, built.read(path).replace("needs-triage", "ready-for-agent"))
    built.commit()
    result = built.run()
    assert result.code == 0 and {"t01.txt", "t02.txt"} <= built.files(), result


def test_it_refuses_and_says_what_would_fit(built):
    built.ticket("04", status="needs-triage")
    built.commit()
    built.run()
    before = built.git("rev-parse", "main")
    for name, said in ("01", "add 02 to the command"), ("07", "Its tickets are"), ("04", "no work"):
        result = built.frontier("undo", name)
        assert (result.code, built.git("rev-parse", "main")) == (2, before) and said in result.err, result


def test_a_revert_that_is_red_does_not_land_until_the_user_has_mended_it(built):
    built.run()
    built.check("test -e t03.txt || test -e instead.txt")
    before = built.commit()

    result = built.frontier("undo", "feature/03-part.md", "--json")

    assert (result.code, built.git("rev-parse", "main")) == (1, before), result
    built.write(f"{result.ticket('03')['worktree']}/instead.txt", "")
    assert built.frontier("undo", "03").code == 0 and "t03.txt" not in built.files()


def test_a_conflict_goes_to_the_resolver(project):
    project.write("list.txt", "first\n")
    project.ticket("01")
    project.script(worker="echo one >> list.txt", resolver="printf 'first\\nmine\\n' > list.txt")
    project.commit()
    project.run()
    project.write("list.txt", "first\none\nmine\n")
    project.commit()
    result = project.frontier("undo", "01")
    assert (result.code, project.read("list.txt")) == (0, "first\nmine\n"), result
    assert "Undo ticket 01" in project.calls("resolver")[0]["prompt"]


def test_a_ticket_that_landed_a_task_at_a_time_is_undone_whole(project):
    for id in "01", "01/01", "01/02":
        project.ticket(id)
    project.script(worker=["put first.txt", "put second.txt"])
    project.commit()
    project.run(path="feature/01-part/01-part.md")
    project.run()
    result = project.frontier("undo", "01")
    assert result.code == 0 and not {"first.txt", "second.txt"} & project.files(), result
    assert "needs-triage" in project.read("feature/01-part.md")


@pytest.mark.slow
def test_undo_reverts_every_task_of_a_ticket_when_eager_is_set(project):
    for id in "01", "01/01", "01/02":
        project.ticket(id)
    project.configure(eager=True)
    project.script(worker=["put a.txt", "put b.txt"])
    project.commit()
    for task in "01", "02":
        assert project.run(path=f"feature/01-part/{task}-part.md").code == 0
    result = project.frontier("undo", "01")
    assert (result.code, {"a.txt", "b.txt"} & project.files()) == (0, set()), result


@pytest.mark.slow
def test_undo_names_the_setting_for_a_subject_that_a_hook_rejects(project):
    project.ticket("01")
    project.commit()
    assert project.run().code == 0
    project.hook("commit-msg", '! grep -q "^Undo" "$1"')
    result = project.frontier("undo", "01")
    assert result.code == 2 and "[subjects] undo" in result.err, result


def test_undo_reverts_every_ticket_that_it_names(chain):
    chain.configure(eager=True)
    chain.commit()
    assert chain.run().code == 0
    result = chain.frontier("undo", "01", "02")
    assert (result.code, text_files(chain)) == (0, set()), result


@pytest.mark.slow
def test_a_revert_that_its_resolver_has_emptied_is_not_called_undone(project):
    project.write("list.txt", "first\n")
    project.ticket("01")
    keeps = say(status="done", summary="Resolved.", deviations=["Kept the accepted list.txt"])
    project.script(worker="echo one >> list.txt", resolver=f"git checkout --theirs list.txt; {keeps}")
    project.commit()
    project.run()
    project.write("list.txt", "first\none\nmine\n")
    project.commit()
    result = project.frontier("undo", "01")
    assert result.code != 0 or "one" not in project.read("list.txt"), result


@pytest.mark.slow
def test_a_ticket_edit_during_an_undo_is_not_overwritten(project):
    path = project.ticket("01")
    project.check('[ ! -e "$STAGE/signal-undoing" ] || { signal checking; await go; }')
    project.commit()
    project.run()
    project.signal("undoing")
    running = project.start("undo", "01")
    project.wait_for("checking")
    project.write(path, project.read(path).replace("Build it.", "Build it with Decimal."))
    project.commit("Reword")
    project.signal("go")
    result = project.finish(running)
    assert "Decimal" in project.read(path), result


@pytest.mark.slow
def test_undo_calls_no_reviewer_where_it_touches_a_sensitive_ticket(project):
    project.ticket("01", fields="**Sensitive:** yes", boundary="- `src/`")
    project.ticket("02")
    project.script(worker="put src/t$FRONTIER_TICKET.txt; commit")
    project.commit()
    assert project.run().code == 0
    calls = project.calls()
    assert (project.frontier("undo", "02").code, project.calls()) == (0, calls)
