"""Error messages in wordings that the recorded streams do not hold. They are written after the providers' own."""

import time
from datetime import datetime

import pytest

from frontier.agents.failures import classify
from frontier.model.reports import CallEnding

NOW = datetime.fromisoformat("2026-12-30T14:20:30Z").timestamp()


@pytest.fixture(autouse=True)
def clock():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: NOW)
        patch.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("message", "when"),
    [
        ("You've hit your session limit · resets 3pm (America/Los_Angeles)", "2026-12-30T23:00Z"),
        ("You've hit your limit · resets 3pm (Europe/Berlin)", "2026-12-31T14:00Z"),
        ("You've hit your limit · resets 12am (UTC)", "2026-12-31T00:00Z"),
        ("You've hit your limit · resets 2:20pm (UTC)", "2026-12-30T14:20Z"),
        ("You've hit your weekly limit · resets Jan 2, 9:30am (Asia/Kolkata)", "2027-01-02T04:00Z"),
        ("You've hit your weekly limit · resets Dec 31 at 9am (UTC)", "2026-12-31T09:00Z"),
        ("Usage limit reached. Your limit will reset at 5pm (Etc/GMT+1).", "2026-12-30T18:00Z"),
        ("Claude AI usage limit reached|1798754400", "2026-12-31T22:00Z"),
        ('429 {"type":"usage_limit_reached","resets_at":1798754400}', "2026-12-31T22:00Z"),
        ("You’ve hit your usage limit. Purchase more credits or try again at 10:05 PM.", "2026-12-31T03:05Z"),
        ("You’ve hit your usage limit. Try again at Jan 3rd, 2027 1:00 AM.", "2027-01-03T06:00Z"),
        ("You've hit your usage limit. Try again in 2 days 3 hours 1 minute.", "2027-01-01T17:21:30Z"),
        ("You have hit your usage limit (plus plan). Try again in ~40 min.", "2026-12-30T15:00:30Z"),
        ("Rate limit reached for tokens. Please try again in 1.5s.", "2026-12-30T14:20:31.5Z"),
        ("Rate limit reached for tokens. Please try again in 500ms.", "2026-12-30T14:20:30.5Z"),
        ("Your quota will reset after 1h2m3s.", "2026-12-30T15:22:33Z"),
        ("400 You reached your API usage limits. You regain access on 2027-01-01 at 00:00 UTC.", "2027-01-01T00:00Z"),
        ("You've hit your limit · resets 3pm (Nowhere/Town)", None),
        ("You've hit your limit · resets Feb 31, 3pm (UTC)", None),
        ("You've hit your limit · resets 99:99", None),
        ("Rate limit: try again in 3 months", None),
    ],
)
def test_stated_resets(message, when):
    failure = classify(message)
    assert (failure.ending, failure.retry_at) == (CallEnding.LIMITED, when and datetime.fromisoformat(when).timestamp())


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ("429 You exceeded your current quota, please check your plan. See platform.openai.com", CallEnding.LOCKED_OUT),
        ("429 You exceeded your current quota, please check your plan. See ai.google.dev", CallEnding.LIMITED),
        ("402 This request requires more funds.", CallEnding.LOCKED_OUT),
        ("Your workspace is out of credits. Add credits to continue.", CallEnding.LOCKED_OUT),
        ("[API Error: API key not valid. Please pass a valid API key.]", CallEnding.LOCKED_OUT),
        ("Your access token could not be refreshed. Please log out and sign in again.", CallEnding.LOCKED_OUT),
        ("Selected model is at capacity. Please try a different model.", CallEnding.LIMITED),
        ("Throttling error: Too many tokens, please wait before trying again.", CallEnding.LIMITED),
        ("429 The rate limit is tighter at this context length.", CallEnding.LIMITED),
        ("400 This model's maximum context length is 128000 tokens.", CallEnding.OVERFLOW),
        ("404 The model is unavailable to this account.", CallEnding.CRASHED),
        ("Another process is refreshing your login. If this persists, sign in again.", CallEnding.CRASHED),
        ("Cannot parse line 429 of config.toml", CallEnding.CRASHED),
    ],
)
def test_endings(message, ending):
    assert classify(message).ending is ending
