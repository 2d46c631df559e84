"""With no fence, keeps a job's git commands away from the user's stash and refs. It guards against accidents only.

It works through the job's environment, so the user's own git is not affected, and nothing has to be put back.

- `shell/git.sh` stands for git, and gives each worktree the private stash that the fence would.
- `shell/hook.sh` refuses changes to other people's refs, whichever git makes them.
- `shell/git-lfs.sh` stands for git-lfs, and refuses to prune. The fence uses it too.
- No hook hears of a `stash pop` in time. So a git that is called by its full path is given a setting that only
  `git stash` reads, and cannot parse.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from frontier.git import worktrees
from frontier.git.repo import Repo

_SCRIPTS = Path(__file__).with_name("shell")
_HOOKS = (
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg"),
    *("commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-auto-gc"),
    *("post-rewrite", "sendemail-validate", "post-index-change", "reference-transaction"),
)


class Guard:
    def __init__(self, repo: Repo, inherited: Mapping[str, str]) -> None:
        self._repo = repo
        self._inherited = inherited
        self._directory = repo.store / "guard"
        self._git = self._directory / "bin" / "git"
        # git's own quoting. This variable is used because some agents drop any with KEY in its name.
        self._setting = "'include.path'='" + str(self._directory / "scope.config").replace("'", "'\\''") + "'"
        self._is_written = False

    async def variables(self, worktree: Path, branch: str, env: Mapping[str, str]) -> dict[str, str]:
        """What to add to `env`, for a job that may commit to `branch` if there is one."""
        if not worktrees.exists(worktree):
            return {}
        if not self._is_written:
            exec_path = Path(await self._repo.text("--exec-path", "version"))  # the command is only for errors
            self._write_once(exec_path)
        return {
            "PATH": f"{self._git.parent}:{env.get('PATH', '')}",
            "GIT_EXEC_PATH": str(self._directory / "exec"),  # where hooks, aliases and git itself look for git
            "GIT_CONFIG_PARAMETERS": f"{env.get('GIT_CONFIG_PARAMETERS', '')} {self._setting}".lstrip(),
            "BASH_ENV": str(self._directory / "bash_env"),
            "ZDOTDIR": str(self._directory),
            "FRONTIER_GIT_DIR": str(worktrees.git_dir(worktree)),
            "FRONTIER_BRANCH": branch,
        }

    def _write_once(self, exec_path: Path) -> None:
        if self._is_written:  # by another job, while this one waited for git
            return
        shutil.rmtree(self._directory, ignore_errors=True)  # git may have moved since the last run
        for name in ("bin", "exec", "hooks"):
            (self._directory / name).mkdir(parents=True)
        self._write_scripts(exec_path)
        self._write_settings()
        self._write_startup_files()
        self._is_written = True

    def _write_scripts(self, exec_path: Path) -> None:
        directory = self._directory
        users_git = shutil.which("git", path=self._inherited.get("PATH")) or exec_path / "git"
        values = {
            "guard": directory,
            "common": self._repo.common_dir,
            "users_git": users_git,
            "core_git": exec_path / "git" if (exec_path / "git").exists() else users_git,
            "setting": self._setting,
        }
        scripts = {self._git: "git.sh", directory / "hook": "hook.sh"}
        if lfs := shutil.which("git-lfs", path=self._inherited.get("PATH")):
            values["lfs"] = lfs
            scripts[self._git.with_name("git-lfs")] = "git-lfs.sh"
        for path, source in scripts.items():
            path.write_bytes(script(source, values))
            path.chmod(0o555)
        for name in _HOOKS:
            (directory / "hooks" / name).symlink_to("../hook")
        programs = {program.name: program for program in (*exec_path.iterdir(), *self._git.parent.iterdir())}
        for name, program in programs.items():
            (directory / "exec" / name).symlink_to(program)

    def _write_settings(self) -> None:
        directory, common = self._directory, self._repo.common_dir
        # Submodules, and the repositories that a project's tests make, are left as they are.
        literal = re.sub(r"[][*?\\]", r"\\\g<0>", str(common))
        scopes = (_quoted(f"gitdir:{pattern}") for pattern in (literal, f"{literal}/worktrees/*"))
        _write(directory / "scope.config", "".join(f"[includeIf {scope}]\npath = guard.config\n" for scope in scopes))
        advice = f"frontier: this stash is the user's. For your own, run {shlex.quote(str(self._git))} stash"
        _write(
            directory / "guard.config",
            f"[core]\nhooksPath = {_quoted(directory / 'hooks')}\n[stash]\nshowStat = {_quoted(advice)}\n",
        )
        # Included settings do not decide a repository's format, so the private stash is a plain file with reftable too.
        _write(
            directory / "stash.config",
            f"[include]\npath = {_quoted(common / 'config')}\npath = ../config.worktree\n"
            "[core]\nrepositoryFormatVersion = 0\nbare = false\nsplitIndex = false\nhooksPath = /dev/null\n",
        )

    def _write_startup_files(self) -> None:
        """Agents run commands in login shells, which put the system's git first on PATH again."""
        bash = f'PATH={shlex.quote(str(self._git.parent))}:"$PATH"\n'
        if users := self._inherited.get("BASH_ENV"):
            bash = f"[ ! -f {shlex.quote(users)} ] || . {shlex.quote(users)}\n{bash}"
        _write(self._directory / "bash_env", bash)
        # zsh reads this before the profile, so only a function outlasts that.
        users = self._inherited.get("ZDOTDIR")
        _write(
            self._directory / ".zshenv",
            (f"ZDOTDIR={shlex.quote(users)}\n" if users else "unset ZDOTDIR\n")
            + f'git() {{ {shlex.quote(str(self._git))} "$@"; }}\n'
            + '[ ! -f "${ZDOTDIR:-$HOME}/.zshenv" ] || . "${ZDOTDIR:-$HOME}/.zshenv"\n',
        )


def script(name: str, values: Mapping[str, str | Path]) -> bytes:
    """One of `shell/`, with these variables set."""
    start = "#!/bin/sh\n" + "".join(f"{key}={shlex.quote(str(value))}\n" for key, value in values.items())
    return os.fsencode(start) + (_SCRIPTS / "common.sh").read_bytes() + (_SCRIPTS / name).read_bytes()


def _quoted(value: str | Path) -> str:
    """For git's config files."""
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="surrogateescape")
