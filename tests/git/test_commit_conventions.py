"""Repositories that want their commits signed, signed off or linted."""

import asyncio
import shutil
import subprocess

import pytest

from frontier.git import signing
from frontier.git.repo import Repo
from frontier.model.assignments import fill_subject
from support.project import say

WANTS_SIGN_OFF = 'grep -q "^Signed-off-by: " "$1"'
needs_ssh_keygen = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")


def sign_with_new_key(project, passphrase=""):
    key = project.stage / "key"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", passphrase, "-f", key], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingKey": str(key), "commit.gpgSign": "true"}.items():
        project.git("config", name, value)
    return key


@needs_ssh_keygen
def test_a_key_that_would_prompt_refuses_the_run_without_hanging(project):
    project.ticket("01")
    project.commit()
    sign_with_new_key(project, "would prompt")
    repo = asyncio.run(Repo.find(project.root).with_git_config(60))
    assert asyncio.run(signing.find_problem(repo)).code == "cannot-sign"
    result = project.run()
    assert (result.code, project.calls()) == (2, []) and "cannot be signed" in result.err


@needs_ssh_keygen
def test_merges_and_closing_commits_are_signed(project):
    project.ticket("01")
    project.ticket("02", "01")
    project.commit()
    sign_with_new_key(project)
    config = project.read(".git/config")
    result = project.run()
    assert (result.code, result.outcomes) == (0, {"01": "accepted", "02": "accepted"}), result
    assert all("gpgsig" in project.git("cat-file", "commit", revision) for revision in ("main", "main~"))
    assert project.read(".git/config") == config
    project.assert_tidy()


def test_every_commit_is_signed_off_once_and_agents_are_told_to(project):
    for id in ("01", "02"):
        project.ticket(id)
    project.git("config", "format.signOff", "true")
    project.hook("commit-msg", WANTS_SIGN_OFF)
    project.script(
        worker="signal $FRONTIER_TICKET; await 01; await 02; put shared.txt",
        resolver="printf '01\\n02\\n' > shared.txt",
    )
    start = project.commit()

    result = project.run()

    assert result.code == 0 and not result.json["notices"], result
    signers = project.git("log", "--format=%(trailers:key=Signed-off-by,valueonly,separator=%x2C)", f"{start}..main")
    assert signers.split("\n") == ["Test <test@example.com>"] * 7
    merges = project.git("log", "--first-parent", "--merges", "--format=%(trailers:key=Frontier-Ticket,valueonly)")
    assert sorted(merges.split()) == ["feature/01", "feature/02"]
    assert all("--signoff" in call["prompt"] for call in project.calls("worker") + project.calls("resolver"))


def test_a_hook_that_wants_a_sign_off_gets_advice_that_works(project):
    project.ticket("01")
    project.hook("commit-msg", WANTS_SIGN_OFF)
    project.commit()
    result = project.run()
    assert result.code == 2 and "git config format.signOff true" in " ".join(result.err.split()), result
    assert "[subjects]" not in result.err


@needs_ssh_keygen
@pytest.mark.parametrize("commits_first", [False, True], ids=["leftovers", "merge"])
def test_a_key_that_locks_stops_the_run_and_no_worker_is_paid_again(project, commits_first):
    key = sign_with_new_key(project)
    project.ticket("01")
    lock = f"ssh-keygen -qp -P '' -N passphrase -f {key} > /dev/null"
    project.script(worker=f"put t01.txt; {'commit;' if commits_first else ''} {lock}")
    project.commit()

    result = project.run()

    assert (result.code, result.outcomes) == (3, {"01": "waiting"}), result
    assert "Unlock the key" in result.json["reason"]
    subprocess.run(["ssh-keygen", "-qp", "-P", "passphrase", "-N", "", "-f", key], check=True, capture_output=True)
    assert (project.run().code, len(project.calls("worker"))) == (0, 1)


def test_a_long_url_does_not_cost_the_closing_commit_its_evidence(project):
    url = "https://example.com/" + "a" * 49 + "@someone/" + "b" * 100
    project.ticket("01")
    project.hook("commit-msg", "! grep -q '.\\{101\\}' \"$1\"")
    project.script(judge=say(criteria=[{"n": 1, "verdict": "met", "evidence": url}]))
    project.commit()

    assert project.run().code == 0

    body = project.git("log", "-1", "--format=%b")
    assert url in body.replace("\n> ", "").replace("\u2060", "") and "> @someone" not in body


def test_a_long_url_stays_whole_where_no_hook_objects(project):
    url = "example.com/" + "a" * 150
    project.ticket("01")
    project.script(judge=say(criteria=[{"n": 1, "verdict": "met", "evidence": url}]))
    project.commit()
    assert project.run().code == 0 and url in project.git("log", "-1", "--format=%b")


def test_evidence_that_a_hook_rejects_is_not_dropped_in_silence(project):
    project.ticket("01")
    project.hook("commit-msg", 'if grep -q Criterion "$1"; then echo Too wordy; exit 1; fi')
    project.commit()
    result = project.run()
    (notice,) = result.json["notices"]
    assert result.code == 0 and "leave out the evidence" in notice and "Too wordy" in notice, result


def test_a_long_title_is_shortened_to_fit_its_subject():
    subject = fill_subject("feat: ticket {id} ({title})", "07", "{id} " + "word " * 40)
    assert len(subject) == 100 and subject.startswith("feat: ticket 07 ({id} word") and subject.endswith("…)")
