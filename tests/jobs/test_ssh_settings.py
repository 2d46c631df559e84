"""ssh reads root's settings inside the fence. `ssh -G` only prints them, and connects to nothing."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from frontier.git.repo import Repo
from frontier.jobs import fence, ssh_settings
from support.project import Project


@pytest.fixture
def directory():
    """One that another user can enter."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.mark.skipif(os.getuid() != 0 or not shutil.which("ssh"), reason="it takes ssh, and root to make root's files")
def test_a_user_who_is_not_root_can_use_roots_settings(directory, monkeypatch):
    if why := fence.why_unavailable(True):
        pytest.skip(why)
    settings = directory / "ssh/ssh_config"
    (directory / "ssh/conf.d").mkdir(parents=True)
    settings.write_text(f"Include {directory}/ssh/conf.d/*.conf\n")
    (directory / "linked").write_text(f'Host *\n  include "{directory}/the policy" # as on Fedora\n')
    (directory / "ssh/conf.d/10.conf").symlink_to(directory / "linked")
    (directory / "the policy").write_text("Port 2201\n")
    project = Project(directory)
    project.commit()
    project.git("worktree", "add", "-q", "--detach", str(project.worktrees / "lane"))
    user = pwd.getpwnam("daemon")
    monkeypatch.setattr(os, "getuid", lambda: user.pw_uid)

    def ask(starts):
        monkeypatch.setattr(ssh_settings, "starting_files", lambda: starts)
        repo = Repo(project.root, *[project.root / ".git"] * 2, project.root / ".git/hooks")
        with monkeypatch.context() as patch:
            patch.setenv("HOME", str(project.stage))
            start = fence.Fence(repo, [project.root]).command_prefix(project.worktrees / "lane")
        subprocess.run(["chown", "-R", user.pw_name, project.root, project.worktrees], check=True)
        argv = [shutil.which("bwrap", path="/usr/bin:/usr/local/bin") or "bwrap", *start[1:]]
        argv += ["ssh", "-G", "-F", str(settings), "example.invalid"]
        return subprocess.run(argv, user=user.pw_uid, group=user.pw_gid, capture_output=True, text=True)

    without = ask([])
    if "bwrap:" in without.stderr:
        pytest.skip(without.stderr)
    assert "Bad owner or permissions" in without.stderr
    assert "port 2201\n" in ask([settings]).stdout
