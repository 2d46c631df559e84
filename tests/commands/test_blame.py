"""A ticket pays only for its own faults."""

import pytest

from support.project import wait_until
from support.scripts import ONCE, count_time_outs, independent_tickets, together


def test_a_flake_costs_no_worker_and_is_named_wherever_the_commit_is_called_green(project):
    independent_tickets(project, 1)
    project.check(f"if [ -e t01.txt ] && {ONCE}; then exit 1; fi")
    project.commit()

    result = project.run()

    assert (result.code, len(project.calls("worker"))) == (0, 1), result
    (notice,) = result.json["notices"]
    assert "`sh check.sh` failed and then passed on the same commit (ticket 01)" in notice
    assert "`sh check.sh` had failed on this same tree" in " ".join(project.git("log", "-1", "--format=%b").split())
    assert "failed and then passed" in project.frontier("report").out


def test_a_flaky_proof_pays_no_fix_worker(project):
    independent_tickets(project, 1, caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check(f"if [ -e t01.txt ] && [ ! -e built ] && {ONCE}; then exit 1; fi; put built/x")
    project.commit()
    result = project.run(review=True)
    assert (result.code, project.calls("fixer")) == (0, []), result
    assert "(the final check)" in result.json["notices"][0]


def test_a_check_that_passes_only_on_what_its_own_failure_left_is_no_flake(project):
    independent_tickets(project, 1, caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check("if [ -e t01.txt ] && [ ! -e built/x ]; then put built/x; exit 1; fi")
    project.commit()
    assert project.run().outcomes == {"01": "failed"}


def test_a_users_bad_commit_stops_the_run_and_the_same_command_lands_the_finished_work(project):
    ids = independent_tickets(project, 2)
    project.check("test ! -e broken")
    project.script(worker=f"{together(ids)} signal started; await go; put t$FRONTIER_TICKET.txt")
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("started")
    project.write("broken", "")
    bad = project.commit()
    project.signal("go")

    result = project.finish(running)

    assert (result.code, set(result.outcomes.values())) == (3, {"waiting"}), result
    assert f"main is red by itself, at {bad[:7]}: `sh check.sh` exited 1." in result.ticket("01")["reason"]
    project.git("rm", "-q", "broken")
    project.commit()
    assert (project.run().code, len(project.calls("worker"))) == (0, 2)


def test_a_port_that_a_worker_holds_is_waited_for(project):
    independent_tickets(project, 2)
    project.check('[ ! -e "$STAGE/signal-held" ] || { [ -e t01.txt ] || signal control; exit 1; }')
    holding = 'signal held; await control; rm "$STAGE/signal-held"; put t02.txt'
    project.script({"worker:01": "await held; put t01.txt", "worker:02": holding})
    project.commit()
    result = project.run()
    assert (result.code, len(project.calls("worker"))) == (0, 2), result


def test_a_tickets_own_validation_is_not_excused_by_failing_on_the_base_too(project):
    project.ticket("01", validation="test -e wanted")
    project.configure(follow_ups=0)
    project.commit()
    assert project.run().outcomes == {"01": "failed"}


def test_tickets_that_race_for_a_number_use_no_follow_up_and_renumber_once_each(project):
    ids = independent_tickets(project, 4)
    project.write("db/1_first.sql", "")
    project.check('test -z "$(ls db | cut -d_ -f1 | uniq -d)"')
    number = 'rm -f db/*_$FRONTIER_TICKET.sql; put "db/$(($(ls db | wc -l) + 1))_$FRONTIER_TICKET.sql"'
    project.script(worker=[together(ids) + number, number])
    project.commit()

    result = project.run()

    assert (result.code, len(project.calls("worker")), len(project.calls("judge"))) == (0, 7, 4), result
    assert "no fault of yours" in project.calls("worker")[-1]["prompt"]


def test_a_ticket_that_is_red_by_itself_pays_although_others_have_landed(project):
    independent_tickets(project, 2)
    project.check("test ! -e t02.txt")
    project.script({"worker:01": "await 02; put t01.txt", "worker:02": "signal 02; put t02.txt; await_landed 01"})
    project.commit()
    assert project.run().outcomes == {"01": "accepted", "02": "failed"}
    assert len(project.calls("worker:02")) == 1


def test_an_install_that_fails_once_is_tried_again(project):
    independent_tickets(
        project, 1, setup=f'if [ "$FRONTIER_TICKET" = 01 ] && mkdir {project.stage}/once; then exit 1; fi'
    )
    project.commit()
    result = project.run()
    assert result.code == 0 and "failed and then passed" in result.json["notices"][0], result


def test_an_installer_that_stays_down_fails_no_ticket(project):
    independent_tickets(project, 1, setup=f'[ -z "$FRONTIER_TICKET" ] || [ -e {project.stage}/signal-up ] || exit 127')
    project.commit()
    result = project.run()
    assert (result.code, result.outcomes, project.calls()) == (3, {"01": "waiting"}, []), result
    project.signal("up")
    assert project.run().code == 0


DOWN = '[ ! -e "{stage}/signal-down" ]'


def test_a_validation_that_an_accepted_ticket_shares_gets_a_control(project):
    project.ticket("01", validation=DOWN.format(stage=project.stage))
    project.ticket("02", "01", validation=DOWN.format(stage=project.stage))
    project.script({"worker:02": "put t02.txt; signal down"})
    project.commit()
    assert project.run().outcomes == {"01": "accepted", "02": "waiting"}


def test_a_ticket_that_fails_while_a_worker_holds_its_port_is_tested_again_when_that_has_ended(project):
    project.ticket("01", validation=DOWN.format(stage=project.stage))
    project.ticket("02")
    project.ticket("03", "01")
    project.configure(follow_ups=0)
    holding = 'signal down; await failed; rm "$STAGE/signal-down"; put t02.txt'
    project.script({"worker:01": "await down; put t01.txt", "worker:02": holding})
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    wait_until(lambda: project.calls("worker:01") and project.ledger("FinishTicket"))
    project.signal("failed")
    result = project.finish(running)
    assert (result.code, len(project.calls("worker"))) == (0, 3), result


def test_an_outage_at_the_final_check_pays_no_fix_worker(project):
    independent_tickets(project, 1, caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check(DOWN.format(stage=project.stage) + "; put built/x")
    project.script(judge="signal down")
    project.commit()
    result = project.run(review=True)
    assert (result.code, project.calls("fixer")) == (3, []) and "was green before" in result.json["reason"], result


@pytest.mark.local_only("a machine's first job may take longer than the short time limit")
def test_a_hang_is_waited_out_once_for_each_attempt_and_the_worker_is_told_what_hung(project):
    independent_tickets(project, 2, timeout="3s")
    project.configure(follow_ups=1)
    project.check("if [ -e t01.txt ]; then echo test_checkout; sleep 612; fi")
    project.script({"worker:01": ["put t01.txt 1; await_landed 02", "put t01.txt 2"]})
    project.commit()

    result = project.run()

    assert result.outcomes == {"01": "failed", "02": "accepted"}, result
    assert count_time_outs(project) == 3  # and once without ticket 02, in case it had lost a race
    prompt = project.calls("worker:01")[1]["prompt"]
    assert "test_checkout" in prompt and "were running:\n  sleep 612\n" in prompt and "never ended" in prompt


@pytest.mark.local_only("a machine's first job may take longer than the short time limit")
def test_a_final_check_that_hangs_is_waited_out_once(project):
    independent_tickets(project, 1, timeout="2s", caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check("if [ -e t01.txt ] && [ ! -e built ]; then sleep 612; fi; put built/x")
    project.commit()
    result = project.run()
    assert (result.code, count_time_outs(project)) == (1, 1), result


def test_a_commit_that_passed_before_is_not_called_red_by_itself(project):
    """A rejected candidate migrates the database that all trees share."""
    independent_tickets(project, 1)
    project.check('[ ! -e t01.txt ] || signal migrated; [ ! -e "$STAGE/signal-migrated" ]')
    project.commit()

    during, afterwards = project.run(), project.run()

    assert (during.code, afterwards.code) == (3, 2), afterwards
    for said in (during.ticket("01")["reason"], " ".join(afterwards.err.split())):
        assert "This very commit passed before" in said and "by itself" not in said and "and commit" not in said


def test_a_commit_that_passed_only_on_a_lanes_caches_is_not_blamed_on_the_machine(project):
    independent_tickets(project, 1, caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check("if [ -e t01.txt ] && [ ! -e built ]; then exit 1; fi; put built/x")
    project.commit()
    assert project.run().code == 1
    said = " ".join(project.frontier("doctor").out.split())
    assert "Mend that and commit" in said and "passed before" not in said


@pytest.mark.local_only("a machine's first job may take longer than the short time limit")
def test_a_hang_on_the_accepted_commit_stops_the_run_at_once(project):
    ids = independent_tickets(project, 3, timeout="3s", lanes=1)
    project.check('[ ! -e "$STAGE/signal-01" ] || sleep 612')
    project.script(worker=f"{together(ids)} put t$FRONTIER_TICKET.txt")
    project.commit()
    result = project.run()
    assert (result.code, set(result.outcomes.values()), count_time_outs(project)) == (3, {"waiting"}, 2), result


@pytest.mark.slow
def test_a_validation_that_is_red_in_a_fresh_clone_is_not_forgiven_by_another_ticket(chain):
    chain.write(".gitignore", "out/\n")
    chain.configure(setup="mkdir -p out; touch out/x")
    chain.ticket("01", validation="touch out/left")
    chain.ticket("02", "01", validation="test -e out/left")
    chain.commit()
    assert [chain.run().code for _ in range(2)] == [1, 1]
    chain.ticket("03")
    chain.commit()
    result = chain.run()
    assert result.code != 0, result
