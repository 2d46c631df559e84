"""The user's git hooks: they get what they need, and a rejection is charged only to whoever caused it."""

import pytest

from support.scripts import BUILDS, independent_tickets, text_files

NEEDS_ALL = "for name in $(cat wanted); do test -e vendor/$name || exit 1; done"
INSTALL = "mkdir -p vendor; for name in $(cat wanted); do touch vendor/$name; done"


@pytest.fixture(params=["named", "hidden"])
def hooked(project, request):
    """Its hooks need all that `wanted` lists, and `setup` reads that either openly or so that nobody can tell."""
    independent_tickets(project, 2, setup=INSTALL if request.param == "named" else INSTALL.replace("wanted", "want*"))
    project.write("wanted", "a\n")
    project.write(".gitignore", "vendor/\n")
    project.check(NEEDS_ALL)
    for hook in "pre-commit", "pre-merge-commit":
        project.hook(hook, f"({NEEDS_ALL}) || {{ touch {project.stage}/objected; exit 1; }}")
    return project, request.param


def test_a_merge_that_brings_a_dependency_gets_it_before_a_hook_needs_it(hooked):
    project, how = hooked
    project.configure(follow_ups=1)
    project.script(
        {
            "worker:01": "await 02; echo b >> wanted; touch vendor/b; commit",
            "worker:02": ["signal 02; put t02.txt; commit; await_landed 01; exit 1", "test -e vendor/b"],
        }
    )
    project.commit()
    result = project.run()
    assert result.code == 0, result
    assert how == "hidden" or not (project.stage / "objected").exists()


def test_a_hooks_rejection_of_the_merge_goes_back_to_the_worker(project):
    independent_tickets(project, 1)
    project.configure(follow_ups=1)
    project.hook("pre-merge-commit", "if [ -e rude.txt ]; then echo Mind your words; exit 1; fi")
    project.script(worker=["put t01.txt; put rude.txt", "rm rude.txt"])
    project.commit()
    assert project.run().code == 0
    assert "Mind your words" in project.calls("worker")[1]["prompt"]


def test_a_hook_that_rejects_two_tickets_together_is_a_lost_race(project):
    independent_tickets(project, 2)
    for hook in "pre-commit", "pre-merge-commit":
        project.hook(hook, "if [ -e t01.txt ] && [ -e t02.txt ]; then echo Only one; exit 1; fi")
    project.script(
        {
            "worker:01": "await 02; put t01.txt",
            "worker:02": ["signal 02; put t02.txt; commit; await_landed 01", "test -e t01.txt; mv t02.txt other.txt"],
        }
    )
    project.commit()
    result = project.run()
    assert result.code == 0 and {"t01.txt", "other.txt"} <= project.files(), result
    assert "Only one" in project.calls("worker:02")[1]["prompt"]


DOWN = '[ ! -e "{stage}/signal-down" ]'


@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.parametrize("commits", ["put t01.txt; commit; signal down", "put t01.txt; signal down"])
@pytest.mark.slow
def test_a_hook_that_an_outage_turns_red_costs_no_worker(project, commits, ignored):
    independent_tickets(project, 1)
    project.write(".gitignore", "feature/\n" if ignored else "")
    for hook in "pre-commit", "commit-msg":
        project.hook(hook, DOWN.format(stage=project.stage))
    project.script(worker=commits)
    project.commit()
    result = project.run()
    assert (result.code, result.outcomes) == (3, {"01": "waiting"}), result
    (project.stage / "signal-down").unlink()
    assert (project.run().code, len(project.calls("worker"))) == (0, 1)


@pytest.mark.slow
def test_what_a_hook_says_of_a_lock_file_reaches_the_worker(project):
    project.ticket("01")
    project.hook("pre-merge-commit", '[ ! -e t01.txt ] || [ -e uv.lock ] || { echo "uv.lock: out of date"; exit 1; }')
    project.script(worker=[BUILDS, "put uv.lock"])
    project.commit()
    assert project.run().code == 0
    assert "uv.lock: out of date" in project.calls("worker")[1]["prompt"]


@pytest.mark.slow
def test_a_worktree_that_cannot_be_made_fails_no_ticket(project):
    project.ticket("01")
    project.commit()
    project.hook("post-checkout", 'case "$PWD" in *01-part) echo "The network is down" >&2; exit 1;; esac')
    result = project.run()
    assert (result.code, result.outcomes) == (3, {"01": "waiting"})
    project.hook("post-checkout", "true")
    assert project.run().code == 0


@pytest.mark.slow
def test_the_trailers_of_a_long_title_pass_a_hook_that_limits_lines(project):
    path = project.ticket("01")
    title = "Let a signed-in customer apply a discount code to the cart and see the new total before paying"
    project.write(path, project.read(path).replace("Part 01", title))
    (project.root / path).rename(project.root / f"feature/01-{title.replace(' ', '-')}.md")
    project.configure(subjects={k: "chore: " + k + " {id}" for k in ("merge", "close", "work", "hold", "catch_up")})
    project.commit()
    project.hook("commit-msg", '! grep -v "^#" "$1" | grep -E "^.{73,}"')
    result = project.run()
    assert result.code == 0, result
    project.hook("commit-msg", "true")
    assert (project.frontier("undo", "01").code, text_files(project)) == (0, set())
