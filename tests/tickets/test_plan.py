import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from rich.cells import cell_len

from frontier.cli import main
from frontier.config import Config
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.report.export.mermaid import render_mermaid
from frontier.report.plan.builder import build_plan_view
from frontier.report.terminal.plan import render_plan
from frontier.schedule.graph import measure_graph, reasons_to_wait
from frontier.tickets.feature import read_feature

DIAMOND = {
    "frontier.toml": 'check = "make test"\n',
    "01-store.md": "# Store\n\n## Validation\n\n```sh\ncd store\nmake\n```\n",
    "02-prices.md": "# Prices\n\nStatus: ready\n",
    "03-cart.md": "# Cart\n\nBlocked by: 01\n",
    "04-tax.md": "# Tax\n\nBlocked by: 02\n",
    "05-checkout.md": "# Checkout\n\nBlocked by: 03, 04\n",
    "06-launch.md": "# Launch\n\nBlocked by: 05, and a domain\n",
}


def plan(*arguments):
    return CliRunner().invoke(main, ["plan", *map(str, arguments)], catch_exceptions=False)


def graph(blockers, title="T"):
    tickets = [
        Ticket(str(n), Path(), "", title, "", TicketStatus.READY, blocked_by=tuple(map(str, b)))
        for n, b in enumerate(blockers)
    ]
    return Feature("f", Path(), tuple(tickets), tuple(ticket.id for ticket in tickets))


def test_the_plan_as_text(write):
    assert (
        plan(write(DIAMOND)).stdout
        == """\
cart: 6 tickets (6 ready)

●    01  ready    Store
│ ●  02  ready    Prices
○ │  03  ready    Cart                                                  after 01
│ ○  04  ready    Tax                                                   after 02
○─╯  05  ready    Checkout                                          after 03, 04
│
!    06  ready    Launch                                                after 05

● starts now   ○ follows   ! waits

Waiting
  06  It waits for "a domain", outside this feature. Once that is done, remove
      it from the blockers.

Tickets in this run
  01  Store
      $ cd store
      > make

Check, on the starting commit and on every merge
  $ make test

Warnings
  01, 02, 03, 04 and 1 more  No criteria, so the judge has little to check. List
      some under "## Acceptance criteria".

Starts first:   01, 02
Longest chain:  01 → 03 → 05 (3 of 5 to run)
Useful jobs:    2 (jobs is 4)
Agent calls:    at least 14 (5 workers, 5 judges, 4 reviewers)
Time and cost:  unknown until this agent has landed a ticket here
"""
    )


def test_the_plan_as_json(write):
    found = json.loads(plan(write(DIAMOND), "--json").stdout)
    assert (found["format"], found["frontier"], found["problems"]) == (1, ["01", "02"], [])
    expected = {"id": "06", "file": "06-launch.md", "title": "Launch", "state": "ready", "blocked_by": ["05"]}
    assert found["tickets"][5].items() >= (expected | {"external": ["a domain"]}).items()


@pytest.mark.parametrize(
    ("files", "cause", "tickets"),
    [
        ({"01-store.md": "Deps: 05"}, "01 -> 05 -> 03 -> 01", 6),
        ({"frontier.toml": "job = 1"}, "jobs", 0),
        ({"7.md": b"\xff"}, "UTF-8", 0),
    ],
)
def test_a_refused_plan_still_prints(write, files, cause, tickets):
    result = plan(write(DIAMOND | files), "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, len(found["tickets"])) == (2, tickets)
    assert cause in found["problems"][0] and cause in result.stderr
    assert plan(write({})).exit_code == 2


def test_hidden_characters_in_a_command_are_shown(write):
    assert "$ true \\x1b[8m; false" in plan(write({"01.md": "## Validation\n\n`true \x1b[8m; false`"})).stdout


def test_mermaid(write):
    assert "    t2 --> t4\n    t3 --> t4\n" in plan(write(DIAMOND), "--mermaid").stdout
    assert '["end b<br>(failed)"]' in render_mermaid({"end": '"]<b>`'}, [], {"end": "failed"})


def test_why_tickets_wait(write):
    files = {
        "1.md": "Status: wontfix",
        "2.md": "Deps: 1",
        "3.md": "Deps: 2",
        "4.md": "Deps: 3",
        "5.md": "Status: claimed",
    }
    root = write(files | {"6.md": "Status: done\nDeps: 5", "7.md": "Deps: 6", "8.md": "Deps: 7"})
    reasons = reasons_to_wait(read_feature(root))
    assert list(reasons) == ["2", "3", "4", "5"]
    assert "1 was dropped" in reasons["2"] and "through 3 by 2" in reasons["4"] and "claimed" in reasons["5"]
    assert "not in this run" in reasons_to_wait(read_feature(root / "8.md"))["8"]


def test_why_a_task_waits(write):
    root = write({"1-a.md": "# A", "1-a/1.md": "Deps: none", "1-a/2.md": "Deps: 1", "1-a/3.md": "Deps: a domain"})
    assert reasons_to_wait(read_feature(root / "1-a/1.md")) == {}
    assert "blocked by task 1" in reasons_to_wait(read_feature(root / "1-a/2.md"))["1"]
    assert "a domain" in reasons_to_wait(read_feature(root))["1"]


def test_useful_jobs_counts_tickets_of_different_waves():
    assert measure_graph(graph([[], [], [1], [1]])).useful_jobs == 3


def test_a_chain_of_ten_thousand():
    feature = graph([[n + 1] for n in range(9_999)] + [[]])
    assert len(measure_graph(feature).longest_chain) == 10_000
    assert "Starts first:   9999" in render_plan(build_plan_view(feature, Config()))


@pytest.mark.parametrize("fan", [3, 11, 78])
def test_the_graph_fits_eighty_columns(fan):
    text = render_plan(build_plan_view(graph([[], *[[0]] * fan, range(1, fan + 1)], "购物车 " * 30), Config()))
    assert max(map(cell_len, text.split("\n"))) <= 80
    assert text.count("购物车 购") >= fan + 2


def warnings(root):
    return [(w["kind"], *w["tickets"]) for w in json.loads(plan(root, "--json").stdout)["warnings"]]


BOX = "\n\n## Acceptance criteria\n\n- [ ] It works\n"


def test_a_ticket_that_will_run_with_no_criteria(write):
    files = {"1.md": "# A\n\nStatus: ready", "2.md": "# B" + BOX, "3.md": "Status: done", "4.md": "Status: claimed"}
    assert warnings(write(files | {"5.md": "Status: ready", "5/1.md": "# C" + BOX})) == [("no_criteria", "1")]


@pytest.mark.parametrize(
    ("section", "warns"),
    [
        ("## Verification\n\n```bash\nmake\n```", True),
        ("## Validation Commands\n\n### Lint\n\n- Run `make lint`", True),
        ("## Verification\n\nLook at `Cart`.", False),
        ("## Validation results\n\n`make test` passed", False),
        ("## Validation\n\n### Tests\n\n`make test`", False),
    ],
)
def test_commands_that_are_not_run(write, section, warns):
    root = write({"01.md": f"# A\n\n{section}{BOX}"})
    assert warnings(root) == [("not_run", "01")] * warns
    assert ("(line 3) are not run" in " ".join(plan(root).stdout.split())) == warns


@pytest.mark.parametrize(
    ("words", "warns"),
    [
        ("This is blocked until ticket #01 is resolved.", True),
        ("Start once `01-a.md` has landed.", True),
        ("Ticket 01 must land first.", True),
        ("It does not depend on 01, and is not blocked by 01.", False),
        ("It retries after 1 second.", False),
        ("Blocked by: 02\n\nIt builds on 01.", False),
    ],
)
def test_a_blocker_named_only_in_the_description(write, words, warns):
    root = write({"01-a.md": "# A" + BOX, "02-b.md": "Deps: 01" + BOX, "03-c.md": f"# C\n\n{words}{BOX}"})
    assert warnings(root) == [("unlisted_blocker", "03")] * warns


def test_a_file_that_tickets_side_by_side_name(write):
    text = "{}\n\nEdit `src/cart.py`, as `docs/cart.md` says." + BOX
    files = {"01.md": text.format("# A"), "02.md": "Deps: 01" + BOX, "03.md": text.format("Deps: 02")}
    assert warnings(write(files)) == []
    root = write({"04.md": text.format("Deps: 01")})
    assert warnings(root) == [("shared_file", "04", "03")] and "each names src/cart.py." in plan(root).stdout
    assert warnings(write({id: text.format("Deps: 02\nExclusive: cart") for id in ("03.md", "04.md")})) == []


def test_an_exclusive_name_of_a_task_keeps_its_ticket_apart(write):
    text = "Status: ready\n\nEdit `src/cart.py`." + BOX
    files = {"01.md": text, "01/01-a.md": "Status: ready\nExclusive: cart", "02.md": f"Exclusive: cart\n{text}"}
    assert warnings(write(files)) == []


def test_the_plan_shows_what_it_set_aside(write):
    root = write({"01.md": "---\ndepends_on: []\n---\n## Dependencies\n\n- A clock library" + BOX})
    why = "the ticket has a field for blockers, and this prose does not say that it must wait."
    note = f'"A clock library" (line 6): {why}'
    assert f"Not taken for blockers 01 {note}" in " ".join(plan(root).stdout.split())
    assert json.loads(plan(root, "--json").stdout)["tickets"][0]["set_aside"] == [note]
