"""Paths that open, and are not spelt as git has them. The disk is a model of a Mac's."""

import sys
import unicodedata
from pathlib import Path

import pytest

from frontier.git.spelling import to_git_spelling
from support import folding_disk
from support import project as projects

FEATURE = "features/caf\u00e9"
TICKET = f"{FEATURE}/01-cr\u00e8me.md"
TEXT = "# 01: Cream\n\n**Status:** ready-for-agent\n\n## Acceptance criteria\n\n- [ ] It works\n"


def nfd(text):
    return unicodedata.normalize("NFD", text)


@pytest.fixture
def mac(project, monkeypatch):
    monkeypatch.setattr(projects, "FRONTIER", [sys.executable, "-P", folding_disk.__file__])
    project.git("config", "core.precomposeUnicode", "true")
    project.write(TICKET, TEXT)
    return project


def assert_closed_by_a_commit(project, result):
    assert (result.code, result.outcomes) == (0, {"01": "accepted"}), result
    assert "**Status:** done" in project.git("show", f"main:{TICKET}")
    project.assert_tidy()


@pytest.mark.parametrize(
    ("typed", "listed_as"),
    [(FEATURE.upper(), "NFC"), (nfd(TICKET), "NFC"), (FEATURE, "NFD"), (nfd(TICKET).title(), "NFD")],
)
def test_a_tracked_ticket_is_closed_by_a_commit_however_it_is_spelt(mac, monkeypatch, typed, listed_as):
    monkeypatch.setenv("LISTED_AS", listed_as)
    mac.commit()

    assert_closed_by_a_commit(mac, mac.run(path=typed))


def test_a_path_through_a_link_may_be_spelt_in_another_way(mac, tmp_path):
    mac.commit()
    (tmp_path / "short").symlink_to(mac.root)

    assert_closed_by_a_commit(mac, mac.run(path=f"{tmp_path}/SHORT/{FEATURE.upper()}"))


def test_an_ignored_feature_with_decomposed_names_is_closed_in_place(mac, monkeypatch):
    monkeypatch.setenv("LISTED_AS", "NFD")
    mac.write(".gitignore", "features/\n")
    mac.commit()

    result = mac.run(path=FEATURE.upper())

    assert (result.code, [call["role"] for call in mac.calls()]) == (0, ["worker", "judge"]), result
    assert "**Status:** done" in mac.read(TICKET)


def test_undo_takes_a_tickets_file_in_another_spelling(mac):
    mac.commit()
    assert mac.run(path=FEATURE).code == 0
    assert "t01.txt" in mac.files()

    result = mac.frontier("undo", nfd(TICKET).upper())

    assert (result.code, "t01.txt" in mac.files()) == (0, False), result
    mac.assert_tidy()


def test_a_plan_is_the_same_in_any_spelling(mac):
    exact, other = (mac.frontier("plan", path, "--json") for path in (TICKET, nfd(TICKET).upper()))

    assert (other.code, other.json) == (0, exact.json), other


def test_a_review_finds_its_ticket_in_another_spelling(mac):
    mac.commit()
    mac.git("switch", "-qc", "cream")
    mac.write("cream.txt", "cream")
    mac.commit()

    result = mac.frontier("review", "--ticket", str(mac.root / TICKET).upper())

    assert (result.code, "SHIP" in mac.read(TICKET)) == (0, True), result


def test_a_draft_adds_to_the_feature_in_another_spelling(mac, monkeypatch):
    monkeypatch.setenv("LISTED_AS", "NFD")
    mac.write(f"{FEATURE}/spec.md", "# Coffee\n\nIt has cream and sugar.\n")
    mac.commit()
    sugar = {"n": 2, "title": "Sugar", "description": "Add it.", "criteria": ["Sweet"], "blocked_by": [], "files": []}
    mac.script(planner=projects.say(tickets=[sugar], questions=[]))

    result = mac.frontier("draft", FEATURE.upper())

    assert (result.code, f"frontier run '{FEATURE}'" in result.out) == (0, True), result
    assert (mac.root / FEATURE / "02-sugar.md").exists()


def test_a_relay_goes_by_the_name_that_it_was_made_with(mac):
    mac.commit()
    assert mac.frontier("relay", "new", "tidy", "--goal", "Tidy the shed.").code == 0

    result = mac.frontier("relay", "run", "Tidy", "--yes")

    assert (result.code, mac.ledger()[0]["subject"]) == (0, "tidy"), result


def test_a_file_that_git_has_under_another_name_is_refused(mac, monkeypatch):
    monkeypatch.setenv("LISTED_AS", "NFD")
    mac.git("config", "core.precomposeUnicode", "false")
    mac.commit()

    result = mac.run(path=FEATURE)

    assert (result.code, "Neither in the last commit nor ignored" in result.err, mac.calls()) == (2, True, []), result


def test_a_task_in_a_repository_of_its_own_is_refused_until_it_is_ignored(project):
    project.commit()
    project.write("plans/cart/01-cream.md", TEXT)
    project.git("init", "-q", "plans/cart/01-cream")
    project.write("plans/cart/01-cream/01-whip.md", TEXT)
    project.git("add", "plans/cart/01-cream.md")
    project.git("commit", "-qm", "Add the ticket")

    refused = project.run(path="plans/cart")

    assert (refused.code, "nor ignored by git: plans/cart/01-cream/01-whip.md" in refused.err) == (2, True), refused
    project.write(".git/info/exclude", "/plans/cart/01-cream/\n")
    assert project.run(path="plans/cart").code == 0


def test_names_that_the_disk_tells_apart_stay_apart(project, monkeypatch):
    project.git("config", "core.precomposeUnicode", "true")
    names = ["cart", "Cart", "caf\u00e9", nfd("caf\u00e9")]
    for name in names:
        project.write(f"{name}/01.md", TEXT)
    if len({(project.root / name).stat().st_ino for name in names}) < len(names):
        pytest.skip("this disk folds names")
    monkeypatch.chdir(project.root)
    paths = [Path(name, "01.md") for name in (*names, "CART", "../repo/cart")]

    assert [to_git_spelling(path) for path in paths] == paths
