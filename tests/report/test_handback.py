"""The hand-back and the JSON result."""

import pytest

from frontier.model import facts
from frontier.model.events import Cause, Diff
from frontier.model.instructions import Notice, RunReview
from frontier.model.reports import Role
from frontier.report.export.result import result_json
from frontier.report.run.builder import build_run_view
from frontier.report.terminal.handback import render_handback
from support.wording import in_order


def test_a_failure_leads_with_its_evidence_its_place_and_what_to_type(failed):
    text, history = render_handback(build_run_view(failed.history)), failed.history
    in_order(
        text,
        "cart on main: failed",
        "Failed: 02 Part 02 `make test` exited 2.",
        "| expected 12, got 13",
        "Branch frontier/cart/02-part Worktree /repo.worktrees/02-part",
        f"Log {history.log_path(history.tickets['02'].finished.setback.job)}",
        "frontier logs --run 1 02",
        "Blocked: 03, 04 Each needs 02, which failed.",
        f"01 accepted Part 01 {history.tickets['01'].head[:7]} {history.tickets['01'].landed.merge[:7]}",
        "$0.75 1 checkpoint resumed",
        "worker 205,000 in, 6,000 out 5",
        "frontier run features/cart",
    )


def test_a_good_run_needs_nothing_and_fits_80_columns(fake_run):
    fake = fake_run().play({"01": "", "02": "01"}, titles={"01": "A very long title " * 20, "02": "幅の広い題" * 30})
    text = render_handback(build_run_view(fake.review("SHIP").end("done").history))
    assert "Needs you" not in text and "frontier run" not in text and "\x1b" not in text
    in_order(text, "done", "2 tickets: 2 accepted.", "Review: SHIP")
    assert max(len(line) + sum(c > "\u3000" for c in line) for line in text.split("\n")) == 80


def test_all_that_needs_a_person_comes_before_the_tickets(fake_run):
    fake = fake_run(judge=False).play({"01": "", "02": ""}, human=["01"], dissent=["02"])
    fake.add(facts.WorktreeKept("01", "it has untracked files"))
    fake.add(Notice("Using one lane.")).review(
        "NEEDS_WORK",
        ("far.py", 1, "minor", "Untidy.", None, False, "It belongs to ticket 09."),
        ("a.py", 2, "blocker", "It crashes."),
        ("b.py", 3, "blocker", "It leaked.", None, True),
        void=("The reviewer (spec) gave no usable report.",),
    )
    fake.play({"review-fixes-1": ""}, setbacks={"review-fixes-1": [Cause.FATAL]}, role=Role.FIXER).end("failed")
    in_order(
        render_handback(build_run_view(fake.history)),
        "Failed: review-fixes-1",
        "Worktree /repo.worktrees/review-fixes-1-part",
        "1. [blocker] a.py:2: It crashes. 2. [minor] far.py:1: Untidy. It belongs to ticket 09.",
        "The reviewer (spec) gave no usable report.",
        "To check: 01 Part 01",
        "Totals include tax",
        "Dissent: 02 Part 02",
        "It rounds twice.",
        "Kept: 01 Part 01 It landed, but it has untracked files.",
        "Using one lane.",
        "No judge ran",
        "Tickets",
        "Fixed ✓ b.py:3: It leaked.",
    )


def test_many_tickets_with_one_reason_are_grouped(fake_run):
    tickets = {f"{n:02}": f"{n - 1:02}" * (n > 40) for n in range(1, 81)}
    fake = fake_run(jobs=1).play(tickets, setbacks={"01": [Cause.FATAL]}, keep_going=False).end("failed")
    needs = render_handback(build_run_view(fake.history)).partition("\nTickets\n")[0]
    in_order(needs, "Waiting: 02, 03", "and 27 more Each was not started, because 01 failed", "Waiting: 41, 42")
    assert needs.count("Waiting:") == 2


@pytest.mark.parametrize(
    ("first", "second", "shown", "number"),
    [
        (None, None, "cost unknown", None),
        (0.5, None, "at least $1.00", None),
        (0.5, 0, "$1.00", 1.0),
        (0, 0, "$0.00", 0),
    ],
)
def test_an_unknown_cost_is_never_shown_as_a_known_one(fake_run, first, second, shown, number):
    fake = fake_run()
    for id, fake.cost in (("01", first), ("02", second)):
        fake.play({id: ""})
    history = fake.end("done").history
    assert render_handback(build_run_view(history)).split("\n")[0].endswith(f", {shown})")
    assert result_json(build_run_view(history))["cost_usd"] == number


def test_an_interrupted_run_says_what_it_kept_and_how_to_carry_on(fake_run):
    history = fake_run().play({"01": "", "02": "01"}, events=0).end("interrupted", "Stopped by SIGINT.").history
    in_order(
        render_handback(build_run_view(history)),
        "Stopped by SIGINT.",
        "Stopped: 01",
        "/repo.worktrees/01-part",
        "To carry on",
        "frontier run",
    )
    assert [(t["outcome"], t["reason"]) for t in result_json(build_run_view(history))["tickets"]] == [
        ("waiting", "The run was interrupted.")
    ] * 2


def test_a_review_leads_with_its_verdict_and_its_fix_list(fake_run):
    fake = fake_run(kind="review").review(
        "NEEDS_WORK", ("a.py", 1, "minor", "Later."), ("b.py", None, "blocker", "First.")
    )
    text = render_handback(build_run_view(fake.end("failed").history))
    assert text.startswith("Review: NEEDS_WORK\n") and "Once the findings are fixed and committed" in text
    in_order(
        text, "Round 1", "Hash c0ffee", f"Base {'b' * 40} (main)", f"Head {'e' * 40}", "1. [blocker] b.py: First. 2."
    )


@pytest.mark.parametrize(
    "since", [lambda s: s.add(RunReview(99, Diff("b", "e", "other"))), lambda s: s.play({"02": ""})]
)
def test_a_ship_for_an_earlier_change_is_not_shown_as_the_verdict(fake_run, since):
    history = since(fake_run().review("SHIP")).end("interrupted").history
    assert "Review: none yet (an earlier change was SHIP)" in render_handback(build_run_view(history))
    assert result_json(build_run_view(history))["review"]["current"] is False


def test_a_relay_counts_its_legs(fake_run):
    fake = fake_run(kind="relay", name="port").play(
        {"port": ""}, setbacks={"port": [Cause.CHECKPOINT] * 2}, role=Role.RELAY
    )
    in_order(render_handback(build_run_view(fake.end("done").history)), "relay port on main: done", "3 legs")
