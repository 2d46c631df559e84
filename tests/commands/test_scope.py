"""What PATH selects, what waits, and features that git ignores."""

import shutil

import pytest


@pytest.mark.parametrize("path", ["feature/02-part.md", "feature/02-part"])
@pytest.mark.slow
def test_a_ticket_runs_alone_and_does_not_pull_in_its_blockers(project, path):
    project.ticket("01")
    project.ticket("02", "01")
    project.ticket("02/01")
    project.commit()
    waiting = project.run(path=path)
    assert (waiting.code, waiting.outcomes, project.calls()) == (3, {"02": "waiting"}, []), waiting
    assert project.run(path="feature/01-part.md").outcomes == {"01": "accepted"}
    assert project.run(path=path).outcomes == {"02": "accepted"}
    assert (
        "Ticket 01 (Part 01) is done and in your worktree. It changed t01.txt."
        in project.calls("worker:02")[0]["prompt"]
    )


def test_a_task_runs_alone_and_its_ticket_closes_with_the_last(project):
    ticket = project.ticket("01", validation="test -f a/1; test -f b/2")
    first, second = project.ticket("01/01", boundary="`a/`"), project.ticket("01/02", boundary="`b/`")
    project.script(worker=["put a/1", "put b/2"])
    project.commit()

    assert project.run(path=first).code == 0
    assert [("done" in project.read(path)) for path in (ticket, first, second)] == [False, True, False]
    assert "footprint, the only place where you may change files: a/\n" in project.calls("worker")[0]["prompt"]
    assert project.run(path=first).outcomes == {"01": "done"}

    assert project.run(path=second).code == 0
    assert all("**Status:** done" in project.read(path) for path in (ticket, first, second))
    project.assert_tidy()


def test_a_ticket_whose_tasks_are_all_done_goes_straight_to_acceptance(project):
    project.ticket("01")
    project.ticket("01/01", status="done")
    project.ticket("02", validation="test -f t02.txt")
    project.ticket("02/01", status="done")
    project.commit()
    assert project.run().outcomes == {"01": "accepted", "02": "accepted"}
    assert [call["who"] for call in project.calls("worker")] == ["worker:02"]


def test_only_ready_tickets_start_and_only_done_ones_clear_a_blocker(project):
    for id, status in {"01": "claimed", "02": "wontfix", "03": "done", "04": "needs-info"}.items():
        project.ticket(id, status=status)
    for id, blockers in {"05": "02", "06": "03", "07": "03, and the vendor's approval", "08": "07"}.items():
        project.ticket(id, blockers)
    project.commit()
    result = project.run()
    waiting = dict.fromkeys(["01", "04", "05", "07", "08"], "waiting")
    assert (result.code, result.outcomes) == (3, waiting | {"02": "dropped", "03": "done", "06": "accepted"}), result
    assert "vendor" in result.ticket("07")["reason"]


def test_exclusive_tickets_never_overlap_in_work_or_validation(project):
    alone = f"mkdir {project.stage}/db; git status >/dev/null; rmdir {project.stage}/db"
    for id in ("01", "02", "03"):
        project.ticket(id, fields="**Exclusive:** db", validation=alone)
    project.ticket("04")
    project.script(
        {"worker": f"await free; {alone}; put t$FRONTIER_TICKET.txt", "worker:04": "signal free; put t04.txt"}
    )
    project.configure(follow_ups=0)
    project.commit()
    assert project.run().code == 0
    order = [
        r["ticket"]
        for r in project.ledger()
        if r["type"] in ("AgentCalled", "CommandStarted") and r["ticket"] not in ("", "04")
    ]
    assert order == sorted(order)


def test_a_git_ignored_feature_is_updated_in_place_and_never_committed(project):
    project.write(".gitignore", "feature/\n")
    first, second = project.ticket("01"), project.ticket("02", "01")
    project.write("feature/spec.md", "# Spec\n\nAll of it.\n")
    project.script(
        {
            "worker:01": 'test -f feature/spec.md; echo "A note." >> "$FRONTIER_TICKET_FILE"; put t01.txt; commit',
            "worker:02": ["put t02.txt; git add -f feature; commit", "git reset -q --soft main; git reset -q"],
            "judge": 'test -f "$FRONTIER_TICKET_FILE"',
        }
    )
    project.commit()

    result = project.run(review=True)

    assert result.code == 0, result
    assert all("**Status:** done" in project.read(path) and "- [x]" in project.read(path) for path in (first, second))
    assert "A note." in project.read(first)
    assert "feature/" not in project.git("log", "--name-only", "--format=", "main")
    project.assert_tidy()


def test_an_ignored_ticket_that_never_heard_of_its_merge_is_not_built_twice(project):
    project.write(".gitignore", "feature/\n")
    path = project.ticket("01")
    project.commit()
    original = project.read(path)
    assert project.run().code == 0
    project.write(path, original)
    shutil.rmtree(project.root / ".git/frontier")

    assert project.run().code == 0
    assert (len(project.calls("worker")), len(project.merges())) == (1, 1)
    assert "**Status:** done" in project.read(path)


def test_tk_tickets_are_run_in_place(project):
    front = "---\nid: {}\nstatus: open\ndeps: [{}]\nlinks: []\ntype: task\npriority: 2\n---\n# Part {}\n\nBuild it.\n"
    project.write(".tickets/re-zz11.md", front.format("re-zz11", "", "one"))
    project.write(".tickets/re-aa22.md", front.format("re-aa22", "re-zz11", "two"))
    project.commit()
    assert project.run(path=".tickets").code == 0
    assert [call["ticket"] for call in project.calls("worker")] == ["re-zz11", "re-aa22"]
    assert project.read(".tickets/re-aa22.md").startswith("---\nid: re-aa22\nstatus: closed\ndeps: [re-zz11]\n")


def test_a_ticket_saved_on_windows_keeps_its_bytes_and_is_run_once(project):
    path = project.root / project.ticket("01", validation="test -f t01.txt")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    project.commit()
    assert [project.run().outcomes["01"] for _ in range(2)] == ["accepted", "done"]
    saved = path.read_bytes()
    assert saved.startswith(b"\xef\xbb\xbf# 01") and saved.count(b"\n") == saved.count(b"\r\n")


def test_a_title_stays_text_and_a_repository_adds_to_a_prompt(project):
    path = project.ticket("01")
    title = "$(touch pwned) {id} `x` \x1b[31m{{ 7*7 }}"
    project.write(path, project.read(path).replace("Part 01", title))
    project.write(".frontier/prompts/judge.md", "Try {{ it }} in Welsh.")
    project.commit()
    result = project.frontier("run", "feature", "--no-review")
    assert result.code == 0 and "\x1b" not in result.out + result.err
    (subject,) = project.merges()
    assert "$(touch pwned) {id}" in subject and subject.endswith("{{ 7*7 }}") and "\x1b" not in subject
    assert "Try {{ it }} in Welsh." in project.calls("judge")[0]["prompt"]
    assert "Welsh" not in project.calls("worker")[0]["prompt"]
