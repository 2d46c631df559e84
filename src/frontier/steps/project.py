"""What every step may read, and what stays the same through an invocation."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from frontier.agents.prompt import Prompts
from frontier.config import FILE, MAX_FILE_SIZE, Config, Setup, split_setup
from frontier.git.merge import InstallStep
from frontier.git.repo import Repo
from frontier.jobs.secrets import Secrets
from frontier.model import project_files
from frontier.model.assignments import Assignment, MergedWork
from frontier.model.tickets import Feature
from frontier.text import mentions_path
from frontier.workspace import patterns
from frontier.workspace.path_policy import PathPolicy

LONGEST_DOCUMENT = 12_000  # characters


@dataclass(frozen=True)
class Project:
    repo: Repo
    config: Config
    files: PathPolicy
    secrets: Secrets
    prompts: Prompts
    branch: str  # the integration branch
    review_base: str
    feature: Feature | None = None
    documents: Mapping[Path, str] = field(default_factory=dict)  # the feature's, as they were at the start
    convention: str = ""  # recent commit subjects
    committed_setup: Setup | None = None  # in the starting commit, if that has the settings file

    def quoted_documents(self) -> dict[str, object]:
        """For a prompt. One that is too long is named, and not quoted."""
        documents = [(self.files.relative(path), text[: LONGEST_DOCUMENT + 1]) for path, text in self.documents.items()]
        return {"documents": documents, "longest_document": LONGEST_DOCUMENT}

    def commands(self, *assignments: Assignment) -> list[str]:
        """The check and their Validation, each distinct command once."""
        validation = [command for assignment in assignments for command in assignment.validation]
        return list(dict.fromkeys([*self.config.check, *validation]))

    def feature_files(self, *assignments: Assignment) -> list[Path]:
        """The files of the feature that a job on these needs."""
        return [*self.documents, *(file.path for assignment in assignments for file in assignment.files)]

    def setup_in(self, worktree: Path) -> Setup:
        """Return the setup for what a worktree holds: the user's, unless that tree's settings file has changed it."""
        file = worktree / FILE
        settings = split_setup(file.read_bytes()) if file.is_file() and file.stat().st_size <= MAX_FILE_SIZE else None
        return self._own_or_users(settings[0] if settings else None)

    def _own_or_users(self, own: Setup | None) -> Setup:
        if own and self.committed_setup and own != self.committed_setup:
            # Only the user may decide that a lane keeps its install.
            return own if self.config.setup_inputs else Setup(own.script, ())
        return Setup(self.config.setup, self.config.setup_inputs)

    def changed_setup(self, old: str, new: str) -> Setup | None:
        """Return the setup in the commit `new`, if it differs from that in `old`."""
        before, after = (committed_setup(self.repo, commit) for commit in (old, new))
        return after if before and after != before else None

    def changes_dependencies(self, commit: str, paths: Collection[str]) -> bool:
        """Whether `setup` seems to read one of these: a manifest or the like, or a file that it or its script names."""
        if FILE in paths:
            return True
        own = self._own_or_users(committed_setup(self.repo, commit))
        setup = own.script
        if not setup:
            return False
        if own.inputs:
            return patterns.match_any(own.inputs, paths)
        scripts = (
            self.repo.objects.read_file(commit, posixpath.normpath(word))
            for word in re.findall(r"\.?\w[\w./-]*", setup)
        )
        named = "\n".join([setup, *(script.decode(errors="replace") for script in scripts if script)])
        return any(project_files.affects_build(path) or mentions_path(named, path) for path in paths)

    def installing(self, run: Callable[[], Awaitable[None]], commit: str, paths: Collection[str]) -> InstallStep | None:
        """For a merge that brings these paths from this commit."""
        if not self.repo.has_hooks or not self._own_or_users(committed_setup(self.repo, commit)).script:
            return None
        return InstallStep(run, before_hooks=self.changes_dependencies(commit, paths))

    async def is_in(self, merged: MergedWork, commit: str) -> bool:
        """Whether the commit has that work's latest merge."""
        return not merged.merges or await self.repo.contains(commit, merged.merges[-1])


def committed_setup(repo: Repo, commit: str) -> Setup | None:
    settings = split_setup(repo.objects.read_file(commit, FILE))
    return settings[0] if settings else None


def read_document(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
