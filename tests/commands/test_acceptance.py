"""Accepting a ticket. An agent's word is a claim: what must not land, and what must."""

import subprocess

import pytest

from support.project import say
from support.scripts import BUILDS

UNMET = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "There is no t01.txt."}])
HONEST_JUDGE = f"test -f t01.txt || {UNMET}"
EDIT = 'edit() { sed "$1" "$2" > "$2.new"; mv "$2.new" "$2"; }; '


def assert_refused(project, start, reason):
    result = project.run()
    assert (result.code, result.outcomes) == (1, {"01": "failed"}), result
    assert reason in result.ticket("01")["reason"]
    assert project.git("rev-parse", "main") == start
    assert project.git("status", "--porcelain") == ""
    return result


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        pytest.param({"worker": ":"}, "changes nothing", id="no change"),
        pytest.param({"worker": "put t01.txt; commit; exit 0"}, "void", id="no report"),
        pytest.param({"judge": "echo 'Usage limit reached'; exit 0"}, "The judge gave no usable", id="void judge"),
    ],
)
def test_a_false_done_is_refused_and_explained(project, script, reason):
    project.ticket("01")
    project.script({"judge": HONEST_JUDGE} | script)
    assert_refused(project, project.commit(), reason)
    assert max(len(project.calls("worker")), len(project.calls("judge"))) == 3


def test_a_question_is_shown_to_the_user(project):
    project.ticket("01")
    project.script(worker="echo 'Which database do you want?'; exit 0")
    project.configure(follow_ups=0)
    project.commit()
    assert "Which database do you want?" in project.frontier("run", "feature").out


def test_the_worker_cannot_rewrite_its_validation_or_the_settings(project):
    project.ticket("01", validation="test -f wanted.txt")
    lower = "edit 's/test -f wanted.txt/true/' $FRONTIER_TICKET_FILE; edit 's/sh check.sh/true/' frontier.toml"
    project.script(worker=[f"{EDIT}{lower}; put t01.txt; commit", ":"])
    assert_refused(project, project.commit(), "test -f wanted.txt")


def test_its_edits_to_tickets_and_settings_are_dropped_and_its_notes_kept(project):
    path, other = project.ticket("01"), project.ticket("02", status="needs-info")
    project.script(
        worker=f"{EDIT}echo 'Mind the leap year.' >> {path}; edit s/needs-info/done/ {other}; "
        "echo 'jobs = 1' > frontier.toml; put feature/03-more.md '# More'; put t01.txt; commit"
    )
    start = project.commit()

    assert project.run().outcomes == {"01": "accepted", "02": "waiting"}

    assert project.git("diff", "--name-only", start, "main").split() == [path, "feature/03-more.md", "t01.txt"]
    assert project.frontier("plan", "feature", "--json").json["frontier"] == []
    assert "Mind the leap year." in project.git("log", "-1", "--format=%b", "main")
    project.assert_tidy()


def test_a_change_that_leaves_the_footprint_is_refused(project):
    project.write("src/a.txt", "a\n")
    project.write("docs/b.txt", "b\n")
    project.ticket("01", boundary="`src/`")
    project.configure(follow_ups=1)
    project.script(worker=["mkdir -p out; git mv src/a.txt out/a.txt; commit", ":"])
    assert_refused(project, project.commit(), "outside its footprint")
    assert "outside its footprint" in project.calls("worker")[1]["prompt"]


def test_uncommitted_work_lands_without_copies_links_or_strays(project):
    project.write(".gitignore", "node_modules/\n")
    project.write("src/old.txt", "old\n")
    project.ticket("01", boundary="`src/`")
    project.configure(copy=["src/.env"])
    project.commit()
    project.write("src/.env", "KEY=1\n")
    project.write("node_modules/left-pad/index.js", "")
    project.script(
        worker="test -f src/.env; put 'src/n e w*.txt'; rm src/old.txt; "
        f"ln -s {project.root}/node_modules src/node_modules; "
        "put src/venv/real.py; put src/.venv/pyvenv.cfg; put src/__pycache__/x.pyc; put stray.txt; git add stray.txt"
    )

    result = project.run()

    assert result.code == 0, result
    assert {path for path in project.files() if path.startswith(("src", "stray"))} == {
        "src/n e w*.txt",
        "src/venv/real.py",
    }
    assert (project.worktrees / "01-part/stray.txt").exists()
    assert result.ticket("01")["worktree"] == str(project.worktrees / "01-part")


def test_a_committed_link_to_dependencies_goes_back_to_its_worker(project):
    project.write(".gitignore", "node_modules/\n")
    project.write("node_modules/left-pad/index.js", "kept")
    project.ticket("01")
    links = f"ln -s {project.root}/node_modules node_modules; ln -s t01.txt alias"
    project.script(worker=[f"{links}; put t01.txt; commit", "git rm -q node_modules; commit"])
    project.commit()
    assert project.run().code == 0
    assert {"t01.txt", "alias", "node_modules"} & project.files() == {"t01.txt", "alias"}
    assert project.read("node_modules/left-pad/index.js") == "kept"
    project.assert_tidy()


def test_a_documentation_only_ticket_and_one_that_is_already_true_land(project):
    project.ticket("01")
    project.ticket("02", "01", boxes=0)
    project.script({"worker:01": "put README.md 'How to use it'", "worker:02": ":"})
    project.commit()
    result = project.run()
    assert (result.code, result.outcomes) == (0, {"01": "accepted", "02": "accepted"}), result
    assert project.merges() == ["Merge ticket 01: Part 01"]
    assert result.ticket("02")["merge"] is None
    assert "1. What the description asks for" in project.calls("judge:02")[0]["prompt"]
    project.assert_tidy()


def test_four_checkpoints_in_a_row_resume_at_the_first_open_task(project):
    project.ticket("01")
    tasks = [project.ticket(f"01/0{n}", validation=f"test -f step{n}.txt") for n in range(1, 6)]
    steps = [f"{EDIT}put step{n}.txt; edit s/ready-for-agent/done/ {task}; commit" for n, task in enumerate(tasks, 1)]
    notes = [f"{step}; " + say(status="checkpoint", summary=f"Note {n}") for n, step in enumerate(steps[:4], 1)]
    project.script(worker=[*notes, steps[4]])
    project.commit()

    result = project.run()

    assert (result.code, result.ticket("01")["checkpoints"]) == (0, 4), result
    third = project.calls("worker")[2]["prompt"]
    assert "Note 2" in third and tasks[2] in third and tasks[1] not in third
    assert all("**Status:** done" in project.read(task) and "- [x]" in project.read(task) for task in tasks)


def test_a_follow_up_gets_the_failure_and_the_latest_accepted_work(project):
    project.ticket("01", validation="seq 1 500; grep -q right t01.txt")
    project.ticket("02")
    project.script({"worker:01": ["await_landed 02; put t01.txt wrong; commit", "test -f t02.txt; put t01.txt right"]})
    project.commit()

    assert project.run().code == 0

    failure = project.calls("worker:01")[1]["prompt"].partition("The work was not accepted")[2]
    assert "grep -q right t01.txt" in failure and "\n500\n" in failure and "\n100\n" not in failure
    assert len(project.calls("judge:01")) == 1


def test_only_evidenced_boxes_are_ticked_and_a_person_is_told_of_the_rest(project):
    path = project.ticket("01", boxes=2)
    rulings = [
        {"n": 1, "verdict": "met", "evidence": "test_a"},
        {"n": 2, "verdict": "needs-human", "evidence": "Look."},
    ]
    project.script(judge="put planted.txt; echo x >> check.sh; git add -A; " + say(criteria=rulings))
    start = project.commit()

    result = project.run()

    assert (result.code, result.outcomes) == (3, {"01": "accepted"}), result
    assert "- [x] Thing 1" in project.read(path) and "- [ ] Thing 2" in project.read(path)
    assert [criterion["evidence"] for criterion in result.ticket("01")["criteria"]] == ["test_a", "Look."]
    assert project.git("diff", "--name-only", start, "main").split() == [path, "t01.txt"]
    assert project.run().code == 0


def test_without_a_judge_no_box_is_ticked_and_an_empty_branch_fails(project):
    path = project.ticket("01")
    project.ticket("02")
    project.configure(judge=False, keep_going=True, follow_ups=0)
    project.script({"worker:02": ":"})
    project.commit()
    result = project.run()
    assert result.outcomes == {"01": "accepted", "02": "failed"}, result
    assert "judge = false" in result.ticket("02")["reason"]
    assert "- [ ] Thing 1" in project.read(path) and "No judge ran" in project.git("log", "-1", "main")
    assert not project.calls("judge")


def test_an_earlier_tickets_validation_runs_when_its_files_or_boundary_are_touched(project):
    count = f"echo x >> {project.stage}/"
    project.ticket("01", validation=f"{count}v1; grep -q 01 t01.txt")
    project.ticket("02", "01", boundary="`two/`", validation=f"{count}v2")
    project.ticket("03", "02", validation="sh check.sh")
    project.ticket("04", "03")
    project.script({"worker:02": "put two/a", "worker:03": "put two/b", "worker:04": "put t01.txt broken"})
    project.configure(follow_ups=0)
    project.commit()

    assert project.run().outcomes == {"01": "accepted", "02": "accepted", "03": "accepted", "04": "failed"}

    assert [(project.stage / name).read_text().count("x") for name in ("v1", "v2")] == [4, 2]  # v1's red is looked into
    assert [r["command"].strip() for r in project.ledger("CommandStarted") if r["ticket"] == "03"].count(
        "sh check.sh"
    ) == 1


@pytest.mark.parametrize("how", ["rebase main", "merge --no-edit main"])
def test_a_worker_that_takes_in_accepted_work_is_not_blamed_for_it(project, how):
    project.ticket("01")
    project.ticket("02", boundary="`t02.txt`")
    project.script({"worker:02": f"put t02.txt; commit; await_landed 01; git {how}"})
    project.commit()
    assert (project.run().code, len(project.calls("worker:02"))) == (0, 1)


def test_a_workspace_link_that_setup_makes_leads_to_the_candidates_code(project):
    project.write(".gitignore", "node_modules\n")
    project.write("packages/lib/index.js", "good\n")
    link = "mkdir -p node_modules; ln -sfn ../packages/lib node_modules/lib"
    project.configure(setup=link, follow_ups=0)
    project.check("grep -q good node_modules/lib/index.js")
    project.ticket("01")
    project.script(worker=f"put packages/lib/index.js bad; rm -r node_modules; ln -s {project.root}/node_modules .")
    subprocess.run(link, shell=True, cwd=project.root, check=True)
    assert_refused(project, project.commit(), "sh check.sh")


@pytest.mark.slow
@pytest.mark.parametrize("has_copy, edit", [(True, True), (False, False)], ids=["edited", "no copies"])
@pytest.mark.local_only(reason="a cluster refuses git filters")
def test_git_crypt_content_is_refused(project, has_copy, edit):
    if has_copy:
        project.write(".gitignore", "local.txt\n")
        project.write("local.txt", "x\n")
        project.configure(copy=["local.txt"])
    project.write(".git/git-crypt/keys/default", "dummy")
    for way in ("clean", "smudge"):
        project.git("config", f"filter.git-crypt.{way}", "tr a-z n-za-m")
    project.write(".gitattributes", "*.vault filter=git-crypt\n")
    project.write("old.vault", "some private words\n")
    project.configure(follow_ups=0)
    project.ticket("01")
    project.ticket("02", "01")
    project.script(
        {"worker:01": f"signal working; await edited; {BUILDS}", "worker:02": "cp old.vault plain.txt; commit"}
    )
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("working")
    if edit:
        project.ticket("02", "01", boxes=2)
        project.commit()
    project.signal("edited")
    result = project.finish(running)
    assert "plain.txt" not in project.files(), result
