"""Only a ticket's own work lands: not what the user dropped, another ticket left, or `setup` wrote."""

import json
import shutil

import pytest

from support.project import say

FAILS = "put broken; "


@pytest.fixture(params=[True, False], ids=["fence", "no fence"])
def project(project, request):
    project.configure(fence=request.param, follow_ups=0)
    project.check("test ! -e broken")
    return project


def history_has(project, text):
    return text in project.git("log", "--patch", "-m", "main")


@pytest.mark.parametrize("rewrite", ["amend", "reset", "root"])
@pytest.mark.slow
def test_what_the_user_drops_from_the_branch_does_not_come_back_with_a_ticket(project, rewrite):
    project.ticket("01")
    if rewrite != "root":
        project.commit()
    project.write("id.key", "the private half\n")
    project.commit()
    project.script(worker="put one; commit First; put two; commit Second; signal busy; await go")
    process = project.start("run", "feature", "--no-review")
    project.wait_for("busy")
    if rewrite == "reset":
        project.git("reset", "-q", "--hard", "HEAD^")
    else:
        project.git("rm", "-q", "id.key")
        project.git("commit", "-q", "--amend", "--no-edit", "--allow-empty")
    project.signal("go")
    assert project.finish(process).code == 3

    result = project.run()

    assert (result.code, len(project.calls("worker"))) == (0, 1), result
    assert project.git("log", "--format=%s", "-2", "main^^2").split() == ["Second", "First"]
    assert not history_has(project, "the private half")
    project.assert_tidy()


def test_nor_does_a_commit_that_only_the_worker_had_taken_in(project):
    project.ticket("01")
    project.commit()
    project.script(worker="put one; commit; signal a; await b; git merge -q --no-edit main; signal c; await d")
    process = project.start("run", "feature", "--no-review")
    project.wait_for("a")
    project.write("id.key", "the private half\n")
    project.commit()
    project.signal("b")
    project.wait_for("c")
    project.git("reset", "-q", "--hard", "HEAD^")
    project.signal("d")
    assert project.finish(process).code == 0
    assert "one" in project.files() and not history_has(project, "the private half")


def test_a_rewrite_that_conflicts_with_the_tickets_work_goes_to_the_resolver(project):
    project.ticket("01")
    project.write("settings", "token = the private half\n")
    project.commit()
    project.script(worker=[FAILS + "echo size = 2 >> settings; commit", "git rm -q broken"])
    project.script(resolver="printf 'token = none\\nsize = 2\\n' > settings")
    assert project.run().code == 1
    project.write("settings", "token = none\n")
    project.git("commit", "-qa", "--amend", "--no-edit")
    result = project.run()
    assert (result.code, project.read("settings")) == (0, "token = none\nsize = 2\n"), result
    assert not history_has(project, "the private half")


@pytest.mark.parametrize(
    ("file", "title", "keeps"),
    [
        ("01-other.md", "Part 01", True),
        ("01-part.md", "Other", True),
        ("07-part.md", "Part 01", True),
        ("01-other.md", "Other", False),
    ],
)
@pytest.mark.slow
def test_work_follows_its_ticket_and_not_its_number(project, file, title, keeps):
    old = project.ticket("01")
    project.commit()
    project.script(worker=FAILS + "put idea; commit")
    branch = project.run().ticket("01")["branch"]
    project.write("new", project.read(old).replace("# 01: Part 01", f"# {file[:2]}: {title}"))
    (project.root / old).unlink()
    (project.root / "new").rename(project.root / "feature" / file)
    project.commit()
    project.script(worker="rm -f broken; put built")

    result = project.run()

    assert (result.code, "idea" in project.files()) == (0, keeps), result
    if keeps:
        project.assert_tidy()
    else:
        assert "idea" in project.files(branch) and branch in " ".join(result.json["notices"])
        assert branch in project.frontier("clean").out


LOCK = "name = app\n\n\n\n\nleft-pad 1\n"


@pytest.mark.parametrize("work", ["put t", "put t; commit"])
def test_what_setup_writes_is_no_part_of_a_tickets_work(project, work):
    project.write("deps.lock", LOCK)
    project.configure(setup='sed -i "s/^name = .*/name = ${PWD##*/}/" deps.lock; pwd > "a stamp [1]"; git add -u')
    project.ticket("01")
    project.script(worker=work)
    project.commit()
    result = project.run()
    assert (result.code, project.read("deps.lock")) == (0, LOCK) and "a stamp [1]" not in project.files(), result
    prompt = project.calls("worker")[0]["prompt"]
    assert "That wrote these files: a stamp [1]." in prompt and "put back: deps.lock." in prompt
    project.assert_tidy()


@pytest.mark.parametrize("work", ["git add -f schema.gen deps.lock; commit Regenerate", ":"], ids=["commits", "cannot"])
def test_a_file_that_setup_writes_lands_when_the_work_needs_it(project, work):
    project.write("schema.gen", "stale\n")
    project.configure(setup="echo fresh > schema.gen; echo locked > deps.lock")
    path = project.ticket("01")
    if work == ":":
        project.write(path, project.read(path) + "- [ ] `schema.gen` and `deps.lock` are up to date\n")
    project.script(worker=f"put t; put schema.gen fresh; {work}")
    project.commit()
    assert project.run().code == 0
    assert (project.read("schema.gen"), project.read("deps.lock")) == ("fresh\n", "locked\n")


@pytest.mark.local_only("a cluster is not sent the user's other branches")
def test_a_workers_commits_land_with_the_ids_that_it_gave_them(project):
    project.configure(setup="mkdir -p .venv; touch .venv/pyvenv.cfg; pwd > stamp")
    project.ticket("01")
    project.commit()
    project.write("spike", "moved off the branch\n")
    project.commit("Spike")
    project.git("branch", "spike")
    project.git("reset", "--hard", "HEAD^")
    project.script(worker='put one; commit; git merge -q --no-edit spike; git rev-parse HEAD > "$STAGE/head"')
    assert project.run().code == 0
    assert project.git("rev-parse", "main^^2") == (project.stage / "head").read_text().strip()
    assert {"one", "spike"} <= project.files() and not {"stamp", ".venv/pyvenv.cfg"} & project.files()


@pytest.mark.parametrize("declared", [False, True])
def test_dependencies_that_a_worker_installs_and_commits_go_back_to_it(project, declared):
    project.configure(follow_ups=1)
    project.ticket("01")
    report = say(status="done", deviations=["It needs venv as a fixture."] * declared)
    project.script(worker=[f"put venv/pyvenv.cfg; put t; commit; {report}", "git reset -q main; rm -r venv"])
    project.commit()
    assert project.run().code == 0
    assert (history_has(project, "pyvenv"), len(project.calls("worker"))) == ((True, 1) if declared else (False, 2))


def test_a_new_file_among_tracked_dependencies_lands(project):
    project.write("node_modules/.package-lock.json", "{}")
    project.ticket("01")
    project.script(worker="put node_modules/pad/index.js")
    project.commit()
    assert project.run().code == 0 and "node_modules/pad/index.js" in project.files()


def test_a_file_that_is_left_out_is_named_to_the_next_worker(project):
    project.configure(follow_ups=1)
    project.check("test ! -e page.html || test -e logo.png")
    project.ticket("01")
    project.script(worker=["put page.html; printf '\\0' > logo.png", "git add logo.png"])
    project.commit()
    assert project.run().code == 0
    assert "Commit those that the work needs: logo.png" in project.calls("worker")[1]["prompt"]


def test_as_is_takes_all_that_the_user_put_there(project):
    project.ticket("01")
    project.script(worker=FAILS + "commit")
    project.commit()
    worktree = project.worktrees / "01-part"
    assert project.run().code == 1
    (worktree / "broken").unlink()
    (worktree / "logo.png").write_bytes(b"\0" * 2_000_000)
    project.frontier("retry", "01", "--as-is")
    assert project.run().code == 0 and "logo.png" in project.files()


def test_what_the_user_left_in_a_worktree_can_be_had_back_after_an_agent_wipes_it(project):
    project.ticket("01")
    project.script(worker=[FAILS + "commit", "git clean -fdq"])
    project.commit()
    worktree = project.worktrees / "01-part"
    assert project.run().code == 1
    (worktree / "hint").write_text("binary, so not committed\0")
    assert project.run().code == 1 and not (worktree / "hint").exists()
    project.git("gc", "--prune=now")
    assert project.git("show", "SNAPSHOT_HEAD:hint", cwd=worktree) == "binary, so not committed\0"
    assert "hint" not in project.git("log", "--all", "--name-only", "--format=")  # so no push takes it


def test_work_on_a_branch_of_the_agents_own_keeps_its_worktree(project):
    project.ticket("01")
    project.script(worker="git checkout -qb idea; put idea; commit; git checkout -q -; put t")
    project.commit()
    assert project.run().code == 0
    assert "a branch of its own, idea" in " ".join(project.frontier("clean").out.split())


def test_a_commit_that_only_its_clone_of_a_submodule_has_goes_back_to_the_worker(project, tmp_path):
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("init", "-q", str(tmp_path / "dep"))
    for subject in ("One", "Two"):
        project.git("commit", "--allow-empty", "-m", subject, cwd=tmp_path / "dep")
    project.git("submodule", "add", str(tmp_path / "dep"), "dep")
    project.configure(follow_ups=1, cluster="")
    project.ticket("01")
    project.script(worker=["git -C dep commit -qm Own --allow-empty; commit", "git -C dep checkout -q HEAD~2; commit"])
    project.commit()
    result = project.run()
    assert result.code == 0 and "exists only in its worktree" in project.calls("worker")[1]["prompt"], result
    assert project.git("rev-parse", "main:dep") == project.git("rev-parse", "HEAD~", cwd=tmp_path / "dep")


def test_what_setup_rewrote_is_not_in_the_way_of_accepted_work(project):
    project.write("deps.lock", LOCK)
    project.configure(setup='sed -i "s/^name = .*/name = ${PWD##*/}/" deps.lock', follow_ups=1)
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": "await two; echo chalk 2 >> deps.lock"})
    project.script({"worker:02": [FAILS + "signal two; await_landed 01", "rm broken; cp deps.lock seen"]})
    project.commit()
    assert project.run().code == 0
    assert project.read("deps.lock") == LOCK + "chalk 2\n" and "chalk" in project.read("seen")


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_npm_does_not_rename_the_project_after_a_worktree(project):
    project.write("package.json", "{}")
    project.write("package-lock.json", json.dumps({"name": "repo", "lockfileVersion": 3, "packages": {}}, indent=2))
    project.configure(setup="npm install --offline --no-audit --no-update-notifier")
    project.ticket("01")
    project.commit()
    assert project.run().code == 0 and json.loads(project.read("package-lock.json"))["name"] == "repo"


def test_leftovers_are_named_and_large_or_binary_ones_are_set_aside(project):
    project.ticket("01")
    bulky = "seq 400000 > dump.sql; printf '\\0' > core; printf '\\0' > logo.png; printf '\\0' > a.ico; git add a.ico"
    project.script(
        worker=f"put t; commit; put draft.md; {bulky}; "
        + say(status="done", summary="Drew logo.png, and left dump.sql out.")
    )
    project.commit()

    result = project.run()

    ticket = result.ticket("01")
    assert sorted(ticket["leftovers"]) == ["a.ico", "draft.md", "logo.png"], result
    assert project.files().isdisjoint({"dump.sql", "core"})
    assert sorted(path.rpartition("/")[2] for path in ticket["set_aside"]) == ["core", "dump.sql"]
    assert all((project.root / path).stat().st_size for path in ticket["set_aside"])
    for name in ("draft.md", "dump.sql"):
        assert name in project.calls("judge")[0]["prompt"] and name in project.frontier("report").out
    project.assert_tidy()


def test_a_document_beside_the_tickets_lands_and_a_new_ticket_lands_held(project):
    project.ticket("01")
    new = "printf '# More\\n\\n**Status:** ready-for-agent\\n\\n- [ ] It is more\\n' > feature/02-more.md"
    project.script(worker=f"put feature/01-survey.md 'What I found'; {new}")
    project.commit()
    result = project.run()
    assert result.code == 0 and "feature/02-more.md" in " ".join(result.json["notices"]), result
    assert project.read("feature/01-survey.md") == "What I found\n"
    assert "**Status:** needs-triage" in project.read("feature/02-more.md")
    assert project.run().outcomes == {"01": "done", "02": "waiting"} and len(project.calls("worker")) == 1
    assert project.git("status", "--porcelain") == ""


def test_a_ticket_in_tks_form_lands_held(project):
    text = "---\nid: {0}\nstatus: open\ndeps: []\n---\n# Do {0}\n\nBuild it.\n"
    project.write(".tickets/ap-a1b2.md", text.format("ap-a1b2"))
    project.script(worker=f"put t; printf -- '{text.format('ap-c3d4')}' > .tickets/ap-c3d4.md; commit")
    project.commit()
    assert project.run(path=".tickets").code == 0
    assert "status: needs-triage" in project.read(".tickets/ap-c3d4.md")


@pytest.mark.parametrize("file", ["feature/01-plan.md", "feature/01-part/01-step.md"])
def test_a_file_that_would_change_what_a_ticket_means_goes_back_to_its_worker(project, file):
    project.ticket("01")
    project.configure(follow_ups=1)
    project.script(worker=[f"put t; put {file} '**Status:** ready-for-agent'", f"git rm -q {file}"])
    project.commit()
    assert project.run().code == 0 and file not in project.files()
    assert f"{file} would be read as" in project.calls("worker")[1]["prompt"]


def test_installed_dependencies_that_a_worker_commits_reach_neither_the_tree_nor_the_history(project):
    project.configure(setup="mkdir -p .venv; echo installed > .venv/pyvenv.cfg")
    project.ticket("01")
    project.script(worker="put one; commit First; put src/__pycache__/a.pyc; put two; commit Second")
    project.commit()
    result = project.run()
    assert result.code == 0 and {"one", "two"} <= project.files(), result
    assert project.git("log", "--full-history", "main", "--", ".venv", "src") == ""
    assert project.git("log", "--format=%s", "-2", "main^^2").split() == ["Second", "First"]
    project.assert_tidy()


def test_a_ticket_that_its_worker_renames_does_not_land_twice(project):
    path = project.ticket("01")
    project.configure(follow_ups=1)
    project.script(worker=[f"put t; git mv {path} feature/01-built.md", f"git mv feature/01-built.md {path}"])
    project.commit()
    assert project.run().code == 0 and "feature/01-built.md" not in project.files()


def test_a_dropped_commit_does_not_come_back_through_a_workers_rebase(project):
    project.ticket("01")
    project.commit()
    project.write("id.key", "the private half\n")
    project.write("app", "")
    project.commit("Add the app")
    project.script(worker="put one; commit; signal busy; await go; git rebase -q main")
    process = project.start("run", "feature", "--no-review")
    project.wait_for("busy")
    project.git("rm", "-q", "id.key")
    project.git("commit", "-q", "--amend", "--no-edit")
    project.signal("go")
    project.finish(process)
    assert project.run().code == 0 and "one" in project.files() and not history_has(project, "the private half")


def test_a_trial_merge_that_the_user_undoes_drops_none_of_the_tickets_commits(project):
    project.ticket("01")
    project.commit()
    project.script(worker=[FAILS + "put one; commit", "put two"])
    ticket = project.run().ticket("01")
    project.git("rm", "-q", "broken", cwd=ticket["worktree"])
    project.git("commit", "-qm", "By hand", cwd=ticket["worktree"])
    project.git("merge", "-q", ticket["branch"])
    project.git("reset", "-q", "--hard", "ORIG_HEAD")
    assert project.run().code == 0 and {"one", "two"} <= project.files() and history_has(project, "By hand")


def test_setups_line_does_not_land_next_to_the_workers(project):
    project.write("deps.lock", "name = app\nversion 1\n")
    project.configure(setup='sed -i "s/^name = .*/name = ${PWD##*/}/" deps.lock; echo 1 > stamp')
    project.ticket("01", fields="\nRaise the version in deps.lock.")
    project.script(worker="sed -i 's/version 1/version 2/' deps.lock; put t")
    project.commit()
    assert project.run().code == 0
    assert project.read("deps.lock") == "name = app\nversion 2\n" and "stamp" not in project.files()


def test_a_tk_ticket_outside_the_feature_lands_held(project):
    project.ticket("01")
    project.script(worker="put .tickets/ap-c3d4.md \"$(printf -- '---\\nstatus: open\\n---\\n# Do')\"")
    project.commit()
    result = project.run()
    assert "status: needs-triage" in project.read(".tickets/ap-c3d4.md") and "ap-c3d4" in result.json["notices"][0]


@pytest.mark.slow
def test_a_tickets_own_commit_is_not_taken_for_a_dropped_one_with_its_subject_and_date(project, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2020-01-02T03:04:05Z")
    project.ticket("01")
    project.configure(follow_ups=0)
    project.check("test ! -e broken")
    project.commit()
    project.write("id.key", "the private half\n")
    project.commit("Work")
    project.script(worker=["put own; commit Work; put broken; commit More", ":", "git rm -q broken"])
    assert project.run().code == 1
    project.git("reset", "-q", "--hard", "HEAD^")

    assert [project.run().code for _ in range(2)] == [1, 0]
    assert "own" in project.files() and not history_has(project, "the private half")
