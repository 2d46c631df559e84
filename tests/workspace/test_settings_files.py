"""Which files secrets are learnt from, and when. Every value here is a dummy."""

import asyncio
import json
import os

import pytest

from frontier.git.repo import Repo
from frontier.jobs.secrets import Secrets
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.settings_files import learn_secrets
from support.project import say

DUMMY = "dummy0value1for2tests"
OTHER = "dummy3other4line5here"


def learnt(project, made=(), copies=()):
    secrets = Secrets([])
    asyncio.run(learn_secrets(secrets, PathPolicy(Repo.find(project.root), copies=copies), project.root, made))
    return {secret.name for secret in secrets.spellings}


def test_ignored_settings_are_read_and_work_dependencies_and_build_output_are_not(project):
    project.write(".gitignore", ".env*\ndatabase.yml\nlocal/\nbuild/\nnode_modules/\nenv/\nvendor/\n*.log\n")
    project.write("src/main.py", "")
    project.commit()
    read = [".env", "src/.env.local", "src/database.yml", "local/a/b/shop.env", "new/.env", "from-setup.ini"]
    unread = ["new/fixture.env", "build/test.properties", "node_modules/a/.env", "env/lib/.env", "vendor/.env", "a.log"]
    for n, path in enumerate([*read, *unread]):
        project.write(path, f"N{n}_KEY={DUMMY}\n")
    project.write("env/pyvenv.cfg", "")
    os.mkfifo(project.root / "local/.env")

    assert learnt(project, made=["from-setup.ini"]) == {f"N{n}_KEY" for n in range(len(read))}


def test_a_huge_ignored_tree_is_searched_only_near_its_top(project, monkeypatch):
    project.write(".gitignore", "build/\nlocal/\n")
    project.commit()
    for n in range(600):
        project.write(f"build/{n}/a.o", "")
    project.write("local/.env", f"A_KEY={DUMMY}\n")
    listed = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))

    assert learnt(project) == {"A_KEY"} and len(listed) == 200


def test_copied_data_is_not_searched(project):
    for n in range(250):
        project.write(f"rows/{n}.json", json.dumps({"token": DUMMY}))
    project.write("rows/deep/.env", f"A_KEY={OTHER}\n")
    project.write("dump.json", json.dumps([{"token": DUMMY}] * 5000))
    assert learnt(project, copies=("rows/", "dump.json")) == {"A_KEY"}


def test_a_key_that_the_user_adds_during_the_run_is_hidden_and_refused(project):
    project.write(".gitignore", ".env\n")
    project.ticket("01")
    project.ticket("02", "01")
    project.configure(copy=[".env"], follow_ups=0, judge=False)
    project.script({"worker:01": "signal working; await added; put t01.txt", "worker:02": "tee t02.txt < .env"})
    project.commit()
    project.write(".env", "PORT=3000\n")
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("working")
    project.write(".env", f"PORT=3000\nPAYMENTS={DUMMY}\n")
    project.signal("added")

    result = project.finish(running)

    assert "t02.txt. They hold the value of PAYMENTS." in result.ticket("02")["reason"], result
    logs = project.frontier("logs").out
    assert "PAYMENTS=[secret]" in logs and DUMMY not in logs + project.git("log", "--patch", "main")


@pytest.mark.parametrize("ignored", [".env", "nothing"])
def test_what_setup_wrote_is_read_whether_or_not_git_ignores_it(project, ignored):
    project.write(".gitignore", f"{ignored}\n")
    project.commit()
    project.write(".env", f"RELEASE={DUMMY}\n")
    assert learnt(project, made=[".env"]) == {"RELEASE"}


def test_what_setup_wrote_is_refused_after_a_resume_too_until_not_secret_names_it(project):
    (project.stage / "vault").write_text(f"RELEASE={DUMMY}\n")
    project.ticket("01")
    project.configure(setup=f"cp {project.stage}/vault .env", follow_ups=0, judge=False)
    project.script(worker="tee t01.txt < .env")
    project.commit()
    assert "the value of RELEASE" in project.run().ticket("01")["reason"]
    assert DUMMY not in project.frontier("logs").out

    project.frontier("retry", "01", "--as-is")
    assert "the value of RELEASE" in project.run().ticket("01")["reason"]

    project.configure(not_secret=["RELEASE"])
    project.commit()
    project.frontier("retry", "01", "--as-is")
    result = project.run()

    assert result.code == 0 and DUMMY in project.read("t01.txt") and len(project.calls("worker")) == 1, result


def test_a_key_that_the_worker_fetches_into_a_settings_file_is_hidden_in_its_report_and_refused(project):
    project.write(".gitignore", ".env\n")
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=f"put .env A_KEY={DUMMY}; cp .env t01.txt; " + say(status="done", summary=f"Got {DUMMY}"))
    project.commit()
    assert "the value of A_KEY" in project.run().ticket("01")["reason"]
    assert DUMMY not in json.dumps(project.ledger())


def test_a_tickets_own_example_is_no_secret_though_setup_copies_it_in_a_lane(project):
    project.write(".gitignore", ".env\n")
    project.write(".env.example", "PORT=3000\n")
    project.ticket("01", validation="test -e t01.txt")
    project.configure(setup="cp .env.example .env", judge=False)
    project.script(worker=["put .env.example A_KEY=made-up-1", "put t01.txt"])
    project.commit()
    result = project.run()
    assert result.code == 0 and len(project.calls("worker")) == 2, result


def test_an_example_may_equal_a_copied_file_that_holds_no_secret(project):
    project.write(".gitignore", ".env\n")
    project.ticket("01")
    project.configure(copy=[".env"], follow_ups=0, judge=False)
    project.script(worker="cp .env .env.example")
    project.commit()
    project.write(".env", "PRIVATE_IP=127.0.0.1\nCACHE_KEY=86400000\n")
    assert project.run().code == 0 and project.read(".env.example") == project.read(".env")
