"""Hooks, signing, filters, submodules, and repositories of every shape."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from frontier.git import merge
from frontier.git.repo import Repo
from frontier.jobs.fence import why_unavailable
from support.project import Project

CONVENTIONAL = "grep -qE '^(feat|chore): ' \"$1\" || { echo 'Use a conventional subject'; exit 1; }"


def two(project):
    project.ticket("01")
    project.ticket("02", "01")
    project.commit()


def assert_lands(project, **popen):
    config = (project.root / ".git/config").read_bytes()
    result = project.frontier("run", str(project.root / "feature"), "--json", "--no-review", **popen)
    assert result.code == 0 and set(result.outcomes.values()) == {"accepted"}, result
    assert (project.root / ".git/config").read_bytes() == config
    project.assert_tidy()
    return result


def test_a_commit_convention_is_found_in_preflight_and_met_with_subjects(project):
    project.hook("commit-msg", CONVENTIONAL)
    project.script(worker="put t$FRONTIER_TICKET.txt")
    two(project)
    refused = project.run()
    assert (refused.code, project.calls()) == (2, []) and "Use a conventional subject" in refused.err
    assert "[subjects]" in refused.err

    kinds = ("merge", "close", "hold", "work", "catch_up", "fixes")
    project.configure(subjects={kind: f"chore: {kind} {{id}}" for kind in kinds})
    project.commit()
    assert_lands(project)
    assert project.merges() == ["chore: merge 01", "chore: merge 02"]


def test_a_hook_that_rejects_the_merge_fails_the_ticket(project):
    project.hook("pre-merge-commit", "test ! -f t01.txt")
    project.script(worker="put t01.txt")
    two(project)
    result = project.run()
    assert result.outcomes == {"01": "failed", "02": "blocked"}, result
    assert "rejected its merge" in result.ticket("01")["reason"]


@pytest.mark.parametrize("protected", [[], ["ticket.md"]], ids=["by git", "edited by frontier"])
def test_a_hook_can_reject_a_merge_however_it_is_committed(project, protected):
    base = project.commit()
    project.write("t01.txt", "work\n")
    project.write("ticket.md", "Note\n")
    work = project.commit()
    lane = project.worktrees / "lane"
    project.git("worktree", "add", "-q", "--detach", str(lane), base)
    project.hook("pre-merge-commit", "test ! -f t01.txt")
    with pytest.raises(merge.MergeRejected):
        asyncio.run(merge.merge(Repo.find(project.root), lane, merge.MergeSpec(work, "Merge", protected, base)))
    assert project.git("rev-parse", "HEAD", cwd=lane) == base


def test_a_hook_that_rejects_the_leftovers_sends_them_back(project):
    project.hook("pre-commit", "! grep -s TODO t01.txt")
    project.script({"worker:01": ["put t01.txt TODO", "put t01.txt"]})
    two(project)
    assert_lands(project)
    assert "could not be committed" in project.calls("worker:01")[1]["prompt"]


@pytest.mark.parametrize("ending", ["exit 1", "exit 0", "git add -u"])
def test_a_hook_that_reformats_is_obeyed_but_lands_nothing_untested(project, ending):
    project.write("untidy.md", "teh\n")
    tidy = "found=$(grep -l teh $files </dev/null) || exit 0; sed -i s/teh/the/ $found"
    own = 'files="$(git diff --cached --name-only)"; case "$files" in *feature/*) files="$files untidy.md";; esac'
    project.hook("pre-commit", f"{own}; {tidy}; {ending}")
    project.script(worker="put t$FRONTIER_TICKET.txt teh")
    two(project)
    assert_lands(project)
    assert (project.read("t01.txt"), project.read("untidy.md")) == ("the\n", "teh\n")


@pytest.mark.parametrize("fence", [True, False])
def test_a_hook_that_stashes_mixes_up_no_tickets(project, fence):
    if fence and (why := why_unavailable(True)):
        pytest.skip(why)
    project.hook(
        "pre-commit",
        'saved=$(git stash create); [ -z "$saved" ] || { git stash store $saved; '
        'sleep 0.1; test "$(git rev-parse stash)" = $saved && git stash drop -q; }',
    )
    project.configure(fence=fence, follow_ups=0)
    project.script(worker="put t$FRONTIER_TICKET.txt; signal $FRONTIER_TICKET; await 01; await 02" + "; commit" * fence)
    project.ticket("01")
    project.ticket("02")
    project.commit()
    assert_lands(project)
    assert project.git("stash", "list") == ""


def test_hooks_under_a_custom_path_run(project):
    project.write(".hooks/commit-msg", '#!/bin/sh\necho "Hooked: yes" >> "$1"\n')
    (project.root / ".hooks/commit-msg").chmod(0o755)
    two(project)
    project.git("config", "core.hooksPath", ".hooks")
    assert_lands(project)
    assert project.git("log", "--format=%B", "main").count("Hooked: yes") == 6


def test_a_failing_required_filter_is_refused_before_any_agent(project):
    project.write(".gitattributes", "vault.txt filter=vault\n")
    project.write("vault.txt", "sealed\n")
    two(project)
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        project.git("config", f"filter.vault.{key}", value)
    for flags in ([], ["--skip-baseline"]):
        result = project.run(*flags)
        assert (result.code, project.calls()) == (2, []) and "vault" in result.err, result
    project.assert_tidy()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_are_real_in_worktrees_and_pointers_in_commits(project):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.write("old.bin", "real\n")
    project.check("grep -q real old.bin")
    project.script(worker='sh check.sh; test -z "$(git status --porcelain)"; put $FRONTIER_TICKET.bin large; commit')
    two(project)
    assert_lands(project)
    assert project.read("02.bin") == "large\n" and "oid sha256" in project.git("show", "main:02.bin")


def test_submodules_are_filled_and_removed(project, tmp_path):
    (tmp_path / "other").mkdir()
    library = Project(tmp_path / "other")
    library.write("lib.txt", "library\n")
    library.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "vendor/lib")
    project.git("config", "submodule.recurse", "true")
    project.check(
        "test -f vendor/lib/lib.txt; test ! -f vendor/lib/left; [ -z $FRONTIER_SLOT ] || touch vendor/lib/left"
    )
    project.script(worker="test -f vendor/lib/lib.txt; put t$FRONTIER_TICKET.txt; commit")
    two(project)
    assert_lands(project)


def test_a_sparse_checkout_stays_sparse(project):
    project.write("elsewhere/big.txt", "big\n")
    project.script(worker="put elsewhere/t$FRONTIER_TICKET.txt")
    two(project)
    project.git("sparse-checkout", "set", "--sparse-index", "feature")
    assert_lands(project)
    assert {"elsewhere/big.txt", "elsewhere/t02.txt"} <= project.files() and not (project.root / "elsewhere").exists()


def test_a_shallow_clone_ahead_of_its_remote_builds_on_the_local_tip(project, tmp_path):
    project.commit()
    for n in range(1, 17):
        project.ticket(f"{n:02}")
    project.commit()
    origin = project.root.rename(tmp_path / "origin")
    project.git("clone", "-q", "--depth=1", origin.as_uri(), str(project.root), cwd=tmp_path)
    project.git("config", "branch.autoSetupMerge", "always")
    project.write("local.txt", "ahead\n")
    project.configure(jobs=16, follow_ups=0, judge=False)
    project.script(worker="test -f local.txt; put t$FRONTIER_TICKET.txt; commit")
    project.commit()
    assert_lands(project)


def test_a_reftable_repository(tmp_path, monkeypatch):
    newer = Path(__file__).parents[2] / ".tools/conda/bin"  # where .ci/run puts a newer git
    monkeypatch.setenv("PATH", str(newer), prepend=":")
    if subprocess.run(
        ["git", "init", "-q", "--ref-format=reftable", tmp_path / "trial"], capture_output=True
    ).returncode:
        pytest.skip("this git has no reftable (it came in 2.45)")
    project = Project(tmp_path, init=["--ref-format=reftable"])
    assert (project.root / ".git/reftable").is_dir()
    two(project)
    assert_lands(project)


def test_spaces_and_other_scripts_in_paths_from_a_subdirectory(tmp_path):
    project = Project(tmp_path, "my dépôt 仓库")
    project.write("feature/01-导出 «csv» [v2].md", "# 导出\n\nStatus: ready-for-agent\n\n- [ ] Works\n")
    project.script(worker="put 'é \"q\"/ü.txt'; put \"$(printf 'raw\\377')\"")
    project.commit()
    assert_lands(project, cwd=project.root / "feature")
    assert project.read('é "q"/ü.txt') == "01\n"


def test_started_in_a_linked_worktree(project, tmp_path):
    two(project)
    project.git("worktree", "add", "-q", "-b", "side", str(tmp_path / "linked"))
    project.script(worker=f'case "$PWD" in {project.worktrees}/*) put t$FRONTIER_TICKET.txt; commit;; esac')
    result = project.frontier("run", "feature", cwd=tmp_path / "linked")
    assert (result.code, len(project.merges("side")), project.merges("main")) == (0, 2, []), result
    assert (tmp_path / "linked/t02.txt").exists()


def test_started_by_a_git_hook(project):
    project.check(f'git init -q {project.stage}/nested; test -z "$GIT_INDEX_FILE$GIT_DIR"')
    two(project)
    once = f"mkdir {project.stage}/once 2>/dev/null || exit 0; export GIT_DIR={project.root}/.git"
    project.hook("post-commit", f"{once}; {sys.executable} -m frontier run feature --no-review -q")
    project.commit()
    assert len(project.merges()) == 2 and project.git("config", "core.bare") == "false"
    project.assert_tidy()


def test_line_ends_that_git_converts(project):
    project.git("config", "core.autocrlf", "true")
    path = project.root / project.ticket("01")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    project.write(".gitattributes", "*.sh eol=lf\n")
    project.commit()
    assert_lands(project)
    assert "\r" not in project.git("cat-file", "blob", "main:feature/01-part.md")


def test_hooks_that_an_installer_generates_run_in_worktrees_too(project):
    project.write(".hooks/_/.gitignore", "*\n")
    project.write(".hooks/_/pre-commit", "#!/bin/sh\n! git diff --cached | grep -q 'FORBIDDE[N]'\n")
    (project.root / ".hooks/_/pre-commit").chmod(0o755)
    project.git("config", "core.hooksPath", ".hooks/_")
    project.script(
        {"worker:01": ["put t01.txt FORBIDDEN", "put t01.txt fine; put cache/.gitignore '*'; git add -f cache"]}
    )
    two(project)
    assert_lands(project)
    assert project.read("t01.txt") == "fine\n"


def test_a_hook_finds_what_setup_installs_also_after_a_judge_disturbed_it(project):
    project.write(".gitignore", "tools/\n")
    project.configure(setup="mkdir -p tools; touch tools/linter")
    project.hook("pre-commit", "test -f tools/linter")
    project.script(judge="touch tools/extra")
    two(project)
    assert_lands(project)
