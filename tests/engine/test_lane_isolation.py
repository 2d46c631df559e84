"""What a judge or reviewer edits reaches no other agent, and no later check."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("role", ["judge", "reviewer"])
def test_a_fallback_does_not_see_what_the_agent_before_it_edited(project, role):
    first = {"command": ["sh", "-c", "echo edited > t01.txt; exit 75"], "fallback": "scripted"}
    project.configure(agents={**project.settings["agents"], "first": first}, roles={role: "first"})
    project.script({role: 'cat t01.txt >> "$STAGE/seen"'})
    project.ticket("01")
    project.commit()
    assert project.run(review=role == "reviewer").code == 0
    assert set((project.stage / "seen").read_text().split()) == {"01"}


@pytest.mark.local_only(reason="what is installed stays on the cluster's machine")
def test_a_dependency_that_a_judge_edited_does_not_make_a_later_check_pass(project):
    project.write(".gitignore", "node_modules/\n")
    project.configure(setup="mkdir -p node_modules/p; touch -a node_modules/p/index.js", follow_ups=0)
    project.check("[ ! -e t02.txt ] || grep patched node_modules/p/index.js")
    project.script({"judge:01": "echo patched > node_modules/p/index.js"})
    project.ticket("01")
    project.ticket("02", "01")
    project.commit()
    assert project.run().outcomes == {"01": "accepted", "02": "failed"}


@pytest.mark.local_only(reason="what is installed stays on the cluster's machine")
@pytest.mark.parametrize("file", ["deps/base", "stamp"])
def test_what_a_judge_edits_among_installed_files_cannot_make_the_next_ticket_pass(project, file):
    project.ticket("01")
    project.ticket("02", "01")
    project.configure(follow_ups=0)
    project.write(".gitignore", "deps/\nstamp\n")
    project.write("wanted", "a\n")
    project.configure(setup="mkdir -p deps; cp wanted deps/base; cp wanted stamp")
    project.configure(setup_inputs=["wanted"])
    project.check(f"test ! -e t02.txt || grep -q patched {file}")
    project.script({"judge:01": f"echo patched >> {file}"})
    project.commit()
    result = project.run()
    assert "t02.txt" not in project.files(), result
