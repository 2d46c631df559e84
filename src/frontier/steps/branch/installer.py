"""Keeping what is installed in a ticket's worktree in step with what its branch depends on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from frontier.cluster import placeholders
from frontier.model.events import Cause, Rejection
from frontier.steps.effects import Effects, JobContext, LinksIntoCheckout, run_setup
from frontier.steps.project import Project
from frontier.workspace.worktree import Worktree
from frontier.workspace.worktree_setup import set_up


class Installer:
    """Runs `setup` in a ticket's worktree when it is needed, and remembers how that went."""

    def __init__(
        self,
        project: Project,
        effects: Effects,
        context: JobContext,
        worktree: Worktree,
        feature_files: Sequence[Path] = (),
    ) -> None:
        self.worktree = worktree  # replaced after each `setup`, to include what that has written
        self.failure: Rejection | None = None  # why the latest `setup` failed, if it did
        self.record = effects.record
        self._files = project.files
        self._has_cluster = bool(project.config.cluster)
        self._feature_files = list(feature_files)
        self._project = project
        self._run_setup = partial(run_setup, project, effects, context)

    def mark_outdated(self) -> None:
        """Record that `setup` must run again, as when a merge is about to bring other dependencies."""
        if self.worktree.setup and self.worktree.setup.ready:
            outdated = structs.replace(self.worktree.setup, ticket=self.worktree.planned.ticket, ready=False)
            self.record(outdated)
            self.worktree = replace(self.worktree, setup=outdated)

    async def install(self) -> None:
        """Run `setup` unless it is up to date.

        A failure is only kept in `failure`, since the branch may be its cause and an agent its cure.
        """
        if not self._has_cluster and placeholders.has_run_remotely(self.worktree.path):
            self.mark_outdated()
            placeholders.remove_all(self.worktree.path)
        run = self._run_setup if self._project.setup_in(self.worktree.path).script else None
        self.worktree, self.failure = await set_up(self.worktree, self._files, self._feature_files, run, self.record)
        if isinstance(self.failure, LinksIntoCheckout):
            raise Rejection(Cause.FATAL, self.failure.reason, self.failure.detail)

    async def reinstall(self) -> None:
        self.mark_outdated()
        await self.install()
