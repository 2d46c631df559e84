"""`frontier relay run`: a goal with no tickets. It is one assignment, whose checkpoints are its legs."""

from collections.abc import Awaitable, Callable

from frontier.commands.lifecycle import preflight
from frontier.commands.lifecycle.assembly import Start
from frontier.commands.lifecycle.session import Session
from frontier.commands.lifecycle.workflow import Workflow, ending
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.engine.plan import assigning
from frontier.engine.relay_files import RelayFiles, question_for_user
from frontier.errors import Problem, Refusal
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


class RelayRun(Workflow):
    _assignment: Assignment  # its brief is the charter
    _found: survey.Survey

    def __init__(self, session: Session, packet: RelayFiles, approve: Callable[[str], Awaitable[bool]]) -> None:
        """`approve` puts the charter's text to the user."""
        super().__init__(session)
        self._packet = packet
        self._approve = approve
        if not packet.file("charter").is_file():
            remedy = f'Draft it with `frontier relay new {packet.name} --goal "..."`.'
            raise Refusal(Problem("There is no such relay.", remedy, str(packet.file("charter")), code="no-such-relay"))

    async def prepare(self) -> Start:
        repo, config = self.session.repo, self.session.config
        name = self._packet.name
        charter = read_ticket(self._packet.file("charter"))
        branch, tip = await repo.read_head()
        roles = [Role.RELAY, Role.RESOLVER, Role.REVIEWER]
        if config.judge:
            roles.append(Role.JUDGE)
        agents = self.session.agents(roles)
        problems = await preflight.for_landing(repo, config, branch, tip)
        problems += await preflight.agent_problems(config, agents, self.session.options.budget)
        if problems:
            raise Refusal(*problems)
        tracked = frozenset(await repo.list_files(tip))
        locks = assigning.read_lock_files(repo.root, tracked)
        self._assignment = assigning.for_relay(name, charter, config.subjects, tracked, locks)
        self._found = await survey.survey_landings(
            repo, RunKind.RELAY, name, ledgers.read_runs(repo.state_dir, RunKind.RELAY, name), tip
        )
        files = PathPolicy(repo, ignored=self._packet.paths)
        return Start(RunKind.RELAY, name, name, branch, tip, files, agents, found=self._found)

    async def review_base(self, start: Start, history: History) -> str:
        relay = history.tickets.get(self._assignment.id)
        if relay and relay.worktree and self.session.repo.objects.has(history.started.base):
            return history.started.base
        return start.tip

    async def run(self, engine: Engine) -> Ended:
        assignment = self._assignment
        engine.plan.assign([assignment])
        engine.plan.record(TicketPlanned(assignment.id, assignment.title, role=assignment.role))
        engine.keep_relay_files(self._packet, assignment.brief)
        relay = engine.history.tickets[assignment.id]
        if reason := await self._why_unapproved(engine) or self._why_gone(relay, engine.plan.project.branch):
            engine.plan.record(FinishTicket(assignment.id, Outcome.WAITING, FinishReason.HELD, text=reason))
            return ending(RunOutcome.WAITING, reason)
        if relay.landed:
            engine.plan.record(FinishTicket(assignment.id, Outcome.DONE))
            return ending(RunOutcome.DONE)
        baseline = Baseline([assignment], skip_commands=self.session.options.skip_baseline)
        node = TicketSpec(
            assignment.id,
            steps=engine.plan.lane_steps(reviewed=True),
            sensitive=True,
            checkpoints=self.session.config.relay.legs - 1,
            asks_for_help=True,
            cold=True,
        )
        await engine.build([node], baseline)
        return self._ending(relay)

    async def _why_unapproved(self, engine: Engine) -> str:
        """Asks the user, unless they have approved this very wording. Returns "" if it is approved."""
        wording = digest(self._assignment.brief)
        approved = [answer.wording for answer in engine.history.answers if answer.answer is ApprovalChoice.APPROVE]
        if approved and approved[-1] == wording:
            return ""
        if await self._approve(self._assignment.brief):
            engine.plan.record(ApprovalAnswered(self._assignment.id, ApprovalChoice.APPROVE, wording=wording))
            return ""
        what = "The charter has changed since it was approved" if approved else "It is not approved"
        return f"{what}. Read {self._packet.file('charter')}, then run this on a terminal or with --yes."

    def _why_gone(self, relay: TicketHistory, branch: str) -> str:
        if relay.landed and relay.landed.merge in self._found.absences:
            return holding.explain_held_relay(self._found.absences[relay.landed.merge], branch)
        return ""

    def _ending(self, relay: TicketHistory) -> Ended:
        if relay.outcome is Outcome.ACCEPTED:
            if relay.criteria_for_a_person:
                return ending(RunOutcome.WAITING, "It landed with criteria that a person must check.")
            return ending(RunOutcome.DONE)
        reason = relay.reason
        if asked := question_for_user(relay):
            reason = f"Needs help: {asked} Answer in {self._packet.file('decisions')}, or edit the charter."
        return ending(RunOutcome.FAILED if relay.outcome is Outcome.FAILED else RunOutcome.WAITING, reason)
