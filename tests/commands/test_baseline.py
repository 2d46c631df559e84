"""The baseline: when it is spared, and what a red or flaky one tells the user."""

import pytest

from support.scripts import ONCE, count_time_outs, independent_tickets


def baselines(project):
    return [
        record
        for record in project.ledger("CommandStarted")
        if record["order"] is None and record["purpose"] == "check"
    ]


def test_a_tree_that_doctor_has_proven_is_not_tested_again(project):
    project.ticket("01")
    project.write(".gitignore", ".env\n")
    project.write(".env", "A=1\n")
    project.configure(copy=[".env"])
    project.commit()
    assert project.frontier("doctor").code == 0
    project.commit()
    assert project.run().code == 0 and not baselines(project)


def test_the_tree_that_an_earlier_run_has_left_is_not_tested_again(project):
    project.ticket("01")
    project.ticket("02")
    project.commit()
    project.run(path="feature/01-part.md")
    assert project.run().code == 0 and not baselines(project)


def test_a_check_that_rejects_a_closed_ticket_costs_no_worker_though_the_baseline_was_spared(project):
    project.ticket("01")
    project.check("! grep -q '\\[x\\]' feature/01-part.md")
    project.commit()
    project.frontier("doctor")
    result = project.run()
    assert (result.code, len(project.calls("worker"))) == (3, 1) and "status and ticks" in result.json["reason"], result


def test_a_check_that_rejects_the_tickets_edit_is_found_before_any_agent_is_paid(project):
    project.ticket("01")
    project.check("! grep -r 'Status:.* done' feature")
    project.commit()
    result = project.run()
    assert (result.code, project.calls()) == (2, []) and "status and ticks" in result.err, result


def test_a_flaky_baseline_starts_the_run_and_is_not_called_plainly_green(project):
    independent_tickets(project, 1)
    project.check(f"if {ONCE}; then exit 1; fi")
    project.commit()
    result = project.run()
    assert result.code == 0 and "(the baseline)" in result.json["notices"][0], result
    assert "The baseline is green, but only on another try." in result.err


def test_a_red_baseline_gets_the_remedy_that_fits(project):
    independent_tickets(project, 1, check="no-such-tool --all")
    project.commit()
    result = project.run()
    assert result.code == 2 and "`no-such-tool` is missing" in " ".join(result.err.split()), result


@pytest.mark.local_only("a machine's first job may take longer than the short time limit")
def test_a_baseline_that_hangs_is_waited_out_once(project):
    independent_tickets(project, 1, timeout="1s")
    project.check("sleep 612")
    project.commit()
    result = project.run()
    assert (result.code, count_time_outs(project)) == (2, 1) and "sleep 612" in result.err, result


def test_under_skip_baseline_a_setup_that_fails_is_the_first_workers_to_mend(project):
    independent_tickets(project, 1, setup="cat manifest || exit 127")
    project.script(worker="put manifest")
    project.commit()
    assert project.run("--skip-baseline").code == 0
    assert "went wrong while the worktree was made ready" in project.calls("worker")[0]["prompt"]


def test_a_base_that_was_never_green_excuses_nothing(project):
    independent_tickets(project, 1)
    project.check("false")
    project.commit()
    result = project.run("--skip-baseline")
    assert (result.code, result.outcomes) == (1, {"01": "failed"}), result
