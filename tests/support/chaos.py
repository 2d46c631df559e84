"""`make chaos`: kill a run again and again, give the same command each time, and check that nothing was lost."""

import argparse
import contextlib
import fcntl
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from support import fork_server
from support.meddling import ANSWER, KEY, NOTE, Talker, User
from support.project import Project, finding, say, wait_until

VICTIM = Path(__file__).with_name("victim.py")
LINES = 345  # a little more than the ledger of an undisturbed run has
COMMAND = ("run", "feature", "--json")
DISASTERS = ["SIGKILL"] * 3 + ["reboot"] * 4 + ["SIGINT", "SIGTERM", "SIGHUP", "disk-full"]
USER_FILES = {"notes.txt": "edited\n", "staged.txt": "staged, then edited\n", "new.txt": "untracked\n", ".env": "A=1\n"}
# Every agent leaves behind a process in a new session. While any lives, it holds a shared lock.
LITTER = 'setsid flock -s "$STAGE/alive" sleep 600 >/dev/null 2>&1 </dev/null & '
SAVE = 'git add -A; git diff --cached --quiet || { git commit -qm Work; git rev-parse HEAD >> "$STAGE/commits"; }'


def strike(project, how, when, target, delay=0.0, command=COMMAND):
    """Run frontier with a disaster planned. Returns whether it struck, and the result."""
    argv = [sys.executable, str(VICTIM), how, when, str(target), str(delay), *command]
    start = fork_server.start_afresh if when == "clock" else fork_server.start  # that may strike during the imports
    result = project.finish(start(argv, cwd=project.root))
    return "STRUCK" in result.err, result


def has_orphans(project):
    with open(project.stage / "alive", "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def stage(project, rng, talks, eager=False):
    """A feature with a follow-up, a conflict, a checkpoint, uncommitted work and a review fix; and a busy user.

    With `talks`, one more ticket asks a question, and then works until it has been steered, stopped and retried.
    Each script looks at its worktree and not at how often it was called, as a kill may cut any call short.
    """
    project.write(".gitignore", ".env\n*.local\n" + "feature/\n" * (rng.random() < 0.3))
    project.configure(fence=rng.random() < 0.5, copy=[".env"], setup="true")
    project.check("! grep -rq bad code")
    for path in ("notes.txt", "staged.txt", "code/list", *(f"code/many/{n}" for n in range(40))):
        project.write(path, "")
    for id, blockers in {"01": "None", "02": "None", "03": "01"}.items():
        project.ticket(id, blockers, validation=f"grep -q {id} code/list")
    objects = say(verdict="NEEDS_WORK", findings=[finding("code/list")])
    add = "grep -q $FRONTIER_TICKET code/list || echo $FRONTIER_TICKET >> code/list"
    told = 'tail -n 30 "$STAGE/calls.jsonl" | grep \'"worker:02"\' | grep -q "was not accepted"'
    scripts = {
        "worker:01": f"{add}; for n in $(seq 0 79); do seq 500 > code/many/$n; done; {SAVE}",
        "worker:02": f"{add}; if {told}; then put code/two good; else put code/two bad; fi; {SAVE}",
        "worker:03": f"[ -f code/half ] || {{ put code/half; {SAVE}; {say(status='checkpoint')}; }}; {add}",
        "resolver": "{ git show MERGE_HEAD:code/list; echo $FRONTIER_TICKET; } | sort -u > code/list",
        "reviewer": f"[ -f code/fix ] || {objects}",
        "lead": f"[ -f code/fix ] || {objects}",
        "fixer": f"put code/fix done; {SAVE}",
        "judge": ":",
    }
    if eager:
        project.configure(eager=True, setup_inputs=["package.json"])
    if talks:
        project.ticket("04")
        prompt = 'grep \'"worker:04"\' "$STAGE/calls.jsonl" | tail -n 1'
        asks = say(status="question", summary="In fours or in fives?")
        scripts["worker:04"] = (
            f"{prompt} | grep -q '{ANSWER}' || {{ put code/draft; {asks}; }}; "
            f'[ -e "$STAGE/signal-retried" ] || await never; '
            f"if {prompt} | grep -q '{NOTE}'; then put code/short; fi; {SAVE}"
        )
    project.script({who: LITTER + script for who, script in scripts.items()})
    project.commit()
    project.write(KEY, "oops\n")
    start = project.commit("Add a key")
    project.write("notes.txt", "stashed\n")
    project.git("stash", "-q")
    project.write("staged.txt", "staged\n")
    project.git("add", "staged.txt")
    for path, text in USER_FILES.items():
        project.write(path, text)
    return start


class Neighbour:
    """A run of another feature, on its own branch. It is live through every disaster, and must not notice any."""

    def __init__(self, project):
        self.project = project
        project.ticket("11", feature="side")
        project.ticket("12", "11", feature="side")
        waits = 'put side-half.txt; until [ -e "$STAGE/signal-neighbour" ]; do sleep 0.1; done; commit'
        project.script({"worker:11": "put side.txt; commit", "worker:12": waits, "judge:11": ":", "judge:12": ":"})

    def start(self):
        self._running = self.project.start("run", "side", "--branch", "side", "--no-review", "--quiet", "--json")
        wait_until(lambda: self.project.calls("worker:11"))

    def let_finish(self):
        self.project.signal("neighbour")

    def assert_undisturbed(self):
        project = self.project
        result = project.finish(self._running)
        assert result.outcomes == {"11": "accepted", "12": "accepted"} and result.code == 0, result
        assert [len(project.calls(who)) for who in ("worker:11", "worker:12", "judge:11", "judge:12")] == [1] * 4
        assert project.files("side") >= {"side.txt", "side-half.txt"} and "code/two" not in project.files("side")


def user_state(project):
    shown = ("status --porcelain", "stash list", "show :staged.txt", "config --local --list")
    return [project.read(path) for path in USER_FILES] + [project.git(*command.split()) for command in shown]


def carry_on(project, talker):
    """The last run. It may end to wait for the user twice: for the answer, and after the stop."""
    result = project.frontier(*COMMAND)
    for _ in range(2):
        if talker and result.code == 3 and result.outcomes["04"] == "waiting":
            talker.wait_for_request()
            result = project.frontier(*COMMAND)
    return result


def verify(project, result, start, before, user, talker):
    assert result.code == 0, f"a manual step is needed: {result}"
    assert user_state(project) == before, "the user's files changed"
    assert sorted(project.read("code/list").split()) == ["01", "02", "03"] and ".env" not in project.files()
    assert project.files() >= {"code/many/79", "code/two", "code/half", "code/fix"}, "work is missing"
    assert len(set(project.merges())) == len(project.merges()), "merged twice"
    assert not has_orphans(project), "orphans"
    assert project.git("fsck", "--no-dangling", "--strict") == ""
    assert not list((project.root / ".git").rglob("*.lock"))
    user.assert_respected()
    # A kill before or in the first line leaves a ledger with no whole line, and the run gets the next number.
    ledgers = sorted(project.root.glob(".git/frontier/runs/*/ledger.jsonl"))
    ledgers = [ledger for ledger in ledgers if '"subject":"side"' not in ledger.read_text()]
    records = [json.loads(line) for ledger in ledgers for line in ledger.read_text().split("\n")[:-1]]
    for commit in (record["new"] for record in records if record["type"] == "Landing"):
        red = subprocess.run(["git", "grep", "-q", "bad", commit, "--", "code"], cwd=project.root).returncode == 0
        assert not red, f"{commit} is red"
    if talker:
        talker.assert_obeyed_once(records)
    if not user.did["reset"]:  # which asks for the work to be done again
        assert_paid_once(records)
        assert not talker or project.files() >= {"code/draft", "code/short"}, "04 lost its files, or the note"
    if not user.rewrote:
        verify_history(project, start, records)


def verify_history(project, start, records):
    ids = sorted(path.name[:2] for path in project.root.glob("feature/*.md"))
    expected = [f"Merge ticket {id}: Part {id}" for id in ids]
    assert sorted(project.merges()) == ["Merge review fixes", *expected], "not merged exactly once"
    for commit in project.git("rev-list", "--first-parent", "main").split():
        red = subprocess.run(["git", "grep", "-q", "bad", commit, "--", "code"], cwd=project.root).returncode == 0
        assert not red, f"{commit} is red"
    lost = set((project.stage / "commits").read_text().split()) - set(project.git("rev-list", "main").split())
    # Those that were made on unaccepted work are made again on the accepted commit.
    lost = [commit for commit in lost if not project.git("log", "--format=%H", "--grep=^Frontier-Unaccepted:", commit)]
    assert not lost, f"lost commits: {lost}"
    assert [project.closings(id) for id in ids] == [1] * len(ids), "not closed exactly once"
    assert not project.worktrees.exists() and not project.git("branch", "--list", "frontier*")
    assert not list((project.root / ".git").glob("worktrees/*"))
    assert {record["base"] for record in records if record["type"] == "Reviewed"} == {start}, "the review base moved"


def assert_paid_once(records):
    calls, finished = {}, set()
    for record in records:
        if record["type"] == "AgentCalled":
            calls[record["n"]] = record
            assert record["role"] != "worker" or record["ticket"] not in finished, "a finished worker was called again"
        elif record["type"] == "AgentReplied" and (call := calls[record["n"]])["role"] == "worker" and record["report"]:
            finished.add(call["ticket"])
        elif record["type"] == "Told" or record.get("cause") in ("red", "checkpoint", "stalled"):
            finished.discard(record["ticket"])


def scenario(project, seed, kills=4, talks=True):
    """Its first kill is at the ledger line that the seed names, so a range of seeds meets every step boundary.

    One run in three is eager, and one in four has a neighbour.
    """
    rng = random.Random(seed)
    neighbour = Neighbour(project) if talks and seed % 4 == 2 else None
    start = stage(project, rng, talks, eager=talks and seed % 3 == 1)
    if neighbour:
        neighbour.start()
    user = User(project, random.Random(f"user {seed}"), start)
    talker = Talker(project) if talks else None
    with talker.talking() if talker else contextlib.nullcontext():
        try:
            struck, before = _strikes(project, rng, seed, kills, user)
        finally:
            if neighbour:
                neighbour.let_finish()
        result = carry_on(project, talker)
    if neighbour:
        neighbour.assert_undisturbed()
    verify(project, result, start, before, user, talker)
    did = user.did + talker.sent if talker else user.did
    return struck + Counter({f"user:{action.lower()}": times for action, times in did.items()})


def _strikes(project, rng, seed, kills, user):
    """Returns those that struck, and the state in which the user last left their files."""
    before, struck = user_state(project), Counter()
    for n in range(kills):
        how = rng.choice(DISASTERS)
        when = rng.choice(["before", "during", "after"] if not n else ["after", "git", "git", "git", "clock"])
        target = seed % LINES + 1 if not n else rng.randint(1, 45)
        had_orphans = has_orphans(project)
        hit, result = strike(project, how, when, target, rng.uniform(0, 1.2 if when == "clock" else 0.008))
        struck[how] += hit
        assert result.code != 1 and result.code != 2, f"{how} {when} {target}: {result}"
        # A start that is stopped during its imports cannot end what an earlier kill left. The next one must.
        is_left_to_next = had_orphans and "STILL LOADING" in result.err
        if hit and result.code in (129, 130, 143) and not is_left_to_next:
            assert not has_orphans(project), f"orphans after {how}"
        user.leave_notes()
        if user_state(project) == before:  # else a landing was cut off in their checkout, and they run it again first
            user.use_git()
            before = user_state(project)
    return struck, before


def _play(seed, talks=False):
    """A release from before questions can play it without `talks`."""
    directory = Path(tempfile.mkdtemp(prefix=f"chaos-{seed}-"))
    (directory / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.com\n[init]\ndefaultBranch = main\n")
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(HOME=str(directory), PATH=path, GIT_CONFIG_NOSYSTEM="1", **fork_server.USUAL_VARIABLES)
    try:
        struck = scenario(Project(directory), seed, talks=talks)
    except Exception:
        print(f"seed {seed} failed; its files are in {directory}\n{traceback.format_exc()}", flush=True)
        return Counter(failed=1)
    shutil.rmtree(directory)
    return struck


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=LINES, help="how many")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        seeds = range(options.first, options.first + options.seeds)
        total = sum(pool.map(partial(_play, talks=True), seeds), Counter())
    return summarise(total, options.seeds)


def summarise(total, runs):
    """Returns whether any run failed."""
    failed = total.pop("failed", 0)
    meddled = {key.removeprefix("user:"): total.pop(key) for key in sorted(total) if key.startswith("user:")}
    print(f"{total.total()} kills in {runs} runs: {dict(total.most_common())}")
    print(f"The user, in between: {meddled}")
    print(f"{runs - failed} passed, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
