"""`frontier draft`: tickets from a spec. It commits nothing and starts nothing."""

import functools
from pathlib import Path

from frontier.commands.invocation import preflight
from frontier.commands.invocation.command_run import CommandRun, RunSpec
from frontier.commands.invocation.endings import make_ended
from frontier.commands.invocation.state import Invocation
from frontier.engine.loop import Engine
from frontier.errors import Problem, Refusal
from frontier.git.branches import Target
from frontier.importers.drafts import spec
from frontier.importers.drafts.proposal import InvalidProposal, render_ticket_files
from frontier.importers.drafts.target import read_target
from frontier.importers.files import write_all_or_none
from frontier.model.events import Rejection
from frontier.model.facts import Ended, RunKind, RunOutcome
from frontier.model.reports import Report, Role
from frontier.steps.propose import ProposeRequest, propose
from frontier.text import join_items, pluralize
from frontier.tickets.files import display_path, split_number_and_slug
from frontier.workspace.path_policy import PathPolicy


class DraftRun(CommandRun):
    """The run of `frontier draft`."""

    moves_branch = False
    request: ProposeRequest
    proposal: Report | None = None  # set once the planner has given a valid one

    def __init__(self, invocation: Invocation, directory: Path, source: Path | None, goal: str | None) -> None:
        super().__init__(invocation)
        self._directory = directory
        self._source = source
        self._goal = goal

    async def prepare(self, target: Target) -> RunSpec:
        """Check that tickets can be drafted into the directory, and return what the run needs."""
        repo, config = self.invocation.repo, self.invocation.config
        destination = read_target(self._directory)
        if not destination.root.is_relative_to(repo.root):
            remedy = "Give a directory in it; that may be git-ignored."
            raise Refusal(
                Problem(
                    f"This is outside the repository {repo.root}.",
                    remedy,
                    str(destination.root),
                    code="outside-repository",
                )
            )
        draft_spec = spec.gather_spec(destination.root, destination.directory, repo.root, self._source, self._goal)
        agents = self.invocation.make_agents([Role.PLANNER])
        problems = await preflight.agent_problems(config, agents, self.invocation.options.budget)
        if not target.tip:
            problems.append(preflight.no_commit_problem(repo))
        if problems:
            raise Refusal(*problems)
        self.request = ProposeRequest(target.tip, draft_spec, destination)
        files = PathPolicy(repo)
        return RunSpec(RunKind.DRAFT, files.relative(destination.root), destination.root.name, target, files, agents)

    async def run(self, engine: Engine) -> Ended:
        try:
            self.proposal = await engine.run_alone(functools.partial(propose, self.request))
        except Rejection as rejection:
            advice = "Nothing was written. `frontier logs` shows its replies, and the same command starts afresh."
            # Complete, or the same command would be given the same answers, as they have been paid for.
            return make_ended(RunOutcome.FAILED, f"{rejection} {advice}\n{rejection.detail}".strip(), complete=True)
        return make_ended(RunOutcome.DONE)

    def conclude(self, ended: Ended) -> Ended:
        if self.proposal is None:
            return ended
        added = self._write_tickets(self.proposal)
        where = display_path(self.request.target.directory)
        draft_spec = self.request.spec
        saved = f" Saved the spec as {display_path(draft_spec.path)}." if draft_spec.is_new else ""
        if added:
            numbers = join_items([split_number_and_slug(path.stem)[0] for path in added])
            what = f"Added {pluralize(len(added), 'ticket')} to {where}: {numbers}."
            return make_ended(RunOutcome.DONE, what + saved, complete=True)
        if self.proposal.questions:
            return make_ended(
                RunOutcome.WAITING, f"Added no ticket: the planner needs answers first.{saved}", complete=True
            )
        return make_ended(RunOutcome.DONE, f"Added no ticket: the planner found nothing missing.{saved}", complete=True)

    def _write_tickets(self, proposal: Report) -> list[Path]:
        """Write the proposed tickets and any new spec, and return the tickets' paths."""
        target = read_target(self._directory)  # the user may have added tickets meanwhile
        try:
            tickets = render_ticket_files(proposal, target)
        except InvalidProposal as invalid:
            what = f"The tickets changed while the planner worked, and its proposal no longer fits. {invalid.faults[0]}"
            raise Refusal(
                Problem(what, "Run the same command again.", display_path(target.directory), code="feature-changed")
            ) from None
        draft_spec = self.request.spec
        new = tickets | ({draft_spec.path: draft_spec.documents[draft_spec.path] + "\n"} if draft_spec.is_new else {})
        if new:
            write_all_or_none(target.folder, new, {})
        return list(tickets)
