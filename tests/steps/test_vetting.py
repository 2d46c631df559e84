"""What a worker's step refuses, and what the worker is then told."""

import pytest

from frontier.model.events import Cause, Worked
from support.project import say
from support.scripts import BUILDS, history_has


@pytest.mark.parametrize(
    ("worker", "reason"),
    [
        pytest.param("echo 'Which database do you want?'; exit 0", "void", id="only a question"),
        pytest.param("put t01.txt; commit; exit 0", "void", id="no report"),
        pytest.param('put t01.txt; echo \'{"status": "done"}\'; kill -9 $$', "no usable report", id="killed"),
    ],
)
def test_a_worker_with_no_usable_report_is_not_done(project, invoke, worker, reason):
    project.ticket("01")
    project.script(worker=worker)
    event = invoke().work()
    assert event.cause is Cause.VOID and reason in event.reason


@pytest.mark.parametrize(
    "change",
    [
        "mkdir -p out; git mv src/a.txt out/a.txt; commit",
        "git mv docs/b.txt src/b.txt; commit",
        "mkdir -p out; mv src/a.txt out/moved.txt",
        "put src/new.txt; chmod +x docs/b.txt; commit",
        "put src/new.txt; ln -s b.txt docs/link; commit",
    ],
)
def test_a_change_that_leaves_the_footprint_is_refused_until_it_is_undone(project, invoke, change):
    project.write("src/a.txt", "a\n")
    project.write("docs/b.txt", "b\n")
    project.ticket("01", boundary="`src/`")
    project.script(worker=[change, ":"])
    steps = invoke()

    again = steps.send_back(steps.work())

    assert again.cause is Cause.REFUSED and "outside its footprint" in again.reason
    assert "outside its footprint" in project.calls("worker")[1]["prompt"]


def test_a_boundary_that_names_the_settings_lets_them_change(project, invoke):
    project.ticket("01", boundary="`frontier.toml`")
    project.script(worker="echo '# tuned' >> frontier.toml")
    steps = invoke()
    steps.land(steps.work())
    assert "# tuned" in project.read("frontier.toml")


@pytest.mark.parametrize(
    ("declared", "is_excused"),
    [("keeps markers: docs/t01.txt", False), ("I also reworded t01.txt.", False), ("keeps markers: t01.txt", True)],
)
def test_only_a_files_own_path_excuses_its_markers(project, invoke, declared, is_excused):
    project.ticket("01")
    markers = "printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n' > t01.txt; "
    project.script(worker=markers + say(status="done", deviations=[declared]))
    event = invoke().work()
    assert isinstance(event, Worked) if is_excused else event.cause is Cause.REFUSED


@pytest.mark.usefixtures("either_fence")
@pytest.mark.parametrize("declared", [False, True])
def test_dependencies_that_a_worker_installs_and_commits_go_back_to_it(project, invoke, declared):
    project.ticket("01")
    report = say(status="done", deviations=["It needs venv as a fixture."] * declared)
    project.script(worker=[f"put venv/pyvenv.cfg; put t; commit; {report}", "git reset -q main; rm -r venv"])
    steps = invoke()
    event = steps.work()
    steps.land(event if declared else steps.send_back(event))
    assert history_has(project, "pyvenv") == declared


def test_a_ticket_that_forbids_a_file_does_not_grant_it(project, invoke):
    path = project.ticket("01")
    project.write(path, project.read(path).replace("Build it.", "Build it. Never commit `.venv` or `dump.db`."))
    project.script(worker=[f"put .venv/pyvenv.cfg; {BUILDS}; head -c 2000000 /dev/zero > dump.db", "git reset -q main"])
    steps = invoke()
    worked = steps.send_back(steps.work())
    assert project.files(worked.head).isdisjoint({".venv/pyvenv.cfg", "dump.db"})


@pytest.mark.usefixtures("either_fence")
def test_a_commit_that_only_its_clone_of_a_submodule_has_goes_back_to_the_worker(project, invoke, tmp_path):
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("init", "-q", str(tmp_path / "dep"))
    for subject in ("One", "Two"):
        project.git("commit", "--allow-empty", "-m", subject, cwd=tmp_path / "dep")
    project.git("submodule", "add", str(tmp_path / "dep"), "dep")
    project.ticket("01")
    project.script(worker=["git -C dep commit -qm Own --allow-empty; commit", "git -C dep checkout -q HEAD~2; commit"])
    steps = invoke()

    steps.land(steps.send_back(steps.work()))

    assert "exists only in its worktree" in project.calls("worker")[1]["prompt"]
    assert project.git("rev-parse", "main:dep") == project.git("rev-parse", "HEAD~", cwd=tmp_path / "dep")
