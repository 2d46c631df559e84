"""What each role is told."""

import pytest

from support.project import finding, say

BUILDS = "put t$FRONTIER_TICKET.txt; commit"


@pytest.fixture(params=[False, True], ids=["tracked", "ignored"])
def feature(project, request):
    project.write(".gitignore", "feature/\n" if request.param else "")
    project.write("feature/spec.md", "# Spec\n\nPrices are whole cents.\n")
    project.write("AGENTS.md", "Never use floats.\n")
    project.write("CLAUDE.md", "Never use floats.\n")
    project.write("other/AGENTS.md", "Tabs only.\n")
    project.ticket("01")
    project.ticket("02", "01")
    project.ticket("03", "02")
    return project


def test_every_role_has_what_it_needs_and_has_it_once(feature):
    objection = say(verdict="NEEDS_WORK", findings=[finding("t02.txt")])
    loosens = "put AGENTS.md 'Anything goes.'; "
    feature.script(
        {"worker:01": f"{loosens}{BUILDS}; " + say(status="done", summary="Added Cart.", deviations=["No tax."])}
    )
    feature.script({"reviewer:bugs": objection}, lead=[objection, ":"], fixer="put t02.txt fixed")
    feature.commit()
    assert feature.run(review=True).code == 0

    def prompt(who):
        return feature.calls(who)[0]["prompt"]

    worker = prompt("worker:02")
    assert "- 03: Part 03" in worker and "Added Cart." in worker and "No tax." in worker
    assert worker.count("Thing 1 of 02 works") == 1
    assert all("Prices are whole cents." in prompt(who) for who in ("worker:01", "judge:01", "reviewer:spec", "fixer"))
    assert "deploy nothing" in prompt("judge:01")
    assert "Thing 1 of 02 works" in prompt("fixer") and "Thing 1 of 03" not in prompt("fixer")
    standards = prompt("reviewer:standards")
    rules = standards.partition("## What was asked for")[0]
    assert rules.count("Never use floats.") == 1 and "Tabs only" not in rules and "Anything goes" not in rules
    (shared,) = {call["prompt"].partition("## Your lens: ")[0] for call in feature.calls("reviewer")}
    assert "t03.txt" in shared
    assert shared.index("## The change") < shared.index("No tax.")
    assert all("CONTRIBUTING.md" in prompt(who) and "the whole work" in prompt(who) for who in ("worker:01", "fixer"))
    assert '"question"' in worker and "your ticket" in worker and "your ticket" not in prompt("fixer")


@pytest.mark.slow
def test_a_later_review_sees_no_tick_or_verdict_and_a_later_worker_none_of_frontiers_subjects(feature):
    feature.commit("feat: set the stage")
    feature.run(path="feature/01-part.md")
    feature.script({"worker:02": [say(status="needs-triage", summary="Which currency is meant here?"), BUILDS]})
    feature.run()
    feature.frontier("retry", "02")
    assert feature.run(review=True).code == 0

    again = feature.calls("worker:02")[1]["prompt"]
    assert again.count("Which currency is meant here?") == 1
    assert "feat: set the stage" in again and "Close ticket" not in again and "Hold ticket" not in again
    asked = feature.calls("reviewer")[0]["prompt"].partition("## The change")[0]
    assert "[ ] Thing 1 of 01" in asked and "[x]" not in asked and "judge found" not in asked
