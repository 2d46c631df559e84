"""What every step may read: the repository, the settings and the feature."""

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
from frontier.results.store import ResultStore
from frontier.text import mentions_path
from frontier.workspace import patterns
from frontier.workspace.path_policy import PathPolicy

MAX_DOCUMENT_LENGTH = 12_000  # characters


@dataclass(frozen=True)
class Project:
    """The repository, the settings and the feature of one invocation."""

    repo: Repo
    config: Config
    files: PathPolicy
    secrets: Secrets
    prompts: Prompts
    branch: str  # the integration branch
    review_base: str
    feature: Feature | None = None
    documents: Mapping[Path, str] = field(default_factory=dict)  # the feature's spec and notes, as at the start
    convention: str = ""  # recent commit subjects
    committed_setup: Setup | None = None  # the `setup` in the settings file of the checkout's commit, if any
    test_results: ResultStore = field(default_factory=ResultStore)

    def document_prompt_values(self) -> dict[str, object]:
        """Return the prompt values for the feature's documents. A prompt only names one that is too long."""
        documents = [
            (self.files.relative(path), text[: MAX_DOCUMENT_LENGTH + 1]) for path, text in self.documents.items()
        ]
        return {"documents": documents, "longest_document": MAX_DOCUMENT_LENGTH}

    def results_prompt_values(self, assignment: Assignment) -> dict[str, object]:
        """Return the prompt values that tell an agent how the tests' results are used."""
        known = sorted(self.test_results.known_for(assignment.incoming))
        return {
            "results": self.config.results,
            "cross_check": self.config.cross_check,
            "known_failures": [self.secrets.hide(id) for id in known[:20]],
            "total_known_failures": len(known),
        }

    def checks_for(self, *assignments: Assignment) -> list[str]:
        """Return the check and the assignments' Validation, each distinct command once."""
        validation = [command for assignment in assignments for command in assignment.validation]
        return list(dict.fromkeys([*self.config.check, *validation]))

    def validation_for(self, *assignments: Assignment) -> list[str]:
        """Return the assignments' Validation commands that are no part of the check, each once."""
        return self.checks_for(*assignments)[len(self.config.check) :]

    def is_test_report(self, path: str) -> bool:
        """Return whether `results` names this file."""
        return patterns.match_any(patterns.from_root(self.config.results), [path])

    def feature_files(self, *assignments: Assignment) -> list[Path]:
        """Return the files of the feature that a job on these assignments needs."""
        return [*self.documents, *(file.path for assignment in assignments for file in assignment.files)]

    def setup_in(self, worktree: Path) -> Setup:
        """Return the setup for what a worktree holds: the user's, unless that tree's settings file has changed it."""
        file = worktree / FILE
        settings = split_setup(file.read_bytes()) if file.is_file() and file.stat().st_size <= MAX_FILE_SIZE else None
        return self._choose_setup(settings[0] if settings else None)

    def _choose_setup(self, in_tree: Setup | None) -> Setup:
        """Return a tree's own setup if it differs from that of the checkout's commit, and otherwise the user's."""
        if in_tree and self.committed_setup and in_tree != self.committed_setup:
            # Only the user may decide that a lane keeps its install.
            return in_tree if self.config.setup_inputs else Setup(in_tree.script, ())
        return Setup(self.config.setup, self.config.setup_inputs)

    def changed_setup(self, old: str, new: str) -> Setup | None:
        """Return the setup in the commit `new`, if it differs from that in `old`."""
        before, after = (committed_setup(self.repo, commit) for commit in (old, new))
        return after if before and after != before else None

    def changes_dependencies(self, commit: str, paths: Collection[str]) -> bool:
        """Return whether `script` seems to read any of these paths: a manifest, or a file that its scripts name."""
        if FILE in paths:
            return True
        setup = self._choose_setup(committed_setup(self.repo, commit))
        script = setup.script
        if not script:
            return False
        if setup.inputs:
            return patterns.match_any(setup.inputs, paths)
        scripts = (
            self.repo.objects.read_file(commit, posixpath.normpath(word))
            for word in re.findall(r"\.?\w[\w./-]*", script)
        )
        named = "\n".join([script, *(content.decode(errors="replace") for content in scripts if content)])
        return any(project_files.affects_build(path) or mentions_path(named, path) for path in paths)

    def install_step_for(
        self, run: Callable[[], Awaitable[None]], commit: str, paths: Collection[str]
    ) -> InstallStep | None:
        """Return the install that hooks need for a merge of these paths from this commit, or None."""
        if not self.repo.has_hooks or not self._choose_setup(committed_setup(self.repo, commit)).script:
            return None
        return InstallStep(run, before_hooks=self.changes_dependencies(commit, paths))

    async def is_merged_in(self, merged: MergedWork, commit: str) -> bool:
        """Return whether the commit contains the latest merge of that work."""
        return not merged.merges or await self.repo.contains(commit, merged.merges[-1])


def committed_setup(repo: Repo, commit: str) -> Setup | None:
    """Return the `setup` in a commit's settings file, or None if the commit has no such file."""
    settings = split_setup(repo.objects.read_file(commit, FILE))
    return settings[0] if settings else None
