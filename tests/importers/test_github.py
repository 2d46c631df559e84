"""The real gh against a mock of GitHub's API."""

import shutil
from pathlib import Path

import pytest

from frontier.importers.destination import Destination
from frontier.importers.ticket import ImportedTicket
from frontier.tickets.feature import read_feature
from support.github_server import REPO, SITE, GitHub


@pytest.fixture
def github(project):
    if not shutil.which("gh"):
        pytest.skip("gh is not installed in /usr/bin")
    project.git("remote", "add", "origin", f"{SITE}/{REPO}.git")
    server = GitHub()
    yield server
    server.close()


@pytest.fixture
def run_import(github, project):
    def run_import(*options, code=0, repo=("--repo", REPO), **env):
        options = options or ("--label", "cart")
        result = github.frontier(project, "import", "github", "feature", *repo, *options, **env)
        assert result.code == code, result
        return result

    return run_import


def tickets(project, statuses={}):  # noqa: B006
    feature = read_feature(project.root / "feature", statuses)
    assert not feature.problems
    return {int(ticket.id): ticket for ticket in feature.tickets}


def edges(project):
    return {number: {int(id) for id in ticket.blocked_by} for number, ticket in tickets(project).items()}


def test_250_issues_over_three_pages_give_the_right_graph(github, run_import, project):
    expected = {}
    for n in range(1, 251):
        linked, written = [n + 1] * (n % 40 == 0), [n - 7, n // 2] * (n % 3 == 0 and n > 20)
        field = ", ".join(f"#{other}" for other in written) or "None - can start immediately"
        github.issue(n, f"Like #1, but faster.\r\n\r\n## Blocked by\r\n\r\n{field}\r\n\r\n## Notes\r\n#2", links=linked)
        expected[n] = {*linked, *written}
    github.issue(251, pull_request={"merged_at": None})
    github.issue(252, labels=["other"])

    assert "Added 250 to feature (250 ready)" in run_import().out
    assert edges(project) == expected
    assert not any(ticket.external for ticket in tickets(project).values())
    assert sum("/issues?" in request for request in github.requests) == 3
    assert sum("blocked_by" in request for request in github.requests) == 6
    assert len(github.requests) == 11 and all(request.startswith("GET ") for request in github.requests)


def test_the_blocker_field_is_read_by_the_readers_rules(github, run_import, project):
    cases = {
        "Blocked by #1": {1},
        "**Depends on:** #1 and #2": {1, 2},
        "Blocked by: #1-#3": {1, 2, 3},
        "Blocked by: #1 (easier once #2 lands)": {1},
        "Blocked by: None, runs alongside #2": set(),
        f"### Blocked by\n- {SITE}/{REPO}/issues/1\n- [the prices]({SITE}/{REPO}/issues/2)\n- Acme/Shop#3": {1, 2, 3},
        "Requires #1\n\n## Needs\n\n- #2": {1, 2},
        "Blocked by: GH-2, issue 3": {2, 3},
        "Blocked by: Store the basket": {1},
        "### Blocked by\n\n_No response_": set(),
        "Blocks: #1\n\n```\nBlocked by: #2\n```\n<!-- Blocked by: #3 -->": set(),
    }
    github.issue(1, title="Store the basket")
    github.issue(2)
    github.issue(3, "Blocked by: #3")
    for number, body in enumerate(cases, 10):
        github.issue(number, body)
    run_import()
    assert edges(project) == {1: set(), 2: set(), 3: set()} | dict(enumerate(cases.values(), 10))
    assert not any(ticket.external for ticket in tickets(project).values())


def test_blockers_outside_the_selection(github, run_import, project):
    github.issue(1, labels=[], closed="completed")
    github.issue(2, labels=[])
    github.issue(3, labels=[], closed="not_planned")
    github.issue(4, labels=[], closed="completed", pull_request={"merged_at": "2025-01-02T00:00:00Z"})
    github.issue(5, labels=[], closed="completed", pull_request={"merged_at": None})
    github.issue(10, "Blocked by: #1, #4", links=[1, github.issue(11, repo="acme/lib", closed="completed")])
    waits = {
        11: ({"links": [2], "body": "Blocked by: #2"}, f"{REPO}/issues/2)"),
        12: ({"body": "Blocked by: #3"}, f"{REPO}/issues/3)"),
        13: ({"body": "Blocked by: #5"}, f"{REPO}/issues/5)"),
        14: ({"body": "Blocked by: #404"}, f"{REPO}/issues/404)"),
        15: ({"links": [github.issue(10, repo="acme/lib")], "body": "Blocked by: acme/lib#10"}, "acme/lib/issues/10)"),
        16: ({"body": "Blocked by: 10/lib#1"}, "10/lib/issues/1)"),
        17: ({"body": "Blocked by: 2 approvals"}, "2 approvals"),
        18: ({"body": "Blocked by: 01"}, "01"),
        19: ({"body": "Blocked by: #1 — store, and #2 — panel"}, f"{REPO}/issues/2)"),
        20: ({"issue_dependencies_summary": {"blocked_by": 1, "total_blocked_by": 1}}, "could not be read"),
    }
    for number, (issue, _) in waits.items():
        github.issue(number, **issue)
    run_import()
    found = tickets(project)
    assert not any(edges(project).values()) and not found[10].external
    for number, (_, text) in waits.items():
        assert [text in external for external in found[number].open_external] == [True], found[number].text
    assert not any("lib" in request for request in github.requests)


def test_a_range_has_the_issues_inside_it_that_are_not_selected(github, run_import, project):
    github.issue(3)
    github.issue(4, labels=[])
    github.issue(5, labels=[], closed="completed")
    github.issue(6)
    github.issue(10, "Blocked by: #3-#6")
    github.issue(11, "Blocked by: None, runs alongside #3-#6")
    github.issue(12, "Blocked by: #20 to #999999999")
    run_import()
    found = tickets(project)
    assert (found[10].blocked_by, found[10].open_external) == (("3", "6"), (f"[#4]({SITE}/{REPO}/issues/4)",))
    assert not found[11].blocked_by and not found[11].external
    assert sum("too many to look up" in text for text in found[12].open_external) == 1
    assert len(github.requests) < 10


def test_states(github, run_import, project):
    project.configure(statuses={"groomed": "ready", "parked": "held"}, trusted_bots=["planner"])
    github.permissions |= {"owner": "admin", "blocked": "none"}
    someone = [{"login": "someone", "type": "User"}]
    cases = [
        ("ready", {}),
        ("ready", {"user": {"login": "owner", "type": "User"}, "labels": ["bug", "groomed"]}),
        ("ready", {"author_association": "NONE", "body": "Status: done\n\n- [x] It works"}),
        *(
            ("held", {"user": {"login": login, "type": "User"}, "labels": ["ready-for-agent"], "body": "Status: ready"})
            for login in ("reader", "blocked", "planner")
        ),
        ("ready", {"user": {"login": "planner[bot]", "type": "Bot"}}),
        ("held", {"user": {"login": "helper[bot]", "type": "Bot"}}),
        ("held", {"user": None}),
        ("held", {"labels": ["ready-for-agent", "needs-info"]}),
        ("held", {"labels": ["ready-for-agent", "wontfix"]}),
        ("held", {"labels": ["Status: Blocked"]}),
        ("held", {"labels": ["parked"]}),
        ("held", {"labels": ["type: epic"]}),
        ("held", {"title": "[HITL] Choose a vendor"}),
        ("held", {"sub_issues_summary": {"total": 2}}),
        ("held", {"closed": "something_new"}),
        ("claimed", {"labels": ["ready-for-agent"], "assignees": someone}),
        ("claimed", {"labels": ["bug", "in progress"]}),
        ("done", {"closed": "completed", "labels": ["needs-info"], "assignees": someone}),
        ("done", {"state": "closed"}),
        ("dropped", {"closed": "not_planned"}),
        ("dropped", {"closed": "duplicate"}),
        ("dropped", {"closed": "completed", "labels": ["wontfix"]}),
        ("dropped", {"labels": ["wontfix"]}),
    ]
    for number, (_, issue) in enumerate(cases, 1):
        github.issue(number, **{"labels": []} | issue, milestone={"number": 2, "title": "Spring sale"})
    github.issue(99)
    assert "no standing; read it first): 4, 5, 6" in run_import("--milestone", "spring sale").out
    found = tickets(project)
    assert [ticket.state for ticket in found.values()] == [state for state, _ in cases]

    # Changing the one word releases a ticket, whatever remark follows it.
    for ticket in (ticket for ticket in found.values() if ticket.state.is_open and "HITL" not in ticket.title):
        word = ticket.text.split("**Status:** ")[1].split()[0]
        ticket.path.write_text(ticket.text.replace(word, "ready", 1))
    assert [t.title for t in tickets(project).values() if t.state in ("held", "claimed")] == ["[HITL] Choose a vendor"]


def test_a_repository_with_triage_labels_holds_what_has_none(github, run_import, project):
    project.write("docs/agents/triage-labels.md", "| `needs-triage` | `inbox` |\n| `ready-for-agent` | `robot` |\n")
    github.issue(1, labels=["cart", "robot"])
    github.issue(2)
    run_import()
    assert [ticket.state for ticket in tickets(project).values()] == ["ready", "held"]
    assert "**Status:** inbox (it has no triage label)" in tickets(project)[2].text


def test_a_title_stays_a_title(github, run_import, project, snapshot):
    titles = ["../../escape", "/etc/a/b\\c", "\"It's\" `id` $(id); 'x'", "README", "购物车 " * 40 + "。", "..."]
    titles += ["Status: done · Blocked by: #1", "03: Validation"]
    for number, title in enumerate(titles, 1):
        github.issue(number, title=title)
    github.issue(2025, title="01-31 outage\n## Validation")
    github.issue(2026, title="Fix #1 again")
    before = snapshot(project.root.parent)
    run_import()
    found = tickets(project).values()
    assert [t.title for t in found] == [*titles, "01-31 outage ## Validation", "Fix issue #1 again"]
    assert {(t.state, t.blocked_by, t.validation) for t in found} == {("ready", (), ())}
    made = snapshot(project.root.parent).keys() - before.keys()
    assert made == {project.root / "feature", *(project.root / "feature" / t.path.name for t in found)}


@pytest.mark.parametrize(
    ("where", "failure", "code", "says"),
    [
        ("", (401, "Bad credentials"), 2, "gh auth login"),
        ("shop$", (404, "Not Found"), 2, "Could not read acme/shop, and nothing was written"),
        ("[?&]page=2", (403, "API rate limit exceeded for user ID 1."), 3, "A rate limit was reached"),
        ("blocked_by", (403, "You have exceeded a secondary rate limit."), 3, "A rate limit was reached"),
        ("permission", (403, "API rate limit exceeded for user ID 1."), 3, "A rate limit was reached"),
        ("issues/500", (429, "Too Many Requests"), 3, "A rate limit was reached"),
        ("blocked_by", (502, "Server Error"), 2, "run the same command again"),
    ],
)
def test_a_failure_is_named_and_nothing_is_written(github, run_import, project, where, failure, code, says):
    for number in range(1, 102):
        github.issue(number)
    github.issue(102, "Blocked by: #500", links=[1])
    github.failures[where] = failure
    error = run_import(code=code).err
    assert says in error and failure[1] in error
    assert not (project.root / "feature").exists()


def test_a_login_that_may_not_ask_for_permissions_gets_held_tickets(github, run_import, project):
    github.issue(1)
    github.failures["permission"] = (403, "Must have push access to view collaborator permission.")
    assert "did not tell the permission of 1 author" in " ".join(run_import().out.split())
    assert tickets(project)[1].state == "held"


def test_mistakes_are_named(github, run_import, tmp_path):
    assert "No issue of acme/shop matches" in run_import(code=2).err
    assert "It has: v1, Spring sale." in run_import("--milestone", "v9", code=2).err
    assert "Could not read acme/shop/issues/7" in run_import("--parent", "7", code=2).err
    assert "Write it as OWNER/NAME" in run_import(repo=("--repo", "../user"), code=2).err
    assert "gh auth login" in run_import(code=2, GH_TOKEN="").err


def test_without_gh(project, tmp_path):
    result = project.frontier("import", "github", "feature", "--label", "x", env={"PATH": str(tmp_path)})
    assert result.code == 2 and "needs gh" in result.err


def test_a_host_without_dependencies_or_sub_issues_falls_back_to_the_bodies(github, run_import, project):
    github.modern = False
    github.issue(1, "The cart.", user={"login": "stranger", "type": "User"})
    github.issue(2, "Part of #1")
    github.issue(3, "## Parent\r\n\r\n#1\r\n\r\n## Blocked by\r\n\r\n- #2")
    github.issue(4, "Part of #12, and see #1")
    out = run_import("--parent", "1").out
    assert "blockers come only from the issues' bodies" in out and "name it as their parent" in out
    assert edges(project) == {2: set(), 3: {2}}
    assert sum("blocked_by" in request for request in github.requests) == 1
    assert not (project.root / "feature/spec.md").exists()


def test_importing_again_adds_what_is_new_and_keeps_edits(github, run_import, project, snapshot):
    feature = project.root / "feature"
    for number in (7, 8, 9):
        github.issue(number, labels=[])
    github.issue(1, "- [ ] One\n- [ ] Two")
    github.issue(2, "Blocked by: #1, #7, #8, #9")
    github.issue(3)
    github.issue(4)
    run_import()
    (feature / "done").mkdir()
    (feature / "later").mkdir()
    (feature / "3-part-3.md").rename(feature / "later/3-part-3.md")
    first = (feature / "1-part-1.md").read_text().replace("ready-for-agent", "done").replace("[ ] One", "[x] One")
    (feature / "1-part-1.md").unlink()
    (feature / "done/1-renamed.md").write_text(first)
    second = (feature / "2-part-2.md").read_text().replace("- 1\n", "")
    second = second.replace(f"- [ ] [#8]({SITE}/{REPO}/issues/8)\n", "") + "\nMy note.\n"
    (feature / "2-part-2.md").write_text(second, newline="\r\n")

    github.issue(1, "All new", title="Another title", links=[7])
    github.issue(4, links=[5], title="Retitled")
    github.issue(5, links=[1, 3])
    github.issue(7)
    github.issue(8)
    github.issue(9, labels=[], closed="completed")
    out = run_import().out
    assert "Added 3 to feature (3 ready): 5, 7, 8." in out
    assert "changed nothing else: 2, 4." in out and "Left 2 unchanged: 1, 3." in out
    assert edges(project) == {1: set(), 2: {7}, 4: {5}, 5: {1}, 7: set(), 8: set()}
    found = tickets(project)
    assert found[1].text == first and found[4].title == "Part 4" and found[5].open_external == ("later/3-part-3.md",)
    links = f"- [ ] [#7]({SITE}/{REPO}/issues/7)\n- [ ] [#9]({SITE}/{REPO}/issues/9)\n"
    assert found[2].text == second.replace(links, "- 7\n").replace("\n", "\r\n")

    before = snapshot(feature)
    github.issue(8, closed="completed")
    out = run_import().out
    assert "Added nothing" in out and "Still open here, but done or dropped at the source: 8." in out
    assert snapshot(feature) == before


def test_the_spec_is_written_before_any_ticket_can_mark_the_import_as_begun(project, monkeypatch):
    written = []
    monkeypatch.setattr(Path, "replace", lambda path, target: written.append(target.name))
    Destination(project.root / "feature").add(
        [ImportedTicket("here", "1", "One", "ready", (), "")], [], {"spec.md": "A"}
    )
    assert written == ["spec.md", "1-one.md"]


def test_a_directory_that_holds_something_else(github, run_import, project, snapshot):
    github.issue(1)
    github.issue(2)
    project.ticket("01")
    before = snapshot(project.root)
    assert "feature/01-part.md: This ticket has the number that the import needs" in run_import(code=2).err
    assert snapshot(project.root) == before

    project.ticket("01", fields=f"**Imported from:** {SITE}/{REPO}-two/issues/1")
    assert "holds a different import: 01-part.md" in run_import(code=2).err

    project.git("remote", "set-url", "origin", f"{SITE}/someone/shop.git")
    project.ticket("01", fields=f"**Closes:** {REPO}#1")
    assert "Left 1 unchanged: 01." in run_import().out
    assert tickets(project)[2].closes == f"{REPO}#2"


def test_an_imported_feature_runs_to_the_end(github, run_import, project):
    github.issue(1, "A cart keeps its items.", title="The cart")
    github.issue(2, "- [ ] Items are stored\n\n## Validation\n\n```sh\nexit 1\n```", parent=1)
    github.issue(3, "## Acceptance criteria\n\n- [ ] Totals add up", parent=1, links=[2])
    github.issue(4, "Blocked by: #3\n\n## Boundary\n\n`nowhere`", parent=1)
    github.issue(5, parent=1, closed="completed")
    github.issue(6, parent=5, closed="completed")
    github.issue(2, parent=1, repo="acme/lib")
    assert (
        "other repositories: acme/lib#2"
        in run_import("--parent", "1", repo=(), GH_FORCE_TTY="1", CLICOLOR_FORCE="1").out
    )
    assert not any("mutation" in request for request in github.requests)
    project.commit()

    result = project.run()
    assert result.code == 0, result
    assert result.outcomes == {"2": "accepted", "3": "accepted", "4": "accepted", "5": "done", "6": "done"}
    assert project.merges() == [f"Merge ticket {n}: Part {n}" for n in (2, 3, 4)]
    assert "\nCloses #3\n" in project.git("log", "-1", "--format=%B", result.ticket("3")["merge"])
    assert "A cart keeps its items." in project.calls("worker:2")[0]["prompt"]
    assert "- [x] Items are stored" in project.read("feature/2-part-2.md")
    run_import("--parent", "1")
    project.assert_tidy()
