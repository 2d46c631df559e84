import errno
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from frontier.errors import Refusal
from frontier.importers.spec_kit import import_phases
from frontier.tickets.feature import read_feature

PATH = "specs/004-loans/tasks.md"
TASKS = """\
---
description: "Tasks for loans"
status: done
---

# Tasks: Library loans

**Prerequisites**: plan.md, spec.md

<!--
## Phase 0: Sample
- [ ] T900 A sample
-->

## Phase 1: Setup

- [X] T001 Make the package

---

## Phase 2: Foundational (Blocking Prerequisites)

### Dependencies

- [x] T002 Add the database driver
- [ ] T003 [P] Write the schema
  - **Status**: done

## Phase 3: User Story 1 - Borrow a book (Priority: P1) 🎯 MVP

**Goal**: A member takes a book home.

- [ ] **T004** [P] [US1] Test borrowing in tests/test_borrow.py
- [ ] T005a [US1] Build borrowing (depends on T003, T004)

### Validation

```sh
exit 1
```

## 📚 Phase 4: User Story 2 - Search (Priority: P2)

- [ ] T006 [US2] Build the search
- [ ] T007 [US2] Integrate with User Story 1 (if needed)

## Phase 5: User Story 3 - Renew (Priority: P3)

- [ ] T008 [US3] Build renewals

## Final Phase: Polish & Cross-Cutting Concerns

- [ ] T009 Write the manual

## Dependencies & Execution Order

- **User Story 2 (P2)**: Can start after Foundational (Phase 2) - May integrate with US1

## Parallel Example

```
## Phase 9: Not one
- [ ] T901 Nor this
```
"""
USUAL = {"01": (), "02": ("01",), "03": ("02",), "04": ("02",), "05": ("02",), "06": ("02", "03", "04", "05")}
NEW_STORY = "## Phase 6: User Story 4 - Fines\n\n- [ ] T020 [US4] Charge fines\n\n## Phase 7: Polish"


@pytest.fixture
def run_import(project):
    def run_import(text=TASKS):
        project.write(PATH, text)
        run_import.report = import_phases(project.root / PATH, project.root / "feature")
        feature = read_feature(project.root / "feature")
        assert not feature.problems
        return {ticket.id: ticket for ticket in feature.tickets}

    return run_import


def edges(tickets):
    return {id: ticket.blocked_by for id, ticket in tickets.items()}


@pytest.mark.parametrize("text", [TASKS, "\ufeff" + TASKS.replace("\n", "\r\n"), TASKS.replace("\n##", "\n###")])
def test_one_ticket_for_each_phase(run_import, project, text):
    project.write("specs/004-loans/spec.md", "Loans.")
    project.write("specs/004-loans/plan.md", "A plan.")
    tickets = run_import(text)
    assert edges(tickets) == USUAL
    assert [ticket.state for ticket in tickets.values()] == ["done"] + ["ready"] * 5
    assert [len(ticket.criteria) for ticket in tickets.values()] == [1, 2, 2, 2, 1, 1]
    assert [criterion.ticked for criterion in tickets["02"].criteria] == [True, False]
    assert tickets["03"].title == "User Story 1 - Borrow a book"
    for ticket in tickets.values():
        assert "`specs/004-loans/spec.md`, `specs/004-loans/plan.md`" in ticket.text
        assert not ticket.validation and not ticket.external


@pytest.mark.parametrize(
    ("task", "prose", "needs"),
    [
        ("(depends on T005a)", "", ("03",)),
        ("with the loader from T006", "", ("04",)),
        ("(depends on T004–T007)", "", ("03", "04")),
        ("\n  - Depends on: User Story 2", "", ("04",)),
        ("in parallel with T006", "", ()),
        ("with no dependency on T006", "", ()),
        ("", "- **US3 (Phase 5)**: Depends on US1 (its loans). Can run in parallel with US2", ("03",)),
        ("", "- **User Story 3 (P3)**: Can start after Phase 2 - No dependencies on US1/US2", ()),
        ("", "- **US3**: Depends on Foundational; independent of US1 and US2", ()),
        ("", "- **US3**: needs US1 — independent of US2", ("03",)),
        ("", "- **US1 (Phase 3)**: Depends on Foundational. BLOCKS US3", ("03",)),
        ("", "- **US3**: Depends on User Stories 1 and 2", ("03", "04")),
        ("", "- **US3**: Depends on all other stories", ("03", "04")),
        ("", "Setup comes first. US3 builds on US1–US2.", ("03", "04")),
        ("", "- T008 waits on T006", ("04",)),
        ("", "- US2 → US3", ("04",)),
        ("", "- **Phase 5**: Depends on Phases 2-4", ("03", "04")),
        ("", "- **Phase 5**: Depends on Phases 2, 3 and 4 - the last one", ("03", "04")),
        ("", "- **Phase 5 (US3)**: Depends on all previous phases", ("03", "04")),
        ("", "- **US3**: Depends on the previous phase", ("04",)),
        ("", "- **US3**: Depends on User Story 1 + 2", ("03", "04")),
        ("", "- **US3**: Depends on User Story 1 (its loans) and 2", ("03", "04")),
        ("", "- **Renew**: Depends on Search", ("04",)),
        ("\n\n**Dependencies**: Phases 1–3 complete", "", ("03",)),
        ("", "```\nPhase 5: US3 → Depends on US1\n```", ("03",)),
        ("", "| Story | Depends on | Notes |\n|-|-|-|\n| US3 | US1 | like US2 |", ("03",)),
    ],
)
def test_a_story_waits_for_another_only_where_the_text_says_so(run_import, task, prose, needs):
    text = TASKS.replace("renewals", f"renewals {task}").replace("## Parallel", f"{prose}\n\n## Parallel")
    assert edges(run_import(text)) == USUAL | {"05": ("02", *needs)}
    assert "could not be matched" not in run_import.report


@pytest.mark.parametrize(
    "prose",
    [
        "- **US3**: Depends on the catalogue service",
        "- **US3**: Depends on User Story 9",
        "- **Deployment**: Depends on US1",
        "| Story | Depends on |\n|-|-|\n| US3 | the catalogue |",
    ],
)
def test_a_stated_dependency_that_matches_nothing_is_reported(run_import, prose):
    text = TASKS.replace("## Parallel", f"{prose}\n\n## Parallel")
    assert edges(run_import(text)) == USUAL
    line = text[: text.index("\n\n## Parallel")].count("\n") + 1
    assert f"tasks.md:{line}: " in run_import.report and run_import.report.count("could not be matched") == 1


def test_a_story_is_known_by_a_heading_with_non_breaking_spaces(run_import):
    assert edges(run_import(TASKS.replace("[US2] ", "").replace("User Story 2 -", "User\xa0Story\xa02 -"))) == USUAL


def test_needs_in_both_directions_make_no_cycle(run_import):
    text = TASKS.replace("the search", "the search (depends on T008)")
    assert edges(run_import(text.replace("renewals", "renewals (depends on T006)"))) == USUAL | {"05": ("02", "04")}
    assert "04 is said to need 05" in run_import.report


def test_a_done_phase_does_not_hide_an_open_one_before_it(run_import):
    tickets = run_import(TASKS.replace("[X] T001", "[ ] T001").replace("[ ] T003", "[x] T003"))
    assert tickets["03"].blocked_by == ("01", "02")


def test_failing_tests_of_the_older_template_land_with_their_code(run_import):
    names = ["Setup", "Tests First (TDD) ⚠️ MUST COMPLETE BEFORE 3.3", "Core Implementation", "Integration", "Polish"]
    text = "".join(f"## Phase 3.{n}: {name}\n- [ ] T00{n} Do it\n" for n, name in enumerate(names, 1))
    tickets = run_import(text + "## Validation Checklist\n- [ ] Every task names a file\n")
    assert edges(tickets) == {"01": (), "02": ("01",), "03": ("02",)}
    assert [len(ticket.criteria) for ticket in tickets.values()] == [1, 3, 1]


def test_other_headings_and_task_forms_lose_no_task(run_import):
    text = "## 阶段 1：基础\n- [ ] T001 a\n## 阶段 2：借书\n- [ ] T002 [US1] b\n## 阶段 3：搜索\n- [ ] T003 [US2] c\n"
    text += "## Phase N: Polish\n### T004 Tidy up\nAll of it.\n# Later\n- [ ] T005 d\n# Later\n- [ ] T006 e\n"
    expected = {"01": (), "02": ("01",), "03": ("01",), "04": ("01", "02", "03"), "05": ("04",), "06": ("05",)}
    assert edges(run_import(text)) == expected
    assert edges(run_import(text)) == expected and "Added nothing" in run_import.report


def test_importing_again_follows_phases_that_were_renumbered_or_renamed(run_import, project):
    before = run_import(TASKS.replace("Final Phase", "Phase 6"))
    feature = project.root / "feature"
    edited = before["03"].text.replace("ready-for-agent", "needs-info").replace("[ ]", "[x]", 1)
    before["03"].path.unlink()
    (feature / "03-mine.md").write_text(edited)
    (feature / "issues").mkdir()
    for path in list(feature.glob("*.md")):
        path.rename(feature / "issues" / path.name)

    text = TASKS.replace("## Final Phase: Polish & Cross-Cutting Concerns", NEW_STORY).replace("Borrow a", "Lend a")
    after = run_import(text.replace("Setup", "Start").replace("renewals", "renewals\n- [ ] T021 [US3] Limit renewals"))
    assert edges(after) == USUAL | {"06": (*USUAL["06"], "07"), "07": ("02",)}
    assert after["03"].text == edited and all(after[id].text == before[id].text for id in ("01", "02", "04", "05"))
    assert (
        "(1 ready): 07." in run_import.report
        and "Left 5 unchanged" in run_import.report
        and "lacks T021" in run_import.report
    )


@pytest.mark.parametrize(
    ("text", "code", "where"),
    [
        ("# Tasks\n\n- [ ] Shop\n", "no-tasks", "tasks.md: "),
        ("", "no-tasks", "tasks.md: "),
        (TASKS + "```\n", "unclosed-fence", r"tasks.md:\d+: "),
    ],
)
def test_a_file_that_cannot_be_imported(run_import, project, refused, text, code, where):
    with refused(code, where):
        run_import(text)
    assert not (project.root / "feature").exists()


def test_a_directory_that_holds_something_else(run_import, project, refused):
    project.write("specs/005-other/tasks.md", TASKS)
    with refused("not-a-directory"):
        import_phases(project.root / "specs/005-other", project.root / "check.sh")
    project.ticket("02")
    with refused("ticket-number-taken", r"02-part\.md: "):
        run_import()
    (project.root / "feature/02-part.md").unlink()
    run_import()
    with refused("different-import"):
        import_phases(project.root / "specs/005-other", project.root / "feature")


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize(("again", "steps"), [(False, 7), (True, 2)])
def test_an_error_after_any_step_leaves_the_directory_as_it_was(
    run_import, project, monkeypatch, snapshot, error, again, steps
):
    if again:
        run_import()
    text = TASKS.replace("## Final Phase: Polish", NEW_STORY)
    project.write(PATH, text)
    before = snapshot(project.root)
    for failing in range(steps):
        calls = []

        def replace(path, target, calls=calls, failing=failing):
            os.replace(path, target)
            calls.append(target)
            if len(calls) == failing + 1:
                raise error

        monkeypatch.setattr(Path, "replace", replace)
        with pytest.raises(Refusal if isinstance(error, OSError) else KeyboardInterrupt):
            run_import(text)
        assert snapshot(project.root) == before


def test_a_write_that_the_system_refuses_leaves_no_directory(project):
    project.write(PATH, TASKS.replace("the manual", "the manual " + "and more " * 1000))
    result = project.frontier(
        *("import", "spec-kit", PATH, "features/loans"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert result.code == 2 and "File too large. Nothing was changed." in result.err
    assert not (project.root / "features").exists()


def test_an_imported_feature_runs_to_the_end(project):
    project.write(PATH, TASKS)
    project.write("specs/004-loans/spec.md", "Loans last two weeks.")
    assert project.frontier("import", "spec-kit", PATH, "specs/004-loans").code == 0
    project.commit()
    meet = 'signal {}; await {}; put "t$FRONTIER_TICKET.txt"; commit'
    project.script({"worker:03": meet.format("03", "04"), "worker:04": meet.format("04", "03")})

    result = project.run("-j", "3", path="specs/004-loans")
    assert result.code == 0, result
    assert result.outcomes == {"01": "done"} | dict.fromkeys(["02", "03", "04", "05", "06"], "accepted")
    assert project.merges()[0].startswith("Merge ticket 02") and project.merges()[-1].startswith("Merge ticket 06")
    assert "Added nothing" in project.frontier("import", "spec-kit", PATH, "specs/004-loans").out
    project.assert_tidy()


KILLED = """
import os, pathlib, signal, sys
from frontier.importers.spec_kit import import_phases

def replace(path, target, left=[int(sys.argv[1])]):
    os.replace(path, target)
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)

pathlib.Path.replace = replace
import_phases(pathlib.Path(sys.argv[2]), pathlib.Path("feature"))
"""


@pytest.mark.parametrize("written", [4, 6])
def test_the_same_import_carries_on_after_a_kill(run_import, project, snapshot, written):
    text = TASKS.replace("the search", "the search (depends on T008)")  # 04 names 05 before that is written
    project.ticket("20")
    run_import(text)
    whole = snapshot(project.root / "feature")
    for path in (project.root / "feature").glob("0*"):
        path.unlink()

    killed = subprocess.run([sys.executable, "-c", KILLED, str(written), PATH], cwd=project.root)
    assert killed.returncode == -signal.SIGKILL and snapshot(project.root / "feature") != whole
    run_import(text)
    assert snapshot(project.root / "feature") == whole


def test_a_deleted_ticket_comes_back_under_the_number_that_others_wait_for(run_import):
    before = run_import()
    before["03"].path.unlink()
    assert run_import() == before
