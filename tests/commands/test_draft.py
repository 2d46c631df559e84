"""`frontier draft`, as a user runs it."""

import os
import signal

import pytest

from frontier.tickets.feature import read_feature
from support.project import Project, say
from support.terminal import Terminal

SPEC = "# Lending\n\nMembers borrow tools, and bring them back within a fortnight.\n"


def part(n, title="", blocked_by=(), **more):
    title = title or f"Lend part {n}"
    fields = {"description": f"Build {title}.", "criteria": [f"{title} works"], "files": [f"src/{n}.py"]}
    return {"n": n, "title": title, "blocked_by": list(blocked_by), **fields, **more}


def proposal(*tickets, questions=()):
    return say(tickets=tickets, questions=questions)


def graph(project, path="feature"):
    return {ticket.id: (ticket.title, ticket.blocked_by) for ticket in read_feature(project.root / path).tickets}


def names(project, path="feature"):
    return sorted(os.listdir(project.root / path))


@pytest.fixture
def project(project):
    project.commit()
    project.write("feature/spec.md", SPEC)
    project.script(planner=proposal(part(1)))
    return project


def test_tickets_that_share_a_file_get_no_warning(project):
    project.script(planner=proposal(part(1, files=["src/tools.py"]), part(2, files=["src/tools.py"])))
    result = project.frontier("draft", "feature")
    assert result.code == 0 and "each names" not in " ".join(result.out.split()), result
    assert "each names src/tools.py" in " ".join(project.frontier("plan", "feature").out.split())


def test_from_a_spec_to_the_end_of_a_run(project):
    tickets = part(1, "Return a tool", [3]), part(2, "Borrow a tool", [3]), part(3, "List the tools")
    project.script(planner=proposal(*tickets, questions=["Is there a fine for a late return?"]))
    before = project.git("rev-parse", "HEAD")

    result = project.frontier("draft", "feature")

    assert result.code == 0, result
    assert graph(project) == {
        "01": ("List the tools", ()),
        "02": ("Return a tool", ("01",)),
        "03": ("Borrow a tool", ("01",)),
    }
    assert project.frontier("plan", "feature").out in result.out
    assert "1. Is there a fine for a late return?" in result.out and "frontier run feature" in result.out
    (call,) = project.calls()
    assert "within a fortnight" in call["prompt"] and "sh check.sh" in call["prompt"]
    assert call["cwd"].endswith(f"/{project.worktrees.name}/lane-1")
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (before, "?? feature/")
    assert "within a fortnight" in project.frontier("logs").out
    assert "draft of feature: done" in project.frontier("status").out

    project.commit()
    result = project.run(review=True)

    assert result.code == 0, result
    assert result.outcomes == dict.fromkeys(["01", "02", "03"], "accepted")
    assert "1. List the tools works" in project.calls("judge:01")[0]["prompt"]
    project.assert_tidy()


@pytest.mark.parametrize(
    ("flag", "ignored", "directory", "saved"),
    [("--goal", False, "plans/new one", "spec.md"), ("--from", True, "feature", "_spec-2.md")],
)
def test_a_run_has_the_spec_that_was_given_and_no_spec_is_overwritten(project, flag, ignored, directory, saved):
    text = "Ladders go out for one day only.\n\nStatus: draft\n\n- [ ] Ladders"
    (project.stage / "prd.txt").write_text(text)
    project.write(".gitignore", "feature/\n" if ignored else "")
    command = ("draft", directory, flag, text if flag == "--goal" else str(project.stage / "prd.txt"))

    assert project.frontier(*command).code == 0
    if ignored:  # drafting again saves no second copy
        assert project.frontier(*command).code == 0

    assert set(names(project, directory)) == {"01-lend-part-1.md", "spec.md", saved}
    assert project.read("feature/spec.md") == SPEC
    assert str(project.stage) not in project.read(f"{directory}/{saved}")
    assert ("this one counts" in project.read(f"{directory}/{saved}")) == (saved != "spec.md")
    project.commit()
    assert project.run(path=directory).outcomes == {"01": "accepted"}
    assert all(text in project.calls(role)[0]["prompt"] for role in ("planner", "worker"))


def test_a_tasks_file_brings_the_documents_that_it_refers_to(project):
    beside = {"tasks": "- [ ] 1. Do it (R1)", "requirements": "R1: oil it", "specs/saws/spec": "Saws SHALL be sharp"}
    for name, text in beside.items():
        project.write(f"changes/care/{name}.md", text)
    assert project.frontier("draft", "care", "--from", "changes/care/tasks.md").code == 0
    for text in beside.values():
        assert text in project.calls()[0]["prompt"] and text in project.read("care/spec.md")


def test_it_needs_no_check_no_branch_and_no_clean_checkout(project):
    project.configure(check="", setup="exit 1", fence=False)
    project.git("checkout", "-q", "--detach")
    project.script(planner=f"put stray.txt; {proposal(part(1))}")
    (project.root / "feature/spec.md").write_bytes(b"\xef\xbb\xbf" + SPEC.replace("\n", "\r\n").encode())

    result = project.frontier("draft", ".", cwd=project.root / "feature")

    assert result.code == 0, result
    assert SPEC.strip() in project.calls()[0]["prompt"] and "No check is set yet" in project.calls()[0]["prompt"]
    assert "changed in your checkout" not in result.out + result.err
    assert project.git("status", "--porcelain").split("\n") == [" M frontier.toml", "?? feature/"]
    assert not project.worktrees.exists()


@pytest.mark.local_only("its agent looks beside the ledger")
def test_a_long_spec_comes_as_a_file(project):
    project.write("feature/spec.md", "Every tool has a tag.\n" * 5000)
    keep = 'cp "$STAGE/users-git"/frontier/runs/*/scratch/*/spec.md "$STAGE"'
    project.script(planner=f"{keep}; {proposal(part(1))}")
    assert project.frontier("draft", "feature").code == 0
    assert "has a tag" not in project.calls()[0]["prompt"] and "/spec.md. Read all" in project.calls()[0]["prompt"]
    assert (project.stage / "spec.md").read_text().count("has a tag") == 5000


def test_faults_and_missing_reports_go_back(project):
    faulty = proposal(part(1, blocked_by=[2]), part(2, blocked_by=[1, 9]), part(3, criteria=[]))
    project.script(planner=[faulty, "echo Done.; exit 0", proposal(part(1))])

    assert project.frontier("draft", "feature").code == 0

    _, second, third = (call["prompt"] for call in project.calls())
    for fault in "form a cycle", "blocked by 9, but there is no such ticket", "Ticket 3 has no criteria":
        assert fault in second and fault in third
    assert "Lend part 2" in second and "no usable report" in third
    assert list(graph(project)) == ["01"]


def test_faults_that_stay_write_nothing_and_the_same_command_starts_afresh(project):
    project.configure(follow_ups=1)
    faulty = proposal(part(1), part(2, blocked_by=[2]))
    project.script(planner=[faulty, faulty, proposal(part(1))])

    result = project.frontier("draft", "new/feature", "--goal", "Lend tools")

    assert (result.code, len(project.calls())) == (1, 2), result
    assert "2 -> 2" in result.out and "frontier logs" in result.out
    assert not (project.root / "new").exists() and not project.worktrees.exists()
    assert project.frontier("draft", "new/feature", "--goal", "Lend tools").code == 0


def test_a_killed_draft_does_not_pay_for_an_answer_twice(project):
    project.script(planner=[proposal(part(1, criteria=[])), "signal second; await never", proposal(part(1))])
    process = project.start("draft", "feature")
    project.wait_for("second")
    process.kill()
    process.communicate()
    assert names(project) == ["spec.md"]

    assert project.frontier("draft", "feature").code == 0

    assert ["has no criteria" in call["prompt"] for call in project.calls()] == [False, True, True]
    assert not project.worktrees.exists()


def test_on_a_terminal_it_shows_progress_and_ctrl_c_leaves_nothing(project):
    project.script(planner="await never")
    terminal = Terminal(project, "draft", "feature")
    terminal.expect("planning")
    terminal.process.send_signal(signal.SIGINT)
    terminal.expect("frontier draft feature")
    assert terminal.finish() == 130
    assert names(project) == ["spec.md"] and not project.worktrees.exists()


def test_the_role_can_be_bound_and_added_to_and_waits_out_a_limit(project):
    project.configure(agent="claude", roles={"planner": "scripted"})
    project.write(".frontier/prompts/planner.md", "Keep migrations apart.")
    project.script(planner=["exit 75", proposal(part(1))])
    result = project.frontier("draft", "feature")
    assert result.code == 0 and "is paused" in result.err, result
    assert "Keep migrations apart." in project.calls()[1]["prompt"]


def test_it_adds_only_what_is_missing(project):
    project.ticket("01", status="done")
    project.ticket("02", "01")
    project.commit()
    project.script(planner=proposal(part(1, "Part 02"), part(2, "Fines", [1, "01-part.md"]), part(3, "Mail", [2])))

    result = project.frontier("draft", "feature")

    assert result.code == 0, result
    assert '"01-part.md" (done)' in project.calls()[0]["prompt"] and "Thing 1 of 02" in project.calls()[0]["prompt"]
    assert list(graph(project).items())[2:] == [("03", ("Fines", ("01", "02"))), ("04", ("Mail", ("03",)))]
    assert project.git("status", "--porcelain") == "?? feature/03-fines.md\n?? feature/04-mail.md"

    project.script(planner=proposal())
    result = project.frontier("draft", "feature")
    assert result.code == 0 and "nothing missing" in result.out, result
    assert len(graph(project)) == 4


def test_a_new_issues_folder_belongs_to_the_feature_above_it(project):
    assert project.frontier("draft", "feature/issues").code == 0
    assert names(project, "feature/issues") == ["01-lend-part-1.md"]
    assert "within a fortnight" in project.calls()[0]["prompt"]


def test_a_ticket_that_the_user_writes_meanwhile_keeps_its_number(project):
    project.script(planner=f"signal asked; await written; {proposal(part(1))}")
    process = project.start("draft", "feature")
    project.wait_for("asked")
    project.write("feature/01-lend-part-1.md", "# Mine\n\nStatus: ready\n")
    project.signal("written")
    assert project.finish(process).code == 0
    assert graph(project) == {"01": ("Mine", ()), "02": ("Lend part 1", ())}


def test_it_says_when_new_tickets_make_an_old_one_read_as_a_note(project):
    project.write("feature/issues/shelves.md", "# Shelves\n\n- [ ] There are shelves\n")
    result = project.frontier("draft", "feature")
    assert names(project, "feature/issues") == ["01-lend-part-1.md", "shelves.md"]
    assert "issues/shelves.md" in result.out.partition("now read as notes")[2]


def test_questions_alone_wait_for_a_person_and_stay_text(project):
    project.script(planner=proposal(questions=["Which \x1b[2Jtools?\n::error::no", "::warning::And when?"]))
    result = project.frontier("draft", "idea", "--goal", "Lend things")
    assert result.code == 3, result
    assert "1. Which tools? ::error::no" in result.out and "Answer them in idea/spec.md" in result.out
    assert "\x1b" not in result.out + result.err and "frontier run" not in result.out
    assert names(project, "idea") == ["spec.md"]


def test_a_secret_that_the_planner_repeats_is_not_written(project):
    project.write(".gitignore", ".env\n")
    project.write(".env", "API_TOKEN=shed-key-4f9a1c77e2\n")
    project.configure(copy=[".env"])
    project.script(
        planner=proposal(part(1, description="Use shed-key-4f9a1c77e2."), questions=["shed-key-4f9a1c77e2?"])
    )
    result = project.frontier("draft", "feature")
    assert result.code == 0, result
    assert "4f9a1c77e2" not in result.out + project.read("feature/01-lend-part-1.md")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["new", "--from", "gone.md"], "gone.md: There is no such file."),
        (["new", "--from", "check.sh", "--goal", "x"], "not both"),
        (["../outside", "--goal", "x"], "Run frontier in a git checkout"),
        (["feature", "--agent", "nobody"], "no agent named"),
    ],
)
def test_what_is_wrong_is_refused_before_any_call(project, args, message):
    result = project.frontier("draft", *args)
    assert result.code == 2 and message in result.err, result
    assert not project.calls() and not (project.root / "new").exists()


def test_a_repository_with_no_commit_is_told_how_to_make_one(tmp_path):
    result = Project(tmp_path).frontier("draft", "feature", "--goal", "Lend tools")
    assert result.code == 2 and "git commit --allow-empty" in result.err, result


@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_directory_with_only_a_spec_names_draft(project, command):
    result = project.frontier(command, "feature")
    assert result.code == 2 and "`frontier draft feature`" in result.err, result
