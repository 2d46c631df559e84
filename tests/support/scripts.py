"""Snippets for the scripted agent, and ways to drive a run, that many end-to-end tests share."""

from support.project import finding, say, wait_until

BUILDS = "put t$FRONTIER_TICKET.txt; commit"
ASKS = say(status="question", summary="Is a KB 1000 or 1024 bytes?")
OBJECTS_TO_01 = say(verdict="NEEDS_WORK", findings=[finding("t01.txt")])
ONCE = 'mkdir "$STAGE/once" 2>/dev/null'  # a command that succeeds only the first time


def together(ids):
    """Return the start of a worker's script by which all these tickets' workers begin on the same commit."""
    return "signal $FRONTIER_TICKET; " + "".join(f"await {id}; " for id in ids)


def independent_tickets(project, count, **settings):
    """Write tickets that all have a slot at once and no follow-up, and return their ids."""
    ids = [f"{n:02}" for n in range(1, count + 1)]
    for id in ids:
        project.ticket(id)
    project.configure(follow_ups=0, jobs=count, **settings)
    return ids


def start_run(project, *flags):
    """Start `frontier run feature --json`, and return its process."""
    return project.start("run", "feature", "--json", *flags)


def kill(process):
    process.kill()
    process.communicate()


def steer(project, *args):
    """Run `tell`, `stop` or `retry`, assert that the request was taken, and return what it printed."""
    result = project.frontier(*args)
    assert result.code == 0, result
    return result.out


def records_so_far(project, kind):
    """Return the latest run's records of one type, or [] if a run that is starting has no ledger yet."""
    return project.ledger(kind) if any(project.root.glob(".git/frontier/runs/*/ledger.jsonl")) else []


def text_files(project):
    """Return the .txt files on main, which are what the scripted workers build."""
    return {file for file in project.files() if file.endswith(".txt")}


def history_has(project, text):
    """Return whether any commit of main has this text in its message or its change."""
    return text in project.git("log", "--patch", "-m", "main")


def wait_until_finished(project, id, why):
    """Wait until a live run has finished with a ticket for this reason."""
    wait_until(
        lambda: any((r["ticket"], r["why"]) == (id, why) for r in project.ledger("FinishTicket")), f"{id}: {why}"
    )


def count_time_outs(project):
    return len([exited for exited in project.ledger("CommandExited") if exited["timed_out"]])
