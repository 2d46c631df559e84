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
from frontier.steps.effects import Effects, JobContext, Question, ask_for_report
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane

LONGEST_QUOTE = 60_000  # characters; a longer spec, or longer tickets, come as files
MOST_FAULTS = 30


@dataclass(frozen=True)
class ProposeRequest:
    commit: str
    spec: Spec
    target: DraftTarget


async def propose(request: ProposeRequest, project: Project, lane: Lane, effects: Effects) -> Report:
    """Faults go back to the planner `follow_ups` times. Raises a Rejection after that."""
    await lane.reset(request.commit)
    site = JobContext(lane.path, lane.slot, lent=lambda: lane.lend_to_agent(request.commit))
    prompt = _prompt(request, project, effects.scratch(lane.slot))
    texts = [*request.spec.documents.values(), *(ticket.text for ticket in request.target.tickets)]
    key = f"draft:{digest(request.commit, prompt, *texts)}"
    question = Question(Role.PLANNER, key, prompt)
    for attempt in range(1, project.config.follow_ups + 2):
        report = await ask_for_report(project, effects, site, question)
        try:
            render_ticket_files(report, request.target)
        except InvalidProposal as faulty:
            faults = faulty.faults[:MOST_FAULTS]
        else:
            return report
        in_session = project.prompts.render("planner_faults", faults=faults, proposal="")
        afresh = project.prompts.render("planner_faults", faults=faults, proposal=_as_json(report))
        question = Question(Role.PLANNER, f"{key}:{attempt}", f"{prompt}\n{afresh}", in_session)
    raise Rejection(Cause.FATAL, "The planner's proposal has faults that it did not mend.", "\n".join(faults))


def _prompt(request: ProposeRequest, project: Project, scratch: Path) -> str:
    relative = project.files.relative
    tickets = request.target.tickets
    documents = {relative(path): text for path, text in request.spec.documents.items() if text}
    parts = {part.file: part.text for ticket in tickets for part in (ticket, *ticket.tasks)}
    return project.prompts.render(
        Role.PLANNER,
        documents=documents,
        documents_file=_as_file(documents, scratch / "spec.md"),
        tickets=tickets,
        parts=parts,
        parts_file=_as_file(parts, scratch / "tickets.md"),
        check=project.secrets.hide("\n".join(project.config.check)),
        most=MAX_PROPOSED_TICKETS,
    )


def _as_file(texts: dict[str, str], file: Path) -> Path | None:
    """Only if they are too long to quote. The lane may lack them, since they need not be committed."""
    if sum(map(len, texts.values())) <= LONGEST_QUOTE:
        return None
    joined = "\n\n".join(f"===== {name} =====\n\n{text}" for name, text in texts.items())
    file.write_text(joined, encoding="utf-8", errors="replace")
    return file


def _as_json(report: Report) -> str:
    proposal = {"tickets": [asdict(ticket) for ticket in report.tickets], "questions": report.questions}
    return json.dumps(proposal, ensure_ascii=False)
