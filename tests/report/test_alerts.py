"""Which records are worth calling the user for."""

from frontier.ledger.history import History
from frontier.model import facts
from frontier.report.alerts import AlertDetector


def test_one_rate_limit_is_one_alert(tmp_path):
    detector = AlertDetector(History(tmp_path))
    pauses = (0, 60), (1, 61), (70, 130)
    alerts = [detector.detect(at, facts.AgentPaused("claude", until, "Limit reached.")) for at, until in pauses]
    assert [alert and (alert.event, alert.ticket) for alert in alerts] == [("paused", None), None, ("paused", None)]
