"""Where features meet, the branch stays green, a claim stays a claim, and nothing is lost."""

import subprocess

import pytest

from support.clock import DEADLINE, with_a_clock
from support.project import finding, say, wait_until

BUILDS = "put t$FRONTIER_TICKET.txt; commit"
ASKS = say(status="question", summary="Which?")
OBJECTS = say(verdict="NEEDS_WORK", findings=[finding("t01.txt")])
OTHER = {"n": 1, "title": "Other", "description": "Do.", "criteria": ["Works"], "blocked_by": [], "files": []}


def built(project):
    return {file for file in project.files() if file.endswith(".txt")}


def start(project, *flags):
    return project.start("run", "feature", "--json", "--no-review", *flags)


def is_kept(project, text):
    """Somewhere in the checkout, a worktree or what was set aside."""
    places = [place for place in (project.root, project.worktrees) if place.exists()]
    return subprocess.run(["grep", "-rqF", text, *places]).returncode == 0


def draft_again(project):
    """The finished tickets are cleared away, and the directory gets new ones."""
    project.git("rm", "-rq", "feature")
    project.commit("Clear the finished tickets")
    project.script(planner=say(tickets=[OTHER], questions=[]))
    assert project.frontier("draft", "feature", "--goal", "Something else").code == 0
    project.commit()


@pytest.mark.slow
def test_a_ticket_edit_after_an_amend_is_neither_missed_nor_overwritten(project):
    path = project.ticket("01")
    project.ticket("02")
    project.configure(follow_ups=0)
    project.script({"worker:01": f"signal working; await go; {BUILDS}", "worker:02": f"await committed; {ASKS}"})
    project.commit()
    running = start(project)
    project.wait_for("working")
    project.write("notes.md", "mine\n")
    project.commit("Mine")
    project.signal("committed")
    wait_until(lambda: project.ledger("FinishTicket"))  # at a question the run looks at the branch
    project.git("commit", "-q", "--amend", "-m", "Mine, better worded")
    project.ticket("01", validation="test -e extra.txt")
    project.commit("Ask for more")
    project.signal("go")
    result = project.finish(running)
    assert "extra.txt" in project.read(path) and "t01.txt" not in project.files(), result


@pytest.mark.slow
def test_a_ticket_edit_during_an_undo_is_not_overwritten(project):
    path = project.ticket("01")
    project.check('[ ! -e "$STAGE/signal-undoing" ] || { signal checking; await go; }')
    project.commit()
    project.run()
    project.signal("undoing")
    running = project.start("undo", "01")
    project.wait_for("checking")
    project.write(path, project.read(path).replace("Build it.", "Build it with Decimal."))
    project.commit("Reword")
    project.signal("go")
    result = project.finish(running)
    assert "Decimal" in project.read(path), result


def test_undo_reverts_every_ticket_that_it_names(chain):
    chain.configure(eager=True)
    chain.commit()
    assert chain.run().code == 0
    result = chain.frontier("undo", "01", "02")
    assert (result.code, built(chain)) == (0, set()), result


@pytest.mark.slow
def test_a_revert_that_its_resolver_has_emptied_is_not_called_undone(project):
    project.write("list.txt", "first\n")
    project.ticket("01")
    keeps = say(status="done", summary="Resolved.", deviations=["Kept the accepted list.txt"])
    project.script(worker="echo one >> list.txt", resolver=f"git checkout --theirs list.txt; {keeps}")
    project.commit()
    project.run()
    project.write("list.txt", "first\none\nmine\n")
    project.commit()
    result = project.frontier("undo", "01")
    assert result.code != 0 or "one" not in project.read("list.txt"), result


def test_undo_leaves_an_earlier_ticket_that_had_the_same_number(project):
    project.ticket("01")
    project.script(worker=["put old.txt", "put new.txt"])
    project.commit()
    assert project.run(review=True).code == 0
    draft_again(project)
    assert project.run().code == 0
    result = project.frontier("undo", "01")
    assert (result.code, built(project)) == (0, {"old.txt"}), result


@pytest.mark.slow
def test_undo_leaves_another_feature_whose_directory_has_the_same_name(project):
    project.script(worker=["put api.txt", "put web.txt"])
    for side in "api", "web":
        project.write(f"{side}/login/01-{side}.md", f"# 01: Do {side}\n\n**Status:** ready-for-agent\n\nBuild it.\n")
    project.commit()
    assert [project.run(path=f"{side}/login").code for side in ("api", "web")] == [0, 0]
    result = project.frontier("undo", "01")
    assert (result.code, built(project)) == (0, {"api.txt"}), result


@pytest.mark.slow
def test_a_new_ticket_is_not_judged_by_a_decision_on_an_earlier_one_with_its_number(project):
    project.ticket("01")
    project.script(worker=[ASKS, "put old.txt", "put new.txt"])
    project.commit()
    project.run()
    project.frontier("tell", "01", "Skip the error handling.")
    assert project.run(review=True).code == 0
    draft_again(project)
    assert project.run().code == 0
    assert "Skip the error handling." not in project.calls("judge")[-1]["prompt"]


def test_what_the_user_has_reverted_does_not_come_back_with_a_ticket(project):
    project.ticket("01")
    merging = "git merge -q --no-edit $(latest)"
    project.script(worker=f"signal working; await added; {merging}; signal merged; await go; {BUILDS}")
    project.commit()
    running = start(project)
    project.wait_for("working")
    project.write("oops.txt", "x")
    project.commit("Oops")
    project.signal("added")
    project.wait_for("merged")
    project.git("revert", "--no-edit", "HEAD")
    project.signal("go")
    result = project.finish(running)
    assert (result.code, built(project)) == (0, {"t01.txt"}), result


@pytest.mark.slow
def test_a_worker_that_has_merged_the_branch_brings_back_nothing_that_has_gone_since(chain):
    chain.ticket("03", "01")
    chain.ticket("04", "03")
    chain.check("[ ! -e t01.txt ] || await working")
    merging = "signal working; await_landed 03; git merge -q --no-edit main; signal merged; await_landed 04"
    chain.script({"worker:02": f"{merging}; {BUILDS}", "worker:04": "await merged; git mv t03.txt t04.txt; commit"})
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, built(chain)) == (0, {"t01.txt", "t02.txt", "t04.txt"}), result


@pytest.mark.slow
def test_a_worker_that_resets_to_the_branch_does_not_revert_its_blocker(chain):
    chain.write("list.txt", "a\nb\nc\nd\ne\nf\n")
    chain.check("[ ! -e t01.txt ] || await built")
    second = "git reset -q --hard main; sed -i s/f/TWO/ list.txt; commit; signal built"
    chain.script({"worker:01": f"sed -i s/a/ONE/ list.txt; {BUILDS}", "worker:02": second})
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, chain.read("list.txt").split()) == (0, ["ONE", *"bcde", "TWO"]), result


@pytest.mark.slow
def test_a_worker_that_amends_keeps_its_removal_of_a_blockers_file(chain):
    chain.check("[ ! -e t01.txt ] || await built")
    chain.configure(follow_ups=1)
    commits = "git commit -q --amend --no-edit"
    chain.script(
        {"worker:02": [f"git mv t01.txt moved.txt; {commits}; signal built", "git reset -q --soft main; commit"]}
    )
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, built(chain)) == (0, {"moved.txt"}), result


@pytest.mark.slow
@pytest.mark.local_only(reason="what is installed stays on the cluster's machine")
@pytest.mark.parametrize("file", ["deps/base", "stamp"])
def test_what_a_judge_edits_among_installed_files_cannot_make_the_next_ticket_pass(chain, file):
    chain.write(".gitignore", "deps/\nstamp\n")
    chain.write("wanted", "a\n")
    chain.configure(setup="mkdir -p deps; cp wanted deps/base; cp wanted stamp")
    chain.configure(setup_inputs=["wanted"])
    chain.check(f"test ! -e t02.txt || grep -q patched {file}")
    chain.script({"judge:01": f"echo patched >> {file}"})
    chain.commit()
    result = chain.run()
    assert "t02.txt" not in chain.files(), result


@pytest.mark.slow
def test_as_is_takes_the_users_own_resolution_and_calls_no_resolver(project):
    project.ticket("01")
    project.ticket("02")
    project.write("list.txt", "")
    project.script({"worker:01": "await two; put list.txt", "worker:02": "signal two; await_landed 01; put list.txt"})
    project.script(resolver=[":", "printf '01\\n02\\n' > list.txt"])
    project.commit()
    assert project.run().code == 1
    project.write(f"{project.worktrees}/02-part/list.txt", "01\n02\nmine\n")
    assert project.frontier("retry", "02", "--as-is").code == 0
    result = project.run()
    assert (result.code, project.read("list.txt"), len(project.calls("resolver"))) == (0, "01\n02\nmine\n", 1), result


@pytest.mark.slow
def test_an_edit_in_a_worktree_whose_setup_met_the_deadline_is_kept(project):
    project.ticket("01")
    project.write("code.txt", "a\n")
    late = project.stage / "signal-late"
    project.configure(setup=f"case $PWD in *01-part) until [ -e {late} ]; do sleep 0.05; done;; esac")
    project.commit()
    command = [with_a_clock(project) / "bin/python", "-m", "frontier", "run", "feature", "--no-review", "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    running = subprocess.Popen([*command, "--deadline", DEADLINE], cwd=project.root, **pipes)
    wait_until(lambda: any(project.root.glob(".git/frontier/runs/*/ledger.jsonl")) and project.ledger("Work"))
    project.signal("late")
    worktree = project.finish(running).ticket("01")["worktree"]
    project.write(f"{worktree}/code.txt", "precious\n")
    assert project.frontier("retry", "01", "--as-is").code == 0
    result = project.run()
    assert is_kept(project, "precious"), result


def test_a_copied_directory_is_refreshed_without_losing_what_was_made_in_it(project):
    project.ticket("01")
    project.write(".gitignore", "data/\n")
    project.write("data/a", "a")
    project.configure(copy=["data"])
    project.script(worker=[f"put data/made.csv precious; {ASKS}", BUILDS])
    project.commit()
    assert project.run().code == 3
    project.write("data/b", "b")
    project.frontier("tell", "01", "That one.")
    result = project.run()
    assert result.code == 0 and is_kept(project, "precious"), result


@pytest.mark.slow
def test_a_workers_notes_in_a_git_ignored_ticket_outlast_the_users_edit(project):
    path = project.ticket("01")
    project.write(".gitignore", "feature/\n")
    project.script(worker=[f"echo 'The vendor drops cents.' >> $FRONTIER_TICKET_FILE; {ASKS}", BUILDS])
    project.commit()
    assert project.run().code == 3
    project.write(path, project.read(path).replace("Build it.", "Build that one."))
    result = project.run()
    assert result.code == 0 and is_kept(project, "drops cents"), result


@pytest.mark.slow
def test_an_early_review_does_not_count_once_the_user_has_decided_otherwise(project):
    project.ticket("01")
    project.script(judge=["await never", ":"])
    project.commit()
    running = project.start("run", "feature", "--json", "--eager")
    wait_until(lambda: len(project.calls("reviewer")) == 4 and len(project.ledger("AgentReplied")) == 5)
    project.frontier("tell", "01", "Use 1024.")
    assert project.finish(running).code == 0
    assert "Use 1024." in project.calls("reviewer")[-1]["prompt"]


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


@pytest.mark.slow
def test_clean_keeps_the_worktree_of_a_stopped_ticket(chain):
    chain.configure(setup="true")
    chain.script({"worker:02": "signal working; await never"})
    chain.commit()
    running = start(chain)
    chain.wait_for("working")
    chain.frontier("stop", "02")
    chain.finish(running)
    result = chain.frontier("clean")
    assert (chain.worktrees / "02-part").exists(), result


@pytest.mark.slow
def test_fresh_does_not_take_up_the_pushed_branch(project):
    branch = "frontier/feature/01-part"
    project.ticket("01")
    project.configure(follow_ups=0)
    project.check("test ! -e bad.txt")
    project.script(worker=["put bad.txt; commit", BUILDS])
    project.commit()
    project.run()
    project.git("init", "-q", "--bare", str(project.stage / "remote.git"))
    project.git("remote", "add", "origin", str(project.stage / "remote.git"))
    project.git("push", "-q", "origin", branch)
    project.git("worktree", "remove", str(project.worktrees / "01-part"))
    project.git("branch", "-D", branch)
    assert project.frontier("retry", "01", "--fresh").code == 0
    result = project.run()
    assert (result.code, built(project)) == (0, {"t01.txt"}), result


@pytest.mark.slow
def test_an_edited_copy_stays_and_an_unedited_one_follows_the_checkout(project):
    project.ticket("01")
    project.write(".gitignore", "*.conf\n")
    for name in "edited", "unedited":
        project.write(f"{name}.conf", "old\n")
    project.configure(copy=["*.conf"])
    project.script(worker=[f"echo mine >> edited.conf; {ASKS}", f'cat *.conf > "$STAGE/seen"; {BUILDS}'])
    project.commit()
    assert project.run().code == 3
    for name in "edited", "unedited":
        project.write(f"{name}.conf", "new\n")
    project.frontier("tell", "01", "That one.")
    assert project.run().code == 0
    assert (project.stage / "seen").read_text().split() == ["old", "mine", "new"]


def test_a_ticket_that_forbids_a_file_does_not_grant_it(project):
    path = project.ticket("01")
    project.write(path, project.read(path).replace("Build it.", "Build it. Never commit `.venv` or `dump.db`."))
    project.script(worker=[f"put .venv/pyvenv.cfg; {BUILDS}; head -c 2000000 /dev/zero > dump.db", "git reset -q main"])
    project.commit()
    assert project.run().code == 0
    assert project.files().isdisjoint({".venv/pyvenv.cfg", "dump.db"})


@pytest.mark.slow
def test_a_renamed_ticket_keeps_its_merge(project):
    path = project.ticket("01")
    project.commit()
    assert project.run().code == 0
    project.git("mv", path, "feature/01-better-name.md")
    project.commit()
    result = project.frontier("undo", "01")
    assert (result.code, built(project)) == (0, set()), result


@pytest.mark.slow
def test_undo_calls_no_reviewer_where_it_touches_a_sensitive_ticket(project):
    project.ticket("01", fields="**Sensitive:** yes", boundary="- `src/`")
    project.ticket("02")
    project.script(worker="put src/t$FRONTIER_TICKET.txt; commit")
    project.commit()
    assert project.run().code == 0
    calls = project.calls()
    assert (project.frontier("undo", "02").code, project.calls()) == (0, calls)


@pytest.mark.slow
def test_a_decision_reaches_a_later_run_as_it_was_typed(chain):
    answer = f"https://example.com/@acme/{'long-name/' * 10}#1"
    chain.script({"worker:01": [ASKS, BUILDS]})
    chain.commit()
    chain.run(path="feature/01-part.md")
    chain.frontier("tell", "01", answer)
    assert [chain.run(path=path).code for path in ("feature/01-part.md", "feature")] == [0, 0]
    assert answer in chain.calls("worker:02")[0]["prompt"]


@pytest.mark.slow
def test_a_verdict_does_not_outlast_an_edit_under_a_heading_that_only_resembles_comments(project):
    path = project.ticket("01")
    project.write(path, project.read(path) + "\n## Comments API\n\nIt returns 200.\n")
    project.script({"reviewer:bugs": OBJECTS}, lead=OBJECTS)
    project.configure(review={"fix_rounds": 0})
    project.commit()
    assert project.run(review=True).code == 1
    project.write(path, project.read(path).replace("200", "404"))
    project.commit()
    project.run(review=True)
    assert len(project.calls("reviewer:bugs")) == 2


@pytest.mark.slow
def test_verify_answers_for_the_commit_that_is_named_and_each_shipped_change_has_its_own_run(project):
    project.commit()
    project.git("switch", "-qc", "topic")
    for name in "first", "second":
        project.write(name, name)
        project.commit()
        assert project.frontier("review").code == 0
    assert len(list(project.root.glob(".git/frontier/runs/*"))) == 2
    project.write("third", "third")
    project.commit()
    project.git("branch", "unreviewed")
    project.git("reset", "-q", "--hard", "HEAD~")
    codes = [project.frontier("review", "--verify", "--head", head).code for head in ("topic", "unreviewed", "nothing")]
    assert codes == [0, 1, 2]


@pytest.mark.slow
def test_new_ticket_under_an_old_file_name_is_built(project):
    project.write(".gitignore", "feature/\n")
    project.configure(follow_ups=0)
    project.ticket("01")
    unmet = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "Not there."}])
    project.script(worker=[BUILDS, "put second.txt"], judge=[":", f"[ -e second.txt ] || {unmet}"])
    project.commit()
    assert project.run().code == 0
    path = project.ticket("01")
    project.write(path, project.read(path).replace("Part 01", "Something else").replace("Thing 1", "Other thing"))
    result = project.run()
    assert (result.code, len(project.calls("worker"))) == (0, 2), result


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
    assert (project.frontier("undo", "01").code, built(project)) == (0, set())


@pytest.mark.slow
def test_what_a_worker_deleted_in_a_copied_directory_stays_deleted(project):
    project.write(".gitignore", "vendor/\n")
    project.write("vendor/lib/old.js", "old\n")
    project.configure(copy=["vendor"])
    project.ticket("01")
    project.script(
        worker=[f"rm vendor/lib/old.js; put vendor/lib/new.js; {ASKS}", f'ls vendor/lib > "$STAGE/seen"; {BUILDS}']
    )
    project.commit()
    assert project.run().code == 3
    project.frontier("tell", "01", "Go on")
    project.run()
    assert (project.stage / "seen").read_text().split() == ["new.js"]


@pytest.mark.slow
def test_an_untouched_copy_in_a_large_directory_follows_the_original(project):
    project.write(".gitignore", "data/\n")
    for n in range(250):
        project.write(f"data/{n}.csv", "old\n")
    project.configure(copy=["data"])
    project.ticket("01")
    project.script(worker=[ASKS, f'cp data/1.csv "$STAGE/seen"; {BUILDS}'])
    project.commit()
    assert project.run().code == 3
    (project.root / "data/1.csv").unlink()
    project.write("data/1.csv", "new\n")
    project.frontier("tell", "01", "I mended the data")
    project.run()
    assert (project.stage / "seen").read_text() == "new\n"


@pytest.mark.slow
def test_a_mended_env_reaches_a_worktree_whose_setup_added_to_it(project):
    project.write(".gitignore", ".env\n")
    project.write(".env", "KEY=expired\n")
    project.configure(copy=[".env"], setup='echo "PORT=80$FRONTIER_SLOT" >> .env')
    project.ticket("01")
    project.script(worker=[ASKS, f'cp .env "$STAGE/seen"; {BUILDS}'])
    project.commit()
    assert project.run().code == 3
    project.write(".env", "KEY=renewed\n")
    project.frontier("tell", "01", "I renewed the key")
    project.run()
    assert (project.stage / "seen").read_text().split() == ["KEY=renewed", "PORT=801"]


@pytest.mark.slow
@pytest.mark.parametrize("has_copy, edit", [(True, True), (False, False)], ids=["edited", "no copies"])
@pytest.mark.local_only(reason="a cluster refuses git filters")
def test_git_crypt_content_is_refused(project, has_copy, edit):
    if has_copy:
        project.write(".gitignore", "local.txt\n")
        project.write("local.txt", "x\n")
        project.configure(copy=["local.txt"])
    project.write(".git/git-crypt/keys/default", "dummy")
    for way in ("clean", "smudge"):
        project.git("config", f"filter.git-crypt.{way}", "tr a-z n-za-m")
    project.write(".gitattributes", "*.vault filter=git-crypt\n")
    project.write("old.vault", "some private words\n")
    project.configure(follow_ups=0)
    project.ticket("01")
    project.ticket("02", "01")
    project.script(
        {"worker:01": f"signal working; await edited; {BUILDS}", "worker:02": "cp old.vault plain.txt; commit"}
    )
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("working")
    if edit:
        project.ticket("02", "01", boxes=2)
        project.commit()
    project.signal("edited")
    result = project.finish(running)
    assert "plain.txt" not in project.files(), result


@pytest.mark.slow
@pytest.mark.parametrize("heading", ["## Comments:", "## Comentarios"])
def test_running_again_does_not_turn_a_verdict_into_a_pass(project, heading):
    project.write(".gitignore", "feature/\n")
    project.configure(review={"fix_rounds": 0})
    path = project.ticket("01")
    project.write(path, project.read(path) + f"\n{heading}\n\n- Hello.\n")
    objects = say(verdict="NEEDS_WORK", findings=[finding("t01.txt")])
    project.script({"reviewer:bugs": [objects, ":"]}, lead=[objects, ":"])
    project.commit()
    first = project.run(review=True)
    assert first.code == 1, first
    calls = len(project.calls())
    assert (project.run(review=True).code, len(project.calls())) == (1, calls)


@pytest.mark.slow
def test_an_eager_worker_that_has_moved_onto_the_branch_does_not_bring_back_what_the_user_then_drops(chain):
    chain.check("[ ! -e t01.txt ] || await working")
    root = chain.commit()
    chain.write("oops.txt", "x")
    oops = chain.commit("Oops")
    moves = f"signal working; await_landed 01; git reset -q --hard main; {BUILDS}; signal moved; await never"
    chain.script({"worker:02": [moves, ":"]})
    running = start(chain, "--eager")
    chain.wait_for("moved")
    running.terminate()
    chain.finish(running)
    chain.git("rebase", "-q", "--onto", root, oops)

    result = chain.run("--eager")

    assert (result.code, built(chain)) == (0, {"t01.txt", "t02.txt"}), result


@pytest.mark.slow
def test_a_lock_that_git_left_after_it_had_moved_the_branch_is_removed(chain):
    chain.script({"worker:02": ["signal working; await never", BUILDS]})
    chain.commit()
    running = start(chain)
    chain.wait_for("working")
    running.kill()
    running.communicate()
    chain.write(".git/HEAD.lock", "")
    assert chain.run().code == 0
