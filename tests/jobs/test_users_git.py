"""The user's stash, refs and worktrees survive a job's git commands, with the fence and without."""

import asyncio
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from frontier.git import private
from frontier.git.repo import Repo
from frontier.jobs import fence
from frontier.jobs.job import Job
from frontier.jobs.local import LocalExecutor
from support.project import Project

GIT = shutil.which("git")


class Scene:
    """A user with two stashes, a branch, a tag and a detached worktree, and a worker in a worktree of its own."""

    def __init__(self, project, fenced):
        self.project = project
        project.write("shared.txt", "one\n")
        project.commit()
        project.git("branch", "mine")
        project.git("tag", "v1")
        project.commit("Second")
        for draft in ("older draft\n", "newer draft\n"):
            project.write("shared.txt", draft)
            project.git("stash")
        self.side = project.root.with_name("side")
        project.git("worktree", "add", "--detach", str(self.side))
        project.git("commit", "--allow-empty", "-m", "Only here", cwd=self.side)
        (self.side / "staged.txt").write_text("only in the index")
        project.git("add", "staged.txt", cwd=self.side)
        self.worktree = project.worktrees / "01"
        project.git("worktree", "add", "-b", "frontier/f/01", str(self.worktree))
        self.fenced = fenced

    def run(self, script, branch="frontier/f/01"):
        job = Job(1, ("sh", "-c", script), str(self.worktree), 60, branch=branch)
        repo = asyncio.run(Repo.find(self.project.root).with_git_config(60))
        around = fence.Fence(repo, [self.project.root, self.side]) if self.fenced else None
        return asyncio.run(LocalExecutor(replace(repo, fence=around)).run(job, lambda _: None)).exit

    def users(self):
        git = self.project.git
        return (
            git("stash", "list", "-p"),
            git("show-ref", "main", "mine", "v1", "stash"),
            git("reflog", "mine"),
            git("show", "HEAD", ":staged.txt", cwd=self.side),
            self.project.read(".git/config"),
            {hook.name: hook.read_bytes() for hook in self.project.root.glob(".git/hooks/*")},
        )

    def stash(self):
        return private.read_kept_refs(self.worktree).get(private.STASH)


@pytest.fixture(params=["fenced", "unfenced"])
def fenced(request):
    if request.param == "fenced" and (why := fence.why_unavailable(True)):
        pytest.skip(why)
    return request.param == "fenced"


@pytest.fixture
def scene(tmp_path, fenced):
    return Scene(Project(tmp_path, "it's [my] app"), fenced)


@pytest.fixture
def unfenced(project):
    return Scene(project, fenced=False)


@pytest.mark.parametrize("branch", ["frontier/f/01", ""])
def test_tidying_up_destroys_nothing(scene, branch):
    if not branch:
        scene.project.git("checkout", "--detach", cwd=scene.worktree)
    before = scene.users()
    commands = ("reflog expire --expire=now --all", "worktree prune", "prune", "gc --prune=now", "repack -ad")
    scene.run("; ".join(f"git {command}" for command in commands), branch)
    assert scene.users() == before
    scene.project.git("fsck")


def test_a_job_removes_no_worktree_but_one_that_it_made(unfenced):
    side = unfenced.side
    unfenced.run(f"git worktree remove -f {side}; git worktree remove side -f; git worktree move {side} ~/moved")
    assert (side / "staged.txt").exists()
    exit = unfenced.run("set -e; git worktree add -d ~/a; git worktree move ~/a ~/b; git -C . worktree remove -f ~/b")
    assert exit.ok, exit.tail


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_pruning_lfs_destroys_nothing(project, fenced):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.commit()
    project.write("draft.bin", "only in the user's stash")
    project.git("stash", "-u")
    (kept,) = project.root.glob(".git/lfs/objects/*/*/*")
    scene = Scene(project, fenced)

    exit = scene.run("set -e; git lfs prune; git-lfs prune -f")

    assert exit.ok and kept.read_text() == "only in the user's stash", exit.tail
    exit = scene.run("set -e; echo a > a.bin; git add a.bin; git commit -m A; git lfs fsck")
    assert exit.ok, exit.tail
    exit = scene.run("git lfs install --local && rm a.bin && git checkout a.bin && grep -x a a.bin")
    assert exit.ok, exit.tail


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_repositorys_first_lfs_object_outlasts_its_job(project, fenced):
    project.git("lfs", "install", "--skip-repo")
    shutil.rmtree(project.root / ".git/lfs", ignore_errors=True)
    exit = Scene(project, fenced).run("echo '*.bin filter=lfs' > .gitattributes; echo a > a.bin; git add .")
    assert [file.read_text() for file in project.root.glob(".git/lfs/objects/*/*/*")] == ["a\n"], exit.tail


@pytest.mark.parametrize("packed", [False, True])
def test_the_users_stash_refs_config_and_hooks_survive(scene, packed):
    scene.project.hook("post-rewrite", "true")
    if packed:
        scene.project.git("pack-refs", "--all")
    before = scene.users()
    commands = (
        *("stash", "stash pop", "stash apply", "stash apply stash@{1}", "stash drop", "stash clear", "stash list -p"),
        *("-c alias.back='stash pop' back", "update-ref -d refs/stash", "branch -D mine", "branch -f mine"),
        *("tag -d v1", "tag -f v1", "update-ref refs/heads/main HEAD~", "fetch . +HEAD:mine", "checkout -B mine"),
        *("config user.name Meddler", "remote add origin .", "config --remove-section core"),
    )
    hooks = 'cd "$(git rev-parse --git-path hooks)"; echo x >> post-rewrite; echo x > pre-push; cd -; '
    said = scene.run(hooks + "; ".join(f"env -i HOME=$HOME {GIT} {command}" for command in commands)).tail
    assert scene.users() == before
    assert "draft" not in said and (scene.worktree / "shared.txt").read_text() == "one\n"


def test_other_ways_to_the_users_stash_and_branches_are_closed(unfenced):
    before = unfenced.users()
    unfenced.run(
        "git checkout stash@{0} -- .; git restore --source=stash .; git merge stash; git stash branch b; "
        "git --git-dir=.git stash pop; "
        "git branch -C mine; git branch -M mine"
    )
    assert unfenced.users() == before and (unfenced.worktree / "shared.txt").read_text() == "one\n"


@pytest.mark.parametrize("packed", [False, True])
def test_a_workers_own_stash_works(scene, packed):
    if packed:
        scene.project.git("pack-refs", "--all")
    before = scene.users()
    exit = scene.run(
        "set -ex; echo a > shared.txt; git stash; mkdir d; echo b > d/new; git -C d stash -u -m second; "
        'test -z "$(git status --porcelain)"; test $(git stash list | wc -l) = 2; '
        "test $(git show stash@{1}:shared.txt) = a; git stash pop; test -f d/new"
    )
    assert exit.ok, exit.tail
    assert scene.project.git("show", f"{scene.stash()}:shared.txt") == "a"
    exit = scene.run("git stash pop && grep -x a shared.txt")
    assert exit.ok, exit.tail
    assert not scene.stash() and scene.users() == before


def test_a_reftable_repository_is_guarded_too(tmp_path, fenced, need_git):
    need_git(2, 45)
    scene = Scene(Project(tmp_path, init=["--ref-format=reftable"]), fenced)
    before = scene.users()
    exit = scene.run(
        "git stash pop; git branch -D mine; git reflog expire --expire=now --all; "
        "echo a > shared.txt; git stash && git stash pop && git commit -am A && git stash list"
    )
    assert exit.ok and scene.users() == before, exit.tail
    assert scene.project.git("log", "-1", "--format=%s", "frontier/f/01") == "A"
    exit = scene.run(
        "git describe --tags && git show-ref mine && echo b > shared.txt && git stash && git checkout -b x"
    )
    assert exit.ok and scene.project.git("branch", "--show-current", cwd=scene.worktree) == "", exit.tail
    exit = scene.run("git checkout frontier/f/01 && git stash pop && grep -x b shared.txt && git checkout -f --detach")
    assert exit.ok, exit.tail
    exit = scene.run("git symbolic-ref HEAD && git commit --allow-empty -m B", branch="")
    assert exit.ok and scene.project.git("log", "-1", "--format=%s %D", cwd=scene.worktree) == "B HEAD", exit.tail


def test_a_private_stash_respects_a_split_index_and_a_sparse_checkout(unfenced):
    exit = unfenced.run(
        "set -ex; mkdir far; echo a > far/a; git add far; git commit -m Far; git sparse-checkout set near; "
        "git update-index --split-index; echo a > shared.txt; git stash; git stash pop; "
        'test ! -e far; test "$(git status --porcelain)" = " M shared.txt"'
    )
    assert exit.ok, exit.tail


def test_ordinary_work_and_the_projects_hooks_go_on(unfenced):
    project = unfenced.project
    project.hook("pre-commit", "git stash store $(git stash create) && git rev-parse stash && git stash drop")
    project.hook("commit-msg", 'echo Hooked >> "$1"')
    project.hook("reference-transaction", f"cat >> {project.stage}/heard")
    before = unfenced.users()
    exit = unfenced.run(
        "set -ex; g=git; $g checkout -b try HEAD~; echo a > a; $g add a; $g commit -m A; $g checkout -; "
        "$g merge --no-edit try; $g branch -D try; echo b > shared.txt; $g rebase -f --autostash main; "
        'grep -x b shared.txt; test -z "$(git config core.hooksPath)"; '
        "$g init ~/other; cd ~/other; echo a > a; $g add a; $g commit -m A; echo b > a; $g stash; $g stash pop; $g gc"
    )
    assert exit.ok, exit.tail
    assert "Hooked" in project.git("log", "frontier/f/01") and "refs/heads/try" in (project.stage / "heard").read_text()
    assert unfenced.users() == before


def test_between_jobs_the_worktree_is_an_ordinary_one(scene):
    project = scene.project
    assert scene.run("echo a > a; git add a; git commit -qm A").ok
    assert project.git("log", "-1", "--format=%s", "frontier/f/01") == "A"
    project.git("commit", "--allow-empty", "-m", "By hand", cwd=scene.worktree)
    assert project.git("log", "-1", "--format=%s", "frontier/f/01") == "By hand"
    assert project.git("stash", "list", cwd=scene.worktree) == project.git("stash", "list")
    project.git("worktree", "remove", str(scene.worktree))
    assert project.read("shared.txt") == "one\n"
    project.git("fsck")


def test_a_branch_that_a_job_makes_is_its_own_and_its_next_job_has_it(scene):
    assert scene.run("git checkout -qb idea; git commit -qm Idea --allow-empty").ok
    assert "idea" not in scene.project.git("branch")
    assert scene.project.git("log", "-1", "--format=%s %D", cwd=scene.worktree) == "Idea HEAD"
    exit = scene.run("git checkout -q frontier/f/01 && git merge -q idea")
    assert exit.ok and scene.project.git("log", "-1", "--format=%s", "frontier/f/01") == "Idea", exit.tail


def test_a_lane_is_on_a_branch_that_the_user_never_sees(scene):
    scene.project.git("checkout", "--detach", cwd=scene.worktree)
    branches = scene.project.git("for-each-ref")
    exit = scene.run("set -e; git symbolic-ref HEAD; git fetch . mine:other; echo a > shared.txt; git stash", branch="")
    assert exit.ok and scene.project.git("for-each-ref") == branches, exit.tail
    assert scene.run("git stash list; git branch --list other", branch="").tail == ""


def test_hooks_includes_and_scripts_still_find_the_checkout(scene):
    project = scene.project
    project.write("tools/vet", '#!/bin/sh\necho "$1" ran\n')
    (project.root / "tools/vet").chmod(0o755)
    project.hook("pre-commit", 'exec "$(dirname "$0")/../../tools/vet" pre-commit')
    (project.root / ".git/hooks/commit-msg").symlink_to("../../tools/vet")
    project.write("team.gitconfig", "[alias]\nhello = !echo included\n")
    project.git("config", "include.path", "../team.gitconfig")
    project.write(".env", "from the checkout\n")
    script = 'git commit --allow-empty -m A; git hello; cat "$(git rev-parse --git-common-dir)/../.env"'
    said = scene.run(script).tail
    assert all(text in said for text in ("pre-commit ran", "COMMIT_EDITMSG ran", "included", "from the checkout")), said


def test_hooks_and_includes_that_are_found_by_a_relative_path_are_not_lost(scene):
    project = scene.project
    project.write("../team-hook", "#!/bin/sh\necho the hook ran\n")
    (project.root / "../team-hook").chmod(0o755)
    (project.root / ".git/hooks/pre-commit").symlink_to("../../../team-hook")
    (project.root / ".git/info/dangling").symlink_to("nowhere")
    project.write(".git/config.local", "[user]\nemail = work@example.com\n")
    project.git("config", "includeIf.onbranch:frontier/**.path", "config.local")
    assert "the hook ran" in scene.run("git commit --allow-empty -m A").tail
    assert project.git("log", "-1", "--format=%ae", "frontier/f/01") == "work@example.com"


def test_a_jobs_settings_and_hooks_end_with_it(scene):
    scene.project.git("config", "extensions.worktreeConfig", "true")
    meddling = (
        'git config --worktree a.b c; git config d.e f; h=$(git rev-parse --git-path hooks); rm -r "$h"; ln -s . "$h"'
    )
    assert scene.run(f"set -e; {meddling}").ok
    exit = scene.run('git config a.b; git config d.e; test ! -L "$(git rev-parse --git-path hooks)"')
    assert exit.ok and exit.tail == ""


def test_what_a_job_commits_on_its_copy_of_a_users_branch_is_kept(scene):
    before = scene.users()
    assert scene.run("git checkout -q mine; git commit -qm Stray --allow-empty; git checkout -q -").ok
    (commit,) = private.read_kept_refs(scene.worktree).values()
    assert scene.project.git("log", "-1", "--format=%s", commit) == "Stray" and scene.users() == before


def test_a_shallow_fetch_does_not_break_the_users_repository(scene, tmp_path):
    project = scene.project
    project.git("init", "-q", str(tmp_path / "other"))
    for subject in ("Far", "Near"):
        project.git("commit", "--allow-empty", "-m", subject, cwd=tmp_path / "other")
    fetch = f"git fetch -q --depth 1 file://{tmp_path}/other; git checkout -q FETCH_HEAD; git checkout -q -"
    assert scene.run(f"set -e; {fetch}").ok
    project.git("gc")
    project.git("fsck")


def test_after_a_kill_the_jobs_commits_cannot_be_removed_by_mistake(project, fenced):
    project.ticket("01")
    project.configure(fence=fenced)
    project.script(worker=["put precious; commit; signal busy; await never", ":"])
    project.commit()
    running = project.start("run", "feature", "--no-review")
    project.wait_for("busy")
    running.kill()
    project.finish(running)
    removal = subprocess.run(["git", "worktree", "remove", "01-part"], cwd=project.root, capture_output=True, text=True)
    assert removal.returncode and "frontier clean" in removal.stderr
    project.frontier("clean")
    project.git("worktree", "remove", "01-part")
    assert project.run().code == 0 and "precious" in project.files()


def test_libgit2_sees_the_jobs_refs(scene):
    script = "import pygit2; repo = pygit2.Repository('.'); print(repo.head.shorthand, 'refs/stash' in repo.references)"
    assert scene.run(f'{sys.executable} -c "{script}"').tail == "frontier/f/01 False\n"


def test_the_user_may_collect_garbage_while_a_job_has_commits(unfenced):
    scene = unfenced
    users = f"git -C {scene.project.root} gc -q --prune=now && git -C {scene.project.root} fsck"
    exit = scene.run(f"set -e; echo a > a; git add a; git commit -qm A; {users}; git commit -qm B --allow-empty")
    assert exit.ok and scene.project.git("show", "frontier/f/01~:a") == "a", exit.tail


def test_workers_and_the_user_stash_at_once(project, fenced):
    project.ticket("01")
    project.ticket("02")
    project.write("shared.txt", "one\n")
    project.configure(fence=fenced, follow_ups=0)
    project.script(
        worker="t=$FRONTIER_TICKET; git stash; git stash pop || true; put t$t.txt; git stash -u; signal $t; "
        "await user; git stash pop; test -f t$t.txt"
    )
    project.commit()
    project.git("branch", "mine")
    project.write("shared.txt", "first draft\n")
    project.git("stash")
    running = project.start("run", "feature", "--no-review")
    project.wait_for("01")
    project.wait_for("02")
    project.git("stash", "pop")
    project.write("shared.txt", "second draft\n")
    project.git("stash", "-m", "second")
    project.git("branch", "-m", "mine", "renamed")
    project.signal("user")

    result = project.finish(running)

    assert result.code == 0 and {"t01.txt", "t02.txt"} <= project.files(), result
    assert project.git("stash", "list", "--format=%s") == "On main: second" and project.read("shared.txt") == "one\n"
    assert project.git("branch", "--format=%(refname:short)").split() == ["main", "renamed"]
