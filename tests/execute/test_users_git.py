"""The user's stash, refs and worktrees survive a job's git commands, with the fence and without."""

import asyncio
import shutil
import subprocess

import pytest

from frontier.execute import fence
from frontier.execute.job import Job
from frontier.execute.local import LocalExecutor
from frontier.git.repo import Repo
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
        repo = Repo.find(project.root)
        self.executor = LocalExecutor(repo, fence.Fence(repo, [project.root, self.side]) if fenced else None)

    def run(self, script, branch="frontier/f/01"):
        job = Job(1, ("sh", "-c", script), str(self.worktree), 60, branch=branch)
        return asyncio.run(self.executor.run(job, lambda _: None)).exit

    def users(self):
        git = self.project.git
        return (
            git("stash", "list", "-p"),
            git("show-ref", "main", "mine", "v1", "stash"),
            git("reflog", "mine"),
            git("show", "HEAD", ":staged.txt", cwd=self.side),
            self.project.read(".git/config"),
        )


@pytest.fixture(params=["fenced", "unfenced"])
def fenced(request):
    if request.param == "fenced" and (why := fence.unavailable(True)):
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
    before = scene.users()
    commands = ("reflog expire --expire=now --all", "worktree prune", "prune", "gc --prune=now", "repack -ad")
    scene.run("; ".join(f"git {command}" for command in commands), branch)
    scene.run(f"{GIT} prune; {GIT} gc --prune=now; {GIT} repack -ad", branch)
    assert scene.users() == before
    scene.project.git("fsck")


def test_a_job_removes_no_worktree_but_one_that_it_made(unfenced):
    side = unfenced.side
    unfenced.run(f"git worktree remove -f {side}; git worktree remove side -f; git worktree move {side} ~/moved")
    assert (side / "staged.txt").exists()
    exit = unfenced.run("set -e; git worktree add -d ~/a; git worktree move ~/a ~/b; git -C . worktree remove -f ~/b")
    assert exit.ok, exit.tail


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_pruning_lfs_destroys_nothing_and_other_repositories_may(project, fenced):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.commit()
    project.write("draft.bin", "only in the user's index")
    project.git("add", "draft.bin")
    project.git("rm", "-qf", "draft.bin")
    (kept,) = project.root.glob(".git/lfs/objects/*/*/*")
    scene = Scene(project, fenced)

    said = scene.run(f"git lfs prune; git-lfs prune -f; PATH=/usr/bin:/bin {GIT} lfs prune; git lfs fetch -p").tail

    assert kept.exists() and said.count("could destroy") == 4, said
    exit = scene.run("set -e; echo a > a.bin; git add a.bin; git commit -m A; git lfs fsck; git init ~/other")
    assert exit.ok, exit.tail
    exit = scene.run("cd ~/other && git commit --allow-empty -m A && git lfs prune")
    assert exit.ok, exit.tail


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_repositorys_first_lfs_object_outlasts_its_job(project, fenced):
    project.git("lfs", "install", "--skip-repo")
    shutil.rmtree(project.root / ".git/lfs", ignore_errors=True)
    exit = Scene(project, fenced).run("echo '*.bin filter=lfs' > .gitattributes; echo a > a.bin; git add .")
    assert [file.read_text() for file in project.root.glob(".git/lfs/objects/*/*/*")] == ["a\n"], exit.tail


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("git", ["git", GIT])
def test_the_users_stash_and_refs_survive(scene, git, packed):
    if packed:
        scene.project.git("pack-refs", "--all")
    before = scene.users()
    commands = (
        *("stash", "stash pop", "stash apply", "stash apply stash@{1}", "stash drop", "stash clear", "stash list -p"),
        *("-c alias.back='stash pop' back", "update-ref -d refs/stash", "branch -D mine", "branch -f mine"),
        *("tag -d v1", "tag -f v1", "update-ref refs/heads/main HEAD~", "fetch . +HEAD:mine", "checkout -B mine"),
    )
    said = scene.run("; ".join(f"{git} {command}" for command in commands)).tail
    assert scene.users() == before
    assert "draft" not in said and (scene.worktree / "shared.txt").read_text() == "one\n"


def test_other_ways_to_the_users_stash_and_branches_are_closed(unfenced):
    before = unfenced.users()
    unfenced.run(
        "git checkout stash@{0} -- .; git restore --source=stash .; git merge stash; git stash branch b; "
        f"git -C {unfenced.project.root} stash pop; git --git-dir=.git stash pop; "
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
    assert scene.project.git("show", f"{fence.private_stash(scene.worktree)}:shared.txt") == "a"
    exit = scene.run("git stash pop && grep -x a shared.txt")
    assert exit.ok, exit.tail
    assert not fence.private_stash(scene.worktree) and scene.users() == before


def test_a_reftable_repository_is_guarded_too(tmp_path, fenced):
    if subprocess.run(["git", "init", "-q", "--ref-format=reftable", tmp_path / "trial"]).returncode:
        pytest.skip("this git has no reftable (it came in 2.45)")
    scene = Scene(Project(tmp_path, init=["--ref-format=reftable"]), fenced)
    before = scene.users()
    exit = scene.run(
        "git stash pop; git branch -D mine; git reflog expire --expire=now --all; "
        "echo a > shared.txt; git stash && git stash pop && git commit -am A && git stash list"
    )
    assert exit.ok and scene.users() == before, exit.tail


def test_a_private_stash_respects_a_split_index_and_a_sparse_checkout(unfenced):
    exit = unfenced.run(
        "set -ex; mkdir far; echo a > far/a; git add far; git commit -m Far; git sparse-checkout set near; "
        "git update-index --split-index; echo a > shared.txt; git stash; git stash pop; "
        'test ! -e far; test "$(git status --porcelain)" = " M shared.txt"'
    )
    assert exit.ok, exit.tail


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_login_shell_has_the_private_stash(unfenced, machine_env, shell):
    if not (program := shutil.which(shell, path=machine_env["PATH"])):
        pytest.skip(f"{shell} is not installed")
    unfenced.run("echo PATH=/usr/bin:/bin | tee ~/.profile ~/.zprofile")
    exit = unfenced.run(f"echo a > shared.txt; {program} -lc 'git stash'")
    assert exit.ok and fence.private_stash(unfenced.worktree), exit.tail


@pytest.mark.parametrize("git", ["git", GIT])
def test_ordinary_work_and_the_projects_hooks_go_on(unfenced, git):
    project = unfenced.project
    project.hook("pre-commit", "git stash store $(git stash create) && git rev-parse stash && git stash drop")
    project.hook("commit-msg", 'echo Hooked >> "$1"')
    project.hook("reference-transaction", f"cat >> {project.stage}/heard")
    before = unfenced.users()
    exit = unfenced.run(
        f"set -ex; g={git}; $g checkout -b try HEAD~; echo a > a; $g add a; $g commit -m A; $g checkout -; "
        "$g merge --no-edit try; $g branch -D try; echo b > shared.txt; $g rebase -f --autostash main; "
        'grep -x b shared.txt; test -z "$(git config core.hooksPath)"; '
        "$g init ~/other; cd ~/other; echo a > a; $g add a; $g commit -m A; echo b > a; $g stash; $g stash pop; $g gc"
    )
    assert exit.ok, exit.tail
    assert "Hooked" in project.git("log", "frontier/f/01") and "refs/heads/try" in (project.stage / "heard").read_text()
    assert unfenced.users() == before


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
