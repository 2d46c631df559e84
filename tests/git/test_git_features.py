"""git-crypt, partial clones, worktrees with relative paths, and hooks in git's config."""

import asyncio
import shutil
import subprocess

import pytest

from frontier.ci import remote
from frontier.errors import Halt
from frontier.git import private
from frontier.git.repo import Repo
from frontier.jobs.fence import why_unavailable
from support.project import say


@pytest.fixture(params=[True, False], ids=["fence", "no fence"])
def either_fence(request, project):
    if request.param and (why := why_unavailable(True)):
        pytest.skip(why)
    project.configure(fence=request.param)


def one(project):
    project.ticket("01")
    project.commit()


def assert_lands(project):
    config = (project.root / ".git/config").read_bytes()
    result = project.run(review=True)
    assert (result.code, result.json["notices"]) == (0, []), result
    assert (project.root / ".git/config").read_bytes() == config
    project.assert_tidy()


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
def test_git_crypt_files_are_plain_in_worktrees_and_sealed_in_commits(project, either_fence):
    project.git("crypt", "init")
    project.write(".gitattributes", "*.vault filter=git-crypt diff=git-crypt\n")
    project.write("old.vault", "plain\n")
    project.check("grep -q plain old.vault")
    stash = "echo more >> old.vault; git stash -q; git stash pop -q"
    project.script(worker=f"sh check.sh; {stash}; commit; put new.vault left")
    one(project)
    assert_lands(project)
    assert (project.read("old.vault"), project.read("new.vault")) == ("plain\nmore\n", "left\n")
    for name in ("old.vault", "new.vault"):
        assert (
            subprocess.check_output(["git", "cat-file", "blob", f"main:{name}"], cwd=project.root)[1:9] == b"GITCRYPT"
        )


def test_a_job_gets_its_own_copy_of_git_crypts_keys(project, either_fence):
    """With a fake filter, so that this runs where git-crypt is not installed."""
    key = '"$(git rev-parse --git-dir)/git-crypt/keys/team"'
    project.write(".git/git-crypt/keys/team", "n-za-m")
    for way in ("clean", "smudge"):
        project.git("config", f"filter.rot.{way}", f"tr a-z $(cat {key})")
    project.write(".gitattributes", "*.vault filter=rot\n")
    project.write("old.vault", "plain\n")
    project.check("grep -q plain old.vault")
    project.script(worker="sh check.sh; put new.vault left; commit", reviewer=f"rm -f {key}")
    one(project)
    assert project.run(review=True).code == 0
    assert (project.git("show", "main:new.vault"), project.read(".git/git-crypt/keys/team")) == ("yrsg", "n-za-m")


def clone_again(project, filter):
    project.git("config", "uploadpack.allowFilter", "true")
    origin = project.root.rename(project.stage / "origin")
    project.git("clone", "-q", f"--filter={filter}", f"file://{origin}", str(project.root), cwd=origin)
    return origin


def with_history(project):
    project.write("src/deep/story.txt", "first draft\n")
    one(project)
    project.write("src/deep/story.txt", "second draft\n")
    project.commit()


@pytest.mark.slow
def test_agents_read_history_in_a_partial_clone(project, either_fence):
    project.script(worker="git log -p src | grep -q '+first draft'; put t01.txt; commit")
    with_history(project)
    clone_again(project, "tree:0")
    assert_lands(project)


@pytest.mark.parametrize("filter", ["blob:none", "blob:limit=4", "tree:0"])
def test_a_private_repository_fetches_history_for_a_partial_clone(project, filter):
    with_history(project)
    clone_again(project, filter)
    worktree = project.worktrees / "work"
    project.git("worktree", "add", "-q", "-b", "work", str(worktree))
    config = project.read(".git/config")

    async def work():
        async with private.use_private_repository(Repo.find(project.root), worktree, "work"):
            assert "+first draft" in project.git("log", "-p", "src", cwd=worktree)
            project.git("commit", "-q", "--allow-empty", "-m", "Work", cwd=worktree)

    asyncio.run(work())
    assert (project.git("log", "-1", "--format=%s", "work"), project.read(".git/config")) == ("Work", config)


@pytest.mark.parametrize("filter", ["blob:none", "tree:0", "tree:1"])
def test_old_commits_are_fetched_when_frontier_needs_them(project, filter):
    with_history(project)
    old = project.git("rev-parse", "HEAD~")
    clone_again(project, filter)
    assert Repo.find(project.root).objects.read_file(old, "src/deep/story.txt") == b"first draft\n"


@pytest.mark.parametrize("filter", ["blob:none", "tree:0"])
@pytest.mark.slow
def test_a_partial_clone_sees_what_has_landed_and_reviews_it(project, filter):
    project.script(worker="seq 20 > t$FRONTIER_TICKET.txt; commit")
    one(project)
    base = project.git("rev-parse", "HEAD")
    assert project.run().code == 0
    project.write("t01.txt", project.read("t01.txt") + "21\n")
    project.ticket("02", "01")
    project.commit()
    clone_again(project, filter)
    assert project.run().outcomes == {"01": "done", "02": "accepted"}
    assert project.frontier("review", "--base", base).code == 0


def test_a_tree_that_cannot_be_fetched_is_not_taken_for_an_empty_one(project):
    with_history(project)
    old = project.git("rev-parse", "HEAD~")
    shutil.rmtree(clone_again(project, "tree:0"))
    with pytest.raises(Halt, match="git fetch"):
        Repo.find(project.root).objects.entry(old, "check.sh")


def test_relative_paths_do_not_change_the_repositorys_format(project, need_git, either_fence):
    need_git(2, 48)
    project.git("config", "worktree.useRelativePaths", "true")
    one(project)
    assert_lands(project)


def test_worktrees_whose_paths_are_relative(project, need_git, either_fence, tmp_path):
    need_git(2, 48)
    project.configure(follow_ups=0)
    project.script(worker=[f"put a.txt; {say(status='blocked', summary='Stuck.')}", "git stash; put b.txt; commit"])
    one(project)
    project.git("config", "worktree.useRelativePaths", "true")
    linked = tmp_path / "linked"
    project.git("worktree", "add", "-q", "-b", "side", str(linked))
    assert project.frontier("run", "feature", "--no-review", cwd=linked).code == 1
    project.git("worktree", "repair")
    assert (project.worktrees / "01-part/.git").read_text().startswith("gitdir: ../")
    result = project.frontier("run", "feature", "--no-review", cwd=linked)
    assert result.code == 0 and {"a.txt", "b.txt"} <= project.files("side"), result
    assert not project.worktrees.exists()


def set_hook(project, event, command):
    project.git("config", f"hook.my.{event}.event", event)
    project.git("config", f"hook.my.{event}.command", command)


def test_a_configured_hook_is_tried_before_any_agent(project, need_git):
    need_git(2, 54)
    one(project)
    set_hook(project, "commit-msg", "grep -q ^feat:")
    result = project.run()
    assert (result.code, project.calls()) == (2, []) and "[subjects]" in result.err, result
    project.git("config", "hook.my.commit-msg.enabled", "false")
    assert_lands(project)


def test_a_configured_hook_sees_each_commit_once_though_its_script_is_not_committed(project, need_git, either_fence):
    need_git(2, 54)
    project.write(".gitignore", "/mine/\n")
    project.write("mine/sign.sh", 'echo "Hooked: yes" >> "$1"\n')
    one(project)
    set_hook(project, "commit-msg", "sh ./mine/sign.sh")
    assert_lands(project)
    assert project.git("log", "--format=%B", "main").count("Hooked: yes") == 3


def test_a_configured_hook_can_reject_a_merge_that_frontier_edits(project, need_git):
    need_git(2, 54)
    project.script(worker='put t01.txt; echo Note >> "$FRONTIER_TICKET_FILE"')
    one(project)
    set_hook(project, "pre-merge-commit", "test ! -f t01.txt")
    assert "rejected its merge" in project.run().ticket("01")["reason"]


def test_no_configured_hook_runs_on_a_push_from_ci(project, need_git, monkeypatch):
    need_git(2, 54)
    one(project)
    project.git("init", "-q", "--bare", str(project.stage / "remote"))
    set_hook(project, "pre-push", "false")
    monkeypatch.chdir(project.root)
    remote.git("push", str(project.stage / "remote"), "main")
