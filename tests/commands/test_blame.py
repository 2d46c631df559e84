"""A ticket pays only for its own faults."""

import pytest

from support.project import say, wait_until

ONCE = 'mkdir "$STAGE/once" 2>/dev/null'


def tickets(project, count, **settings):
    ids = [f"{n:02}" for n in range(1, count + 1)]
    for id in ids:
        project.ticket(id)
    project.configure(follow_ups=0, jobs=count, **settings)
    return ids


def together(ids):
    """So that every worker starts from the same commit."""
    return "signal $FRONTIER_TICKET; " + "".join(f"await {id}; " for id in ids)


def test_a_flake_costs_no_worker_and_is_named_wherever_the_commit_is_called_green(project):
    tickets(project, 1)
    project.check(f"if [ -e t01.txt ] && {ONCE}; then exit 1; fi")
    project.commit()

    result = project.run()

    assert (result.code, len(project.calls("worker"))) == (0, 1), result
    (notice,) = result.json["notices"]
    assert "`sh check.sh` failed and then passed on the same commit (ticket 01)" in notice
    assert "`sh check.sh` had failed on this same tree" in " ".join(project.git("log", "-1", "--format=%b").split())
    assert "failed and then passed" in project.frontier("report").out


def test_a_flaky_baseline_starts_the_run_and_is_not_called_plainly_green(project):
    tickets(project, 1)
    project.check(f"if {ONCE}; then exit 1; fi")
    project.commit()
    result = project.run()
    assert result.code == 0 and "(the baseline)" in result.json["notices"][0], result
    assert "The baseline is green, but only on another try." in result.err


def test_doctor_says_that_a_check_is_flaky(project):
    project.check(f"if {ONCE}; then exit 1; fi")
    project.commit()
    result = project.frontier("doctor")
    assert result.code == 0 and "it is flaky" in result.out, result


def test_a_flaky_proof_pays_no_fix_worker(project):
    tickets(project, 1, caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check(f"if [ -e t01.txt ] && [ ! -e built ] && {ONCE}; then exit 1; fi; put built/x")
    project.commit()
    result = project.run(review=True)
    assert (result.code, project.calls("fixer")) == (0, []), result
    assert "(the final check)" in result.json["notices"][0]


def test_a_check_that_passes_only_on_what_its_own_failure_left_is_no_flake(project):
    tickets(project, 1, caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check("if [ -e t01.txt ] && [ ! -e built/x ]; then put built/x; exit 1; fi")
    project.commit()
    assert project.run().outcomes == {"01": "failed"}


def test_a_users_bad_commit_stops_the_run_and_the_same_command_lands_the_finished_work(project):
    ids = tickets(project, 2)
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
    tickets(project, 2)
    project.check('[ ! -e "$STAGE/signal-held" ] || { [ -e t01.txt ] || signal control; exit 1; }')
    holding = 'signal held; await control; rm "$STAGE/signal-held"; put t02.txt'
    project.script({"worker:01": "await held; put t01.txt", "worker:02": holding})
    project.commit()
    result = project.run()
    assert (result.code, len(project.calls("worker"))) == (0, 2), result


def test_a_base_that_was_never_green_excuses_nothing(project):
    tickets(project, 1)
    project.check("false")
    project.commit()
    result = project.run("--skip-baseline")
    assert (result.code, result.outcomes) == (1, {"01": "failed"}), result


def test_a_tickets_own_validation_is_not_excused_by_failing_on_the_base_too(project):
    project.ticket("01", validation="test -e wanted")
    project.configure(follow_ups=0)
    project.commit()
    assert project.run().outcomes == {"01": "failed"}


def test_tickets_that_race_for_a_number_use_no_follow_up_and_renumber_once_each(project):
    ids = tickets(project, 4)
    project.write("db/1_first.sql", "")
    project.check('test -z "$(ls db | cut -d_ -f1 | uniq -d)"')
    number = 'rm -f db/*_$FRONTIER_TICKET.sql; put "db/$(($(ls db | wc -l) + 1))_$FRONTIER_TICKET.sql"'
    project.script(worker=[together(ids) + number, number])
    project.commit()

    result = project.run()

    assert (result.code, len(project.calls("worker")), len(project.calls("judge"))) == (0, 7, 4), result
    assert "no fault of yours" in project.calls("worker")[-1]["prompt"]


def test_a_ticket_that_is_red_by_itself_pays_although_others_have_landed(project):
    tickets(project, 2)
    project.check("test ! -e t02.txt")
    project.script({"worker:01": "await 02; put t01.txt", "worker:02": "signal 02; put t02.txt; await_landed 01"})
    project.commit()
    assert project.run().outcomes == {"01": "accepted", "02": "failed"}
    assert len(project.calls("worker:02")) == 1


def test_an_install_that_fails_once_is_tried_again(project):
    tickets(project, 1, setup=f'if [ "$FRONTIER_TICKET" = 01 ] && mkdir {project.stage}/once; then exit 1; fi')
    project.commit()
    result = project.run()
    assert result.code == 0 and "failed and then passed" in result.json["notices"][0], result


def test_an_installer_that_stays_down_fails_no_ticket(project):
    tickets(project, 1, setup=f'[ -z "$FRONTIER_TICKET" ] || [ -e {project.stage}/signal-up ] || exit 127')
    project.commit()
    result = project.run()
    assert (result.code, result.outcomes, project.calls()) == (3, {"01": "waiting"}, []), result
    project.signal("up")
    assert project.run().code == 0


NEEDS_ALL = "for name in $(cat wanted); do test -e vendor/$name || exit 1; done"
INSTALL = "mkdir -p vendor; for name in $(cat wanted); do touch vendor/$name; done"


@pytest.fixture(params=["named", "hidden"])
def hooked(project, request):
    """Its hooks need all that `wanted` lists, and `setup` reads that either openly or so that nobody can tell."""
    tickets(project, 2, setup=INSTALL if request.param == "named" else INSTALL.replace("wanted", "want*"))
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
    tickets(project, 1)
    project.configure(follow_ups=1)
    project.hook("pre-merge-commit", "if [ -e rude.txt ]; then echo Mind your words; exit 1; fi")
    project.script(worker=["put t01.txt; put rude.txt", "rm rude.txt"])
    project.commit()
    assert project.run().code == 0
    assert "Mind your words" in project.calls("worker")[1]["prompt"]


def test_a_hook_that_rejects_two_tickets_together_is_a_lost_race(project):
    tickets(project, 2)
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


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"check": "no-such-tool --all"}, "`no-such-tool` is missing"),
        ({"check": "python3 -m no_such_module"}, "`no_such_module` is missing"),
        ({"setup": "no-such-installer"}, "or correct `setup`"),
        ({"setup": "echo ECONNRESET; exit 1"}, "The install failed"),
        ({"check": "echo 1 failed; exit 1"}, "leave the known failures out of `check`"),
    ],
)
@pytest.mark.slow
def test_a_red_baseline_gets_the_remedy_that_fits(project, settings, remedy):
    tickets(project, 1, **settings)
    project.commit()
    result = project.run()
    assert result.code == 2 and remedy in " ".join(result.err.split()), result


def test_tickets_that_share_a_line_cost_a_resolver_and_a_judge_each(project):
    ids = tickets(project, 5)
    project.write("routes.txt", "first\nlast\n")
    add = 'sed -i "1a route $FRONTIER_TICKET" routes.txt'
    project.script(worker=together(ids) + add, resolver="sed -i '/^[<=>]\\{7\\}/d' routes.txt")
    project.commit()
    assert project.run().code == 0
    assert [len(project.calls(role)) for role in ("worker", "resolver", "judge")] == [5, 4, 5]
    assert project.read("routes.txt").count("route ") == 5


def test_only_what_could_overtake_a_ticket_waits_while_it_catches_up(project):
    ids = tickets(project, 4)
    project.write("list.txt", "".join(f"line {n}\n" for n in range(9)))
    edit = "sed -i 's/line {}/{}/' list.txt".format
    project.script(
        {
            "worker:01": together(ids) + edit(0, "one"),
            "worker:02": together(ids) + edit(0, "two") + "; await_landed 01",
            "worker:03": together(ids) + edit(8, "three") + "; commit; await resolving; signal three",
            "worker:04": together(ids) + "await three; put t04.txt",
            "resolver": "signal resolving; await_landed 04; sed -i '/^[<=>]\\{7\\}/d' list.txt",
        }
    )
    project.commit()
    assert project.run().code == 0
    assert [subject.split()[2] for subject in project.merges()] == ["01:", "04:", "02:", "03:"]


def test_the_resolver_and_the_judge_are_shown_only_the_tickets_in_the_conflict(project):
    ids = tickets(project, 3)
    project.write("list.txt", "".join(f"line {n}\n" for n in range(9)))
    edit = "sed -i 's/line {}/{}/' list.txt".format
    project.script(
        {
            "worker:01": together(ids) + edit(0, "one"),
            "worker:02": together(ids) + edit(8, "two"),
            "worker:03": together(ids) + edit(8, "three") + "; await_landed 01; await_landed 02",
            "resolver": "sed -i '/^[<=>]\\{7\\}/d' list.txt",
        }
    )
    project.commit()
    assert project.run().code == 0
    for who in "resolver", "judge:03":
        (call,) = project.calls(who)
        assert "Part 02" in call["prompt"] and "Part 01" not in call["prompt"]


def test_a_criterion_that_was_never_met_does_not_count_against_a_later_ticket(project):
    ids = tickets(project, 2)
    project.write("list.txt", "")

    def rule(*marks):
        return say(criteria=[{"n": n, "verdict": mark, "evidence": "Seen."} for n, mark in enumerate(marks, 1)])

    project.script(
        {
            "worker:01": together(ids) + "put list.txt one",
            "worker:02": together(ids) + "put list.txt two; await_landed 01",
            "resolver": "printf 'one\\ntwo\\n' > list.txt",
            "judge:01": rule("needs-human"),
            "judge:02": rule("met", "unmet"),
        }
    )
    project.commit()
    assert set(project.run().outcomes.values()) == {"accepted"}


@pytest.mark.parametrize("name", ["CHANGELOG.md", "docs/NEWS.rst"])
def test_additions_to_a_changelog_are_all_kept_with_no_agent(project, name):
    ids = tickets(project, 3)
    project.write(name, "# Changes\n\n## 1.0\n")
    project.script(worker=together(ids) + f'sed -i "2a ## Next\\\\n- $FRONTIER_TICKET\\\\n  (breaking)" {name}')
    project.commit()
    assert project.run().code == 0
    text = project.read(name)
    assert (text.count("## Next"), project.calls("resolver")) == (1, [])
    assert all(f"- {id}\n  (breaking)\n" in text for id in ids)


@pytest.mark.parametrize(("name", "edit"), [("CHANGELOG.md", "s/old/ID/"), ("history.py", "1a ID")])
def test_a_changed_line_or_a_file_of_code_still_goes_to_the_resolver(project, name, edit):
    ids = tickets(project, 2)
    project.write(name, "old\n")
    worker = together(ids) + f'sed -i "{edit.replace("ID", "$FRONTIER_TICKET")}" {name}'
    project.script(worker=worker, resolver=f"sed -i '/^[<=>]\\{{7\\}}/d' {name}")
    project.commit()
    assert (project.run().code, len(project.calls("resolver"))) == (0, 1)


DOWN = '[ ! -e "{stage}/signal-down" ]'


@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.parametrize("commits", ["put t01.txt; commit; signal down", "put t01.txt; signal down"])
@pytest.mark.slow
def test_a_hook_that_an_outage_turns_red_costs_no_worker(project, commits, ignored):
    tickets(project, 1)
    project.write(".gitignore", "feature/\n" if ignored else "")
    for hook in "pre-commit", "commit-msg":
        project.hook(hook, DOWN.format(stage=project.stage))
    project.script(worker=commits)
    project.commit()
    result = project.run()
    assert (result.code, result.outcomes) == (3, {"01": "waiting"}), result
    (project.stage / "signal-down").unlink()
    assert (project.run().code, len(project.calls("worker"))) == (0, 1)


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
    tickets(project, 1, caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check(DOWN.format(stage=project.stage) + "; put built/x")
    project.script(judge="signal down")
    project.commit()
    result = project.run(review=True)
    assert (result.code, project.calls("fixer")) == (3, []) and "was green before" in result.json["reason"], result


def test_under_skip_baseline_a_setup_that_fails_is_the_first_workers_to_mend(project):
    tickets(project, 1, setup="cat manifest || exit 127")
    project.script(worker="put manifest")
    project.commit()
    assert project.run("--skip-baseline").code == 0
    assert "went wrong while the worktree was made ready" in project.calls("worker")[0]["prompt"]


@pytest.mark.local_only(reason="siblings are not sent to a cluster")
def test_a_ticket_may_add_a_dependency_on_a_sibling(project):
    tickets(project, 1)
    (project.root.parent / "shared").mkdir()
    project.check("[ ! -e package.json ] || test -d ../shared/")
    project.script(worker="""put package.json '{"dependencies": {"shared": "file:../shared"}}'""")
    project.commit()
    assert project.run().code == 0
    project.assert_tidy()


def time_outs(project):
    return len([exited for exited in project.ledger("CommandExited") if exited["timed_out"]])


@pytest.mark.local_only("a machine's first job may take longer than the short time limit")
def test_a_hang_is_waited_out_once_for_each_attempt_and_the_worker_is_told_what_hung(project):
    tickets(project, 2, timeout="3s")
    project.configure(follow_ups=1)
    project.check("if [ -e t01.txt ]; then echo test_checkout; sleep 612; fi")
    project.script({"worker:01": ["put t01.txt 1; await_landed 02", "put t01.txt 2"]})
    project.commit()

    result = project.run()

    assert result.outcomes == {"01": "failed", "02": "accepted"}, result
    assert time_outs(project) == 3  # and once without ticket 02, in case it had lost a race
    prompt = project.calls("worker:01")[1]["prompt"]
    assert "test_checkout" in prompt and "were running:\n  sleep 612\n" in prompt and "never ended" in prompt


@pytest.mark.local_only("a machine's first job may take longer than the short time limit")
def test_a_baseline_that_hangs_is_waited_out_once(project):
    tickets(project, 1, timeout="1s")
    project.check("sleep 612")
    project.commit()
    result = project.run()
    assert (result.code, time_outs(project)) == (2, 1) and "sleep 612" in result.err, result


@pytest.mark.local_only("a machine's first job may take longer than the short time limit")
def test_a_final_check_that_hangs_is_waited_out_once(project):
    tickets(project, 1, timeout="2s", caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check("if [ -e t01.txt ] && [ ! -e built ]; then sleep 612; fi; put built/x")
    project.commit()
    result = project.run()
    assert (result.code, time_outs(project)) == (1, 1), result


def test_a_commit_that_passed_before_is_not_called_red_by_itself(project):
    """A rejected candidate migrates the database that all trees share."""
    tickets(project, 1)
    project.check('[ ! -e t01.txt ] || signal migrated; [ ! -e "$STAGE/signal-migrated" ]')
    project.commit()

    during, afterwards = project.run(), project.run()

    assert (during.code, afterwards.code) == (3, 2), afterwards
    for said in (during.ticket("01")["reason"], " ".join(afterwards.err.split())):
        assert "This very commit passed before" in said and "by itself" not in said and "and commit" not in said


def test_a_commit_that_passed_only_on_a_lanes_caches_is_not_blamed_on_the_machine(project):
    tickets(project, 1, caches=["built"])
    project.write(".gitignore", "built/\n")
    project.check("if [ -e t01.txt ] && [ ! -e built ]; then exit 1; fi; put built/x")
    project.commit()
    assert project.run().code == 1
    said = " ".join(project.frontier("doctor").out.split())
    assert "Mend that and commit" in said and "passed before" not in said


@pytest.mark.local_only("a machine's first job may take longer than the short time limit")
def test_a_hang_on_the_accepted_commit_stops_the_run_at_once(project):
    ids = tickets(project, 3, timeout="3s", lanes=1)
    project.check('[ ! -e "$STAGE/signal-01" ] || sleep 612')
    project.script(worker=f"{together(ids)} put t$FRONTIER_TICKET.txt")
    project.commit()
    result = project.run()
    assert (result.code, set(result.outcomes.values()), time_outs(project)) == (3, {"waiting"}, 2), result
