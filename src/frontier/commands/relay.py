"""`frontier relay run`: a goal with no tickets. It is one assignment, whose checkpoints are its legs."""

from frontier.commands.invocation import preflight
from frontier.commands.invocation.command_run import CommandRun, RunSpec
from frontier.commands.invocation.endings import make_ended
from frontier.commands.invocation.state import Invocation
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.engine.plan import assigning
from frontier.engine.relay_files import RelayFiles, question_for_user
from frontier.errors import Problem, Refusal
from frontier.git.branches import Target
from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.assignments import Assignment, digest
from frontier.model.facts import ApprovalAnswered, ApprovalChoice, Ended, RunKind, RunOutcome
from frontier.model.instructions import FinishReason, FinishTicket, Outcome, TicketPlanned
from frontier.model.reports import Role
from frontier.presence import holding, ledgers, survey
from frontier.schedule.ticket import TicketSpec
from frontier.tickets.feature import read_ticket
from frontier.workspace.path_policy import PathPolicy


class RelayRun(CommandRun):
    """The run of `frontier relay run`."""

    _assignment: Assignment  # its brief is the charter
    _survey: survey.Survey

    def __init__(self, invocation: Invocation, files: RelayFiles, yes: bool) -> None:
        """With `yes`, the charter is approved without asking the user."""
        super().__init__(invocation)
        self._files = files
        self._yes = yes
        if not files.file("charter").is_file():
            remedy = f'Draft it with `frontier relay new {files.name} --goal "..."`.'
            raise Refusal(Problem("There is no such relay.", remedy, str(files.file("charter")), code="no-such-relay"))

    async def prepare(self, target: Target) -> RunSpec:
        """Read the charter, check that the relay can start, and return what the run needs."""
        repo, config = self.invocation.repo, self.invocation.config
        name = self._files.name
        charter = read_ticket(self._files.file("charter"))
        tip = target.tip
        roles = [Role.RELAY, Role.RESOLVER, Role.REVIEWER]
        if config.judge:
            roles.append(Role.JUDGE)
        agents = self.invocation.make_agents(roles)
        problems = await preflight.landing_problems(repo, config, target)
        problems += await preflight.agent_problems(config, agents, self.invocation.options.budget)
        if problems:
            raise Refusal(*problems)
        tracked = frozenset(await repo.list_files(tip))
        locks = assigning.read_lock_files(repo, tip, tracked)
        self._assignment = assigning.for_relay(name, charter, config.subjects, tracked, locks)
        self._survey = await survey.survey_landings(
            repo, RunKind.RELAY, name, ledgers.read_runs(repo.state_dir, RunKind.RELAY, name), tip
        )
        files = PathPolicy(repo, ignored=self._files.paths)
        return RunSpec(RunKind.RELAY, name, name, target, files, agents, survey=self._survey)

    async def review_base(self, run_spec: RunSpec, history: History) -> str:
        relay = history.tickets.get(self._assignment.id)
        if relay and relay.worktree and self.invocation.repo.objects.has(history.started.base):
            return history.started.base
        return run_spec.target.tip

    async def run(self, engine: Engine) -> Ended:
        """Get the charter approved, and run legs until the relay lands or must stop."""
        assignment = self._assignment
        engine.plan.assign([assignment])
        engine.plan.record(TicketPlanned(assignment.id, assignment.title, role=assignment.role))
        engine.keep_relay_files(self._files, assignment.brief)
        relay = engine.history.tickets[assignment.id]
        if reason := await self._get_approval(engine) or self._why_work_is_missing(relay, engine.plan.project.branch):
            engine.plan.record(FinishTicket(assignment.id, Outcome.WAITING, FinishReason.HELD, text=reason))
            return make_ended(RunOutcome.WAITING, reason)
        if relay.landed:
            engine.plan.record(FinishTicket(assignment.id, Outcome.DONE))
            return make_ended(RunOutcome.DONE)
        baseline = Baseline([assignment], skip_commands=self.invocation.options.skip_baseline)
        spec = TicketSpec(
            assignment.id,
            steps=engine.plan.lane_steps(reviewed=True),
            sensitive=True,
            checkpoints=self.invocation.config.relay.legs - 1,
            asks_for_help=True,
            cold=True,
        )
        await engine.build([spec], baseline)
        return self._decide_ending(relay)

    async def _get_approval(self, engine: Engine) -> str:
        """Ask the user to approve the charter, unless they have approved this wording. Return why not, or ""."""
        wording = digest(self._assignment.brief)
        approved = [answer.wording for answer in engine.history.answers if answer.answer is ApprovalChoice.APPROVE]
        if approved and approved[-1] == wording:
            return ""
        if self._yes or await self.invocation.terminal.approve_charter(self._assignment.brief):
            engine.plan.record(ApprovalAnswered(self._assignment.id, ApprovalChoice.APPROVE, wording=wording))
            return ""
        what = "The charter has changed since it was approved" if approved else "It is not approved"
        return f"{what}. Read {self._files.file('charter')}, then run this on a terminal or with --yes."

    def _why_work_is_missing(self, relay: TicketHistory, branch: str) -> str:
        """Return why the relay is held, if its merge has left the branch, or ""."""
        if relay.landed and relay.landed.merge in self._survey.absences:
            return holding.explain_held_relay(self._survey.absences[relay.landed.merge], branch)
        return ""

    def _decide_ending(self, relay: TicketHistory) -> Ended:
        if relay.outcome is Outcome.ACCEPTED:
            if relay.criteria_for_a_person:
                return make_ended(RunOutcome.WAITING, "It landed with criteria that a person must check.")
            return make_ended(RunOutcome.DONE)
        reason = relay.reason
        if asked := question_for_user(relay):
            reason = f"Needs help: {asked} Answer in {self._files.file('decisions')}, or edit the charter."
        return make_ended(RunOutcome.FAILED if relay.outcome is Outcome.FAILED else RunOutcome.WAITING, reason)
