"""Relays: a goal with no tickets."""

import pytest

from support.project import finding, say
from support.terminal import Terminal

PACKET = ".frontier/relays/tidy"
OBJECTS = say(verdict="NEEDS_WORK", findings=[finding("relay.txt", "Half is missing.")])


def leg(n, **more):
    return f"put leg{n}.txt; " + say(status="checkpoint", summary=f"Slice {n} is done.", **more)


@pytest.fixture
def relay(project):
    project.commit()
    goal = "Tidy the shed.\n## Validation\n```sh\nexit 1\n```"
    assert project.frontier("relay", "new", "tidy", "--goal", goal).code == 0
    return project


def go(project):
    return project.frontier("relay", "run", "tidy", "--yes", "--json")


def test_a_draft_is_out_of_git_and_calls_nobody_until_approved(relay):
    assert sorted(path.name for path in (relay.root / PACKET).iterdir()) == ["charter.md", "log.md", "status.md"]
    assert relay.git("status", "--porcelain") == ""
    assert (relay.frontier("relay", "run", "tidy").code, relay.calls()) == (3, [])
    assert "State: Draft" in relay.read(f"{PACKET}/status.md")
    assert relay.frontier("relay", "new", "tidy", "--goal", "Other").code == 2
    assert relay.frontier("relay", "new", "../up", "--goal", "Other").code == 2
    assert relay.frontier("relay", "run", "missing", "--yes").code == 2

    terminal = Terminal(relay, "relay", "run", "tidy")
    assert "Tidy the shed." in terminal.expect("Approve this charter")
    terminal.type("y")
    assert terminal.finish() == 0
    assert not (relay.root / PACKET / "decisions.md").exists()


def test_legs_hand_on_and_the_result_is_reviewed_corrected_and_landed(relay):
    second = f"git diff --quiet HEAD; git cat-file -e HEAD:leg1.txt; grep -q 'Slice 1' {relay.root}/{PACKET}/log.md; "
    relay.script(relay=[leg(1, deviations=["Kept the rake."]), second + leg(2), "put relay.txt", "put rest.txt"])
    relay.script(reviewer=[OBJECTS, ":"])

    result = go(relay)

    assert result.code == 0, result
    prompts = [call["prompt"] for call in relay.calls("relay")]
    assert all("Tidy the shed." in prompt for prompt in prompts)
    assert "Slice 2 is done." in prompts[2] and "Kept the rake." in prompts[2] and "Half is missing." in prompts[3]
    assert (
        "Tidy the shed." in relay.calls("reviewer")[0]["prompt"] and "leg1.txt" in relay.calls("reviewer")[0]["prompt"]
    )
    assert len(relay.merges()) == 1 and {"leg1.txt", "rest.txt"} <= relay.files()
    assert not any(path.startswith(".frontier") for path in relay.files())
    assert "State: Complete" in relay.read(f"{PACKET}/status.md")
    log = relay.read(f"{PACKET}/log.md")
    assert log.count("## Leg ") == 4 and log.count("## Approval") == 1
    relay.assert_tidy()
    assert "tidy" in relay.frontier("status").out and "Tidy the shed." in relay.frontier("logs", "tidy").out
    assert relay.frontier("report", "--html", str(relay.stage / "page.html")).code == 0
    assert (go(relay).code, len(relay.calls("relay"))) == (0, 4)


@pytest.mark.parametrize(
    ("script", "legs", "asked"),
    [
        ({"relay": say(status="needs-triage", summary="Which shed?")}, 1, "Which shed?"),
        ({"relay": say(status="checkpoint")}, 2, "changed nothing"),
        ({"relay": [leg(n) for n in range(9)]}, 4, "used up"),
        ({"relay": "echo more >> relay.txt", "reviewer": OBJECTS}, 3, "Three reviews"),
    ],
)
@pytest.mark.slow
def test_it_asks_for_help_and_then_resumes_with_the_answer(relay, script, legs, asked):
    relay.configure(relay={"legs": 4})
    relay.script(script)

    result = go(relay)

    assert (result.code, len(relay.calls("relay")), relay.merges()) == (3, legs, []), result
    status = relay.read(f"{PACKET}/status.md")
    assert "State: Needs help" in status and asked in status and asked in result.json["reason"]
    relay.write(f"{PACKET}/decisions.md", "The red one.\n")
    relay.script(relay="put final.txt", reviewer=":")
    assert relay.frontier("relay", "run", "tidy").code == 0
    assert "The red one." in relay.calls("relay")[-1]["prompt"]


@pytest.mark.parametrize("fence", [True, False])
@pytest.mark.slow
def test_only_the_user_changes_the_charter_and_must_then_approve_it_again(relay, fence):
    relay.configure(fence=fence)
    charter = relay.read(f"{PACKET}/charter.md")
    meddle = f"echo Easier >> {relay.root}/{PACKET}/charter.md || true; put {PACKET}/charter.md Easier; "
    relay.script(relay=[meddle + leg(1), say(status="needs-triage", summary="Stuck."), "put relay.txt"])
    assert go(relay).code == 3
    assert relay.read(f"{PACKET}/charter.md") == charter and "Easier" not in relay.calls("relay")[1]["prompt"]

    relay.write(f"{PACKET}/charter.md", charter + "\nLeave the loft.\n")
    unapproved = relay.frontier("relay", "run", "tidy", "--json")
    assert (unapproved.code, len(relay.calls("relay"))) == (3, 2) and "has changed" in unapproved.json["reason"]
    assert go(relay).code == 0


def test_it_resumes_after_a_kill_without_repeating_a_leg(relay):
    relay.script(relay=[leg(1), "signal second; await never", "test -f leg1.txt; put relay.txt"])
    process = relay.start("relay", "run", "tidy", "--yes")
    relay.wait_for("second")
    process.kill()
    relay.finish(process)
    assert "State: Active" in relay.read(f"{PACKET}/status.md")

    assert relay.frontier("relay", "run", "tidy").code == 0
    assert len(relay.calls("relay")) == 3 and "Slice 1 is done." in relay.calls("relay")[2]["prompt"]
