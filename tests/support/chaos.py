"""`make chaos`: kill a run again and again, give the same command each time, and check that nothing was lost."""

import argparse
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
from pathlib import Path

from support.meddling import KEY, User
from support.project import Project, finding, say

VICTIM = Path(__file__).with_name("victim.py")
LINES = 230  # a little more than the ledger of an undisturbed run has
COMMAND = ("run", "feature", "--json")
DISASTERS = ["SIGKILL"] * 3 + ["reboot"] * 4 + ["SIGINT", "SIGTERM", "SIGHUP", "disk-full"]
USER_FILES = {"notes.txt": "edited\n", "staged.txt": "staged, then edited\n", "new.txt": "untracked\n", ".env": "A=1\n"}
# Every agent leaves behind a process in a new session. While any lives, it holds a shared lock.
LITTER = 'setsid flock -s "$STAGE/alive" sleep 600 >/dev/null 2>&1 </dev/null & '
SAVE = 'git add -A; git diff --cached --quiet || { git commit -qm Work; git rev-parse HEAD >> "$STAGE/commits"; }'


def strike(project, how, when, target, delay=0.0, command=COMMAND):
    """Run frontier with a disaster planned. Returns whether it struck, and the result."""
    argv = [sys.executable, str(VICTIM), how, when, str(target), str(delay), *command]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(argv, cwd=project.root, text=True, **pipes)
    result = project.finish(process)
    return "STRUCK" in result.err, result


def has_orphans(project):
    with open(project.stage / "alive", "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def stage(project, rng):
    """A feature with a follow-up, a conflict, a checkpoint, uncommitted work and a review fix; and a busy user.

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
        "reviewer:bugs": f"[ -f code/fix ] || {objects}",
        "lead": f"[ -f code/fix ] || {objects}",
        "fixer": f"put code/fix done; {SAVE}",
        "judge": ":",
    }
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


def user_state(project):
    shown = ("status --porcelain", "stash list", "show :staged.txt", "config --local --list")
    return [project.read(path) for path in USER_FILES] + [project.git(*command.split()) for command in shown]


def verify(project, start, before, user=None):
    result = project.frontier(*COMMAND)
    assert result.code == 0, f"a manual step is needed: {result}"
    assert user_state(project) == before, "the user's files changed"
    assert sorted(project.read("code/list").split()) == ["01", "02", "03"] and ".env" not in project.files()
    assert project.files() >= {"code/many/79", "code/two", "code/half", "code/fix"}, "work is missing"
    assert len(set(project.merges())) == len(project.merges()), "merged twice"
    assert not has_orphans(project), "orphans"
    assert project.git("fsck", "--no-dangling", "--strict") == ""
    assert not list((project.root / ".git").rglob("*.lock"))
    if user:
        user.assert_respected()
    # A kill before or in the first line leaves a ledger with no whole line, and the run gets the next number.
    ledgers = sorted(project.root.glob(".git/frontier/runs/*/ledger.jsonl"))
    records = [json.loads(line) for ledger in ledgers for line in ledger.read_text().split("\n")[:-1]]
    for commit in (record["new"] for record in records if record["type"] == "Landing"):
        red = subprocess.run(["git", "grep", "-q", "bad", commit, "--", "code"], cwd=project.root).returncode == 0
        assert not red, f"{commit} is red"
    if not user or not user.did["reset"]:  # which asks for the work to be done again
        assert_paid_once(records)
    if not user or not user.rewrote:
        verify_history(project, start, records)


def verify_history(project, start, records):
    expected = [f"Merge ticket {id}: Part {id}" for id in ("01", "02", "03")]
    assert sorted(project.merges()) == ["Merge review fixes", *expected], "not merged exactly once"
    for commit in project.git("rev-list", "--first-parent", "main").split():
        red = subprocess.run(["git", "grep", "-q", "bad", commit, "--", "code"], cwd=project.root).returncode == 0
        assert not red, f"{commit} is red"
    lost = set((project.stage / "commits").read_text().split()) - set(project.git("rev-list", "main").split())
    assert not lost, f"lost commits: {lost}"
    assert [project.closings(id) for id in ("01", "02", "03")] == [1, 1, 1], "not closed exactly once"
    assert not project.worktrees.exists() and not project.git("branch", "--list", "frontier*")
    assert not list((project.root / ".git").glob("worktrees/*"))
    assert {record["base"] for record in records if record["type"] == "Reviewed"} == {start}, "the review base moved"


def assert_paid_once(records):
    calls, finished = {}, set()
    for record in records:
        if record["type"] == "Called":
            calls[record["n"]] = record
            assert record["role"] != "worker" or record["ticket"] not in finished, "a finished worker was called again"
        elif record["type"] == "Replied" and (call := calls[record["n"]])["role"] == "worker" and record["report"]:
            finished.add(call["ticket"])
        elif record["type"] == "Setback" and record["cause"] in ("red", "checkpoint", "stalled"):
            finished.discard(record["ticket"])


def scenario(project, seed, kills=4):
    """Its first kill is at the ledger line that the seed names, so a range of seeds meets every step boundary."""
    rng = random.Random(seed)
    start = stage(project, rng)
    before, struck = user_state(project), Counter()
    user = User(project, random.Random(f"user {seed}"), start)
    for n in range(kills):
        how = rng.choice(DISASTERS)
        when = rng.choice(["before", "during", "after"] if not n else ["after", "git", "git", "git", "clock"])
        target = seed % LINES + 1 if not n else rng.randint(1, 45)
        hit, result = strike(project, how, when, target, rng.uniform(0, 1.2 if when == "clock" else 0.008))
        struck[how] += hit
        assert result.code != 1 and result.code != 2, f"{how} {when} {target}: {result}"
        if hit and result.code in (129, 130, 143):
            assert not has_orphans(project), f"orphans after {how}"
        user.leave_notes()
        if user_state(project) == before:  # else a landing was cut off in their checkout, and they run it again first
            user.use_git()
            before = user_state(project)
    verify(project, start, before, user)
    return struck + Counter({f"user:{action}": times for action, times in user.did.items()})


def _play(seed):
    directory = Path(tempfile.mkdtemp(prefix=f"chaos-{seed}-"))
    (directory / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.com\n[init]\ndefaultBranch = main\n")
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(HOME=str(directory), PATH=path, GIT_CONFIG_NOSYSTEM="1", LANG="C.UTF-8")
    try:
        struck = scenario(Project(directory), seed)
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
        total = sum(pool.map(_play, range(options.first, options.first + options.seeds)), Counter())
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
