"""Finding and reading the report in a reply."""

import pytest

from frontier.agents.reports import VoidReport, match_rulings, parse
from frontier.model.reports import Role

DONE = '{"status": "done"}'


@pytest.mark.parametrize(
    "reply",
    [
        DONE,
        f"All finished.\n```json\n{DONE}\n```\nAnything else?",
        f'{{"status": "needs-triage"}} On second thoughts: {DONE}',
        f'tool result: {{"path": "a.py", "text": "import os... (cut)\nFinished.\n{DONE}',
        'I searched for \'{"\' in the fixtures.\n{\n  "status": "Done", "summary": "Uses {braces}"\n}',
    ],
)
def test_the_last_object_is_the_report(reply):
    assert parse(Role.WORKER, reply).status == "done"


@pytest.mark.parametrize(
    "reply",
    ["", "Done!", '{"status": "finished"}', f'{DONE} {{"status": "needs-tri', f'{DONE} {{"a": 1}}', '{"a":' * 100_000],
    ids=range(6),
)
def test_anything_else_is_void(reply):
    with pytest.raises(VoidReport):
        parse(Role.WORKER, reply)


def test_of_two_verdicts_on_one_criterion_the_worse_stands():
    entries = [(1, "unmet"), (1, "met"), (2, "MET"), (9, "met")]
    criteria = ", ".join(f'{{"n": {n}, "verdict": "{verdict}", "evidence": "e"}}' for n, verdict in entries)
    rulings = match_rulings(["a", "b", "c"], parse(Role.JUDGE, f'{{"criteria": [{criteria}]}}'))
    assert [ruling.verdict for ruling in rulings] == ["unmet", "met", "unmet"]


def test_a_ship_with_a_blocker_is_no_ship():
    report = parse(Role.LEAD, '{"verdict": "ship", "findings": [{"file": "a.py:7", "severity": "blocker"}]}')
    assert (report.verdict, report.findings[0].file, report.findings[0].line) == ("NEEDS_WORK", "a.py", 7)
