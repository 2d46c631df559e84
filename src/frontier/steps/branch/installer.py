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
    def __init__(
        self,
        project: Project,
        effects: Effects,
        site: JobContext,
        worktree: Worktree,
        feature_files: Sequence[Path] = (),
    ) -> None:
        self.worktree = worktree  # with what `setup` has made in it so far
        self.failure: Rejection | None = None  # of the latest `setup`
        self.record = effects.record
        self._files = project.files
        self._has_cluster = bool(project.config.cluster)
        self._feature_files = list(feature_files)
        self._project = project
        self._run_setup = partial(run_setup, project, effects, site)

    def outdate(self) -> None:
        """What is installed will not do, as when a merge is about to bring other dependencies."""
        if self.worktree.setup and self.worktree.setup.ready:
            opened = structs.replace(self.worktree.setup, ticket=self.worktree.planned.ticket, ready=False)
            self.record(opened)
            self.worktree = replace(self.worktree, setup=opened)

    async def install(self) -> None:
        """Unless that is done. A failure is only noted, as the branch may be its cause and an agent its cure."""
        if not self._has_cluster and placeholders.has_run_remotely(self.worktree.path):
            self.outdate()
            placeholders.remove_all(self.worktree.path)
        run = self._run_setup if self._project.setup_in(self.worktree.path).script else None
        self.worktree, self.failure = await set_up(self.worktree, self._files, self._feature_files, run, self.record)
        if isinstance(self.failure, LinksIntoCheckout):
            raise Rejection(Cause.FATAL, self.failure.reason, self.failure.detail)

    async def install_again(self) -> None:
        self.outdate()
        await self.install()
