"""The files that `copy` brings into a worktree, when a later invocation comes back to that worktree."""

import pytest

from frontier.model.events import Cause, Worked
from support.scripts import ASKS, BUILDS


@pytest.fixture
def revisit(project, invoke):
    """Return a function that runs a worker who asks, makes the user's changes, and returns what `look` then prints."""

    def revisit(look, *, worker_does=":", user_writes=()):
        project.ticket("01")
        project.script(worker=[f"{worker_does}; {ASKS}", f'{look} > "$STAGE/seen"; {BUILDS}'])
        assert invoke().work().cause is Cause.QUESTION
        for path, text in user_writes:
            (project.root / path).unlink()
            project.write(path, text)
        assert isinstance(invoke().tell("Go on."), Worked)
        return (project.stage / "seen").read_text().split()

    return revisit


def test_an_edited_copy_stays_and_an_unedited_one_follows_the_checkout(project, revisit):
    project.write(".gitignore", "*.conf\n")
    for name in "edited.conf", "unedited.conf":
        project.write(name, "old\n")
    project.configure(copy=["*.conf"])
    changes = [("edited.conf", "new\n"), ("unedited.conf", "new\n")]
    assert revisit("cat *.conf", worker_does="echo mine >> edited.conf", user_writes=changes) == ["old", "mine", "new"]


def test_what_a_worker_deleted_in_a_copied_directory_stays_deleted(project, revisit):
    project.write(".gitignore", "vendor/\n")
    project.write("vendor/lib/old.js", "old\n")
    project.configure(copy=["vendor"])
    assert revisit("ls vendor/lib", worker_does="rm vendor/lib/old.js; put vendor/lib/new.js") == ["new.js"]


def test_an_untouched_copy_in_a_large_directory_follows_the_original(project, revisit):
    project.write(".gitignore", "data/\n")
    for n in range(250):
        project.write(f"data/{n}.csv", "old\n")
    project.configure(copy=["data"])
    assert revisit("cat data/1.csv", user_writes=[("data/1.csv", "new\n")]) == ["new"]


def test_a_mended_env_reaches_a_worktree_whose_setup_added_to_it(project, revisit):
    project.write(".gitignore", ".env\n")
    project.write(".env", "KEY=expired\n")
    project.configure(copy=[".env"], setup='echo "PORT=80$FRONTIER_SLOT" >> .env')
    assert revisit("cat .env", user_writes=[(".env", "KEY=renewed\n")]) == ["KEY=renewed", "PORT=801"]
