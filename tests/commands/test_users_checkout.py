"""The user's checkout is theirs, also during a run."""

import pytest

from support.project import say
from support.scripts import BUILDS, start_run, text_files


@pytest.fixture
def during(project):
    """Runs a ticket that changes shared.txt and adds out/new.txt, calling `act` while it is being judged."""
    project.write(".gitignore", "*.log\n")
    for name in ("shared.txt", "mine.txt", "staged.txt"):
        project.write(name, "one\n")
    project.ticket("01")
    project.script(worker="put shared.txt two; put out/new.txt; put kept.log; git add -f kept.log; commit")
    project.script(judge="signal judging; await acted")
    project.commit()

    def run(act):
        process = project.start("run", "feature", "--json", "--no-review")
        project.wait_for("judging")
        act()
        project.signal("acted")
        return project.finish(process)

    return run


def test_edits_elsewhere_are_left_as_they_are(project, during):
    def act():
        project.write("staged.txt", "staged\n")
        project.git("add", "staged.txt")
        for name in ("mine.txt", "notes/todo.md", "debug.log"):
            project.write(name, "mine\n")

    assert during(act).code == 0
    assert project.git("status", "--porcelain", "--ignored").splitlines() == [
        " M mine.txt",
        "M  staged.txt",
        "?? notes/",
        "!! debug.log",
    ]
    assert project.read("shared.txt") == "two\n"


@pytest.mark.parametrize("path", ["shared.txt", "out/new.txt", "kept.log", "deleted"])
def test_files_in_the_way_win_and_the_work_lands_later(project, during, path):
    project.git("config", "merge.autoStash", "true")
    file = project.root / path.replace("deleted", "shared.txt")

    result = during(file.unlink if path == "deleted" else lambda: project.write(path, ""))

    assert (result.code, result.outcomes, project.merges()) == (3, {"01": "waiting"}, []), result
    assert file.name in result.json["reason"] and project.git("stash", "list") == ""
    assert project.run().code == 3
    assert not file.exists() if path == "deleted" else file.read_text() == ""
    file.unlink(missing_ok=True)
    project.git("restore", ".")
    assert (project.run().code, len(project.calls())) == (0, 2)


def test_a_commit_of_the_users_is_built_upon_and_tested(project, during):
    project.git("config", "branch.main.mergeOptions", "--squash")

    def act():
        project.write("mine.txt", "committed\n")
        project.commit("Mine")

    result = during(act)

    assert result.code == 0 and project.notices() == ["branch-moved"] and len(result.json["notices"]) == 1, result
    assert project.git("log", "-1", "--format=%s", result.ticket("01")["merge"] + "^") == "Mine"
    assert [r["ticket"] for r in project.ledger("CommandStarted")] == ["", "01", "01"]


def test_after_a_branch_switch_the_integration_branch_moves_and_the_checkout_does_not(project, during):
    result = during(lambda: project.git("switch", "-qc", "other"))
    assert (result.code, len(project.merges("main")), project.merges("other")) == (0, 1, []), result
    assert (project.read("shared.txt"), project.git("status", "--porcelain")) == ("one\n", "")


def test_a_branch_that_was_reset_stops_the_run(project, during):
    project.commit("To be taken back")
    result = during(lambda: project.git("reset", "-q", "--hard", "HEAD~"))
    assert result.code == 3 and "reset or rewritten" in result.json["reason"], result
    assert "To be taken back" not in project.git("log", "--format=%s", "main")


def test_nothing_of_frontiers_shows_in_the_checkout(project, during):
    seen = []
    assert during(lambda: seen.append(project.git("status", "--porcelain", "--ignored"))).code == 0
    assert seen == [""]


def test_a_path_or_branch_that_frontier_did_not_make_is_never_touched(project):
    project.ticket("01")
    start = project.commit()
    project.git("branch", "frontier/feature/01-part")
    for name in ("01-part", "lane-1"):
        (project.worktrees / name).mkdir(parents=True)
        (project.worktrees / name / "precious").write_text("mine")

    result = project.run()

    assert (result.code, result.ticket("01")["branch"]) == (0, "frontier/feature/01-part-2"), result
    assert project.frontier("clean").out == "Nothing to clean.\n"
    assert project.git("rev-parse", "frontier/feature/01-part") == start
    assert sorted(str(p.relative_to(project.worktrees)) for p in project.worktrees.glob("*/*")) == [
        "01-part/precious",
        "lane-1/precious",
    ]


def test_clean_removes_only_what_is_merged_and_clean(project):
    for id in ("01", "02", "03"):
        project.ticket(id, boundary="`src/`")
    project.write(".gitignore", "*.log\n")
    project.configure(follow_ups=0)
    project.git("config", "status.showUntrackedFiles", "no")
    project.script(
        {
            "worker:01": "put src/a; put stray.txt",
            "worker:02": "put src/b; commit; exit 1",
            "worker:03": "put findings.log; " + say(status="needs-triage"),
        }
    )
    project.commit()
    assert project.run("--keep-going").code == 1
    kept = project.frontier("clean").out
    assert all(why in kept for why in ("uncommitted files: stray.txt", "not merged", "not accepted")), kept

    (project.worktrees / "01-part/stray.txt").unlink()
    project.git("merge", "-q", "--no-edit", "frontier/feature/02-part")
    assert project.frontier("clean", "--dry-run").out.count("Would remove") == 2
    assert len(list(project.worktrees.iterdir())) == 3
    assert project.frontier("clean").out.count("Removed") == 2
    assert [path.name for path in project.worktrees.iterdir()] == ["03-part"]
    assert project.git("branch", "--list", "frontier*", "--format=%(refname:short)") == "frontier/feature/03-part"


def test_what_the_user_has_reverted_does_not_come_back_with_a_ticket(project):
    project.ticket("01")
    merging = "git merge -q --no-edit $(latest)"
    project.script(worker=f"signal working; await added; {merging}; signal merged; await go; {BUILDS}")
    project.commit()
    running = start_run(project, "--no-review")
    project.wait_for("working")
    project.write("oops.txt", "x")
    project.commit("Oops")
    project.signal("added")
    project.wait_for("merged")
    project.git("revert", "--no-edit", "HEAD")
    project.signal("go")
    result = project.finish(running)
    assert (result.code, text_files(project)) == (0, {"t01.txt"}), result
