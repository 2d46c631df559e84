"""Conflicts: which need a resolver, and which resolutions are taken."""

import pytest

from frontier.model.events import Cause, Conflicted, Passed, Resolved
from support.project import say

BOTH = "printf 'one\\ntwo\\n' > list.txt"


@pytest.fixture
def resolve(project, invoke):
    """Return a function that has a worker's change conflict with accepted files, and runs the resolver."""
    project.write("list.txt", "")
    project.ticket("01")

    def resolve(resolver, worker="put list.txt two", accepted=(("list.txt", "one\n"),)):
        project.script(worker=worker, resolver=resolver)
        steps = invoke()
        worked = steps.work()
        for path, text in accepted:
            project.write(path, text)
        project.commit()
        assert isinstance(steps.send_back(steps.advance(worked)), Conflicted)
        return steps, steps.resolve()

    return resolve


def test_a_resolver_may_commit_the_merge_by_itself(project, resolve):
    steps, event = resolve(f"{BOTH}; commit")
    assert isinstance(event, Resolved)
    steps.land(steps.work(continues=True))
    assert (project.read("list.txt"), len(project.calls("worker"))) == ("one\ntwo\n", 1)


@pytest.mark.parametrize(
    ("resolver", "cause", "reason"),
    [
        (":", Cause.FATAL, "conflict markers"),
        ("commit", Cause.FATAL, "conflict markers"),
        ("put list.txt two", Cause.ONE_SIDED, "dropped one side"),
        ("put list.txt one", Cause.ONE_SIDED, "dropped one side"),
        ("git merge --abort", Cause.FATAL, "abandoned"),
        (f"{BOTH}; put elsewhere.txt; commit", Cause.FATAL, "left the footprint"),
        (say(status="needs-triage", summary="They contradict."), Cause.FATAL, "They contradict."),
        ("exit 1", Cause.FATAL, "no usable report"),
    ],
)
def test_a_bad_resolution_is_a_setback_and_keeps_the_workers_commits(project, resolve, resolver, cause, reason):
    project.ticket("01", boundary="`list.txt`, `list.lock`")
    _, event = resolve(resolver, worker="put list.txt two; commit")
    assert event.cause is cause and reason in event.reason
    assert "Work on 01" in project.git("log", "--format=%s", "frontier/feature/01-part")


@pytest.mark.parametrize(
    ("declared", "is_excused"), [("Kept ours in old/list.txt.bak", False), ("Ours wins in list.txt.", True)]
)
def test_only_a_files_own_path_excuses_a_dropped_side(resolve, declared, is_excused):
    _, event = resolve("put list.txt two; " + say(status="done", deviations=[declared]))
    assert isinstance(event, Resolved) if is_excused else event.cause is Cause.ONE_SIDED


@pytest.mark.parametrize("undo", ["git checkout HEAD -- other.txt", "sed -i 's/mended/line 8\\nmine/' other.txt"])
def test_a_resolver_that_undoes_work_where_there_was_no_conflict_must_put_it_back(project, resolve, undo):
    lines = "".join(f"line {n}\n" for n in range(9))
    project.write("other.txt", lines)
    mended = lines.replace("line 0", "fixed").replace("line 8", "mended")
    accepted = [("list.txt", "one\n"), ("other.txt", mended), ("new.txt", "new\n")]

    steps, event = resolve([f"{BOTH}; {undo}", "git checkout main -- other.txt new.txt"], accepted=accepted)

    assert (event.cause, event.paths) == (Cause.ONE_SIDED, ("other.txt",))
    assert isinstance(steps.resolve(attempt=1, dropped=event.paths), Resolved)
    assert "lost one side's change" in project.calls("resolver")[1]["prompt"]
    assert steps.work(continues=True).changed == ("list.txt",)


def test_a_dropped_side_is_noticed_though_the_file_has_its_line_elsewhere(project, resolve):
    app = "def a():\n    log_in()\n    return 1\ndef b():\n    return 2\n"
    project.write("app.py", app)
    accepted = [("app.py", app.replace("    return 2", "    log_in()\n    return 2"))]
    _, event = resolve("git checkout --ours app.py; commit", "sed -i 's/return 2/return 3/' app.py; commit", accepted)
    assert (event.cause, event.paths) == (Cause.ONE_SIDED, ("app.py",))


@pytest.mark.parametrize(
    ("name", "edit", "accepted"), [("CHANGELOG.md", "s/old/two/", "one\n"), ("history.py", "1a two", "old\none\n")]
)
def test_a_changed_line_or_a_file_of_code_still_goes_to_the_resolver(project, resolve, name, edit, accepted):
    project.write(name, "old\n")
    _, event = resolve(f"sed -i '/^[<=>]\\{{7\\}}/d' {name}", f"sed -i '{edit}' {name}", [(name, accepted)])
    assert isinstance(event, Resolved)


def test_additions_to_a_changelog_in_a_folder_are_both_kept_with_no_conflict(project, invoke):
    name = "docs/NEWS.rst"
    project.write(name, "# Changes\n\n## 1.0\n")
    project.ticket("01")
    project.script(worker=f'sed -i "2a ## Next\\\\n- 01\\\\n  (breaking)" {name}')
    steps = invoke()
    worked = steps.work()
    project.write(name, "# Changes\n\n## Next\n- 02\n  (breaking)\n## 1.0\n")
    project.commit()

    merged = steps.advance(worked)

    assert isinstance(merged, Passed)
    text = project.git("show", f"{merged.commit}:{name}")
    assert text.count("## Next") == 1 and all(f"- {id}\n  (breaking)\n" in text for id in ("01", "02"))
