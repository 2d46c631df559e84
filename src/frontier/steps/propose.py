"""The planner reads the spec and the repository, and proposes tickets until the proposal has no fault."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from frontier.importers.drafts.proposal import MAX_PROPOSED_TICKETS, InvalidProposal, render_ticket_files
from frontier.importers.drafts.spec import Spec
from frontier.importers.drafts.target import DraftTarget
from frontier.model.assignments import digest
from frontier.model.events import Cause, Rejection
from frontier.model.reports import Report, Role
from frontier.steps.effects import AgentQuery, Effects, JobContext, ask_for_report
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane

MAX_QUOTE_LENGTH = 60_000  # characters; a longer spec, or longer tickets, come as files
MAX_FAULTS = 30


@dataclass(frozen=True)
class ProposeRequest:
    """The spec for which tickets are wanted, and the directory that they will go in."""

    commit: str
    spec: Spec
    target: DraftTarget


async def propose(request: ProposeRequest, project: Project, lane: Lane, effects: Effects) -> Report:
    """Return the planner's valid proposal. Faults go back to it `follow_ups` times, and then raise a Rejection."""
    await lane.reset(request.commit)
    context = JobContext(lane.path, lane.slot, around_agent_call=lambda: lane.lend_to_agent(request.commit))
    prompt = _render_prompt(request, project, effects.scratch(lane.slot))
    texts = [*request.spec.documents.values(), *(ticket.text for ticket in request.target.tickets)]
    key = f"draft:{digest(request.commit, prompt, *texts)}"
    query = AgentQuery(Role.PLANNER, key, prompt)
    for attempt in range(1, project.config.follow_ups + 2):
        report = await ask_for_report(project, effects, context, query)
        try:
            render_ticket_files(report, request.target)
        except InvalidProposal as invalid:
            faults = invalid.faults[:MAX_FAULTS]
        else:
            return report
        follow_up = project.prompts.render("planner_faults", faults=faults, proposal="")
        with_proposal = project.prompts.render("planner_faults", faults=faults, proposal=_proposal_json(report))
        query = AgentQuery(Role.PLANNER, f"{key}:{attempt}", f"{prompt}\n{with_proposal}", follow_up)
    raise Rejection(Cause.FATAL, "The planner's proposal has faults that it did not mend.", "\n".join(faults))


def _render_prompt(request: ProposeRequest, project: Project, scratch: Path) -> str:
    relative = project.files.relative
    tickets = request.target.tickets
    documents = {relative(path): text for path, text in request.spec.documents.items() if text}
    parts = {part.file: part.text for ticket in tickets for part in (ticket, *ticket.tasks)}
    return project.prompts.render(
        Role.PLANNER,
        documents=documents,
        documents_file=_write_if_long(documents, scratch / "spec.md"),
        tickets=tickets,
        parts=parts,
        parts_file=_write_if_long(parts, scratch / "tickets.md"),
        check=project.secrets.hide("\n".join(project.config.check)),
        most=MAX_PROPOSED_TICKETS,
    )


def _write_if_long(texts: dict[str, str], file: Path) -> Path | None:
    """Write the texts to `file` and return it, if they are too long to quote.

    The lane may lack the originals, since those need not be committed.
    """
    if sum(map(len, texts.values())) <= MAX_QUOTE_LENGTH:
        return None
    joined = "\n\n".join(f"===== {name} =====\n\n{text}" for name, text in texts.items())
    file.write_text(joined, encoding="utf-8", errors="replace")
    return file


def _proposal_json(report: Report) -> str:
    proposal = {"tickets": [asdict(ticket) for ticket in report.tickets], "questions": report.questions}
    return json.dumps(proposal, ensure_ascii=False)
