"""A job keeps within what its service allows: the time, and the length of a pull request's body."""

from datetime import UTC, datetime, timedelta

import pytest

from frontier import config
from frontier.ci import time_limit
from frontier.report.export import pull_request_body


@pytest.mark.parametrize(
    ("limit", "asked", "minutes"),
    [("", "", 300), ("", "8h", 480), ("10800", "", 165), ("10800", "1h", 60), ("10800", "5h", 165), ("60", "", 0)],
)
def test_the_deadline_is_what_was_asked_for_or_what_is_left_of_gitlabs_limit(monkeypatch, limit, asked, minutes):
    monkeypatch.setenv("CI_JOB_STARTED_AT", f"{datetime.now(UTC) - timedelta(minutes=5):%Y-%m-%dT%H:%M:%SZ}")
    monkeypatch.setenv("CI_JOB_TIMEOUT", limit)
    monkeypatch.setenv("FRONTIER_CI_DEADLINE", asked)

    assert round(config.parse_duration(time_limit.deadline()) / 60) == minutes


@pytest.mark.parametrize("issues", [300, 5000])
def test_a_large_features_body_fits_and_leaves_nothing_open(issues):
    part = "<details><summary>Proof</summary>\n\n```text\n" + "✅ met\n" * 90 + "```\n\n</details>\n\n"
    summary = "## Done\n\n" + part * (64_000 // len(part.encode()))

    text = pull_request_body.compose([f"owner/app#{n}" for n in range(issues)], summary)

    assert 60_000 < len(text.encode()) <= 65_536
    assert text.count("```") % 2 == 0 and text.count("<details>") == text.count("</details>")
    assert "left out for length" in text.splitlines()[-1]
    left_out = issues - text.count("Closes owner/app#")
    assert f"{left_out} more issues did not fit" in text if issues == 5000 else not left_out
