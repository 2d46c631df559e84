"""The quick ways of reading a ledger give what the slow way does."""

from frontier.ledger.records import encode
from frontier.ledger.storage import NAME, Reader
from frontier.model.facts import Landed, LanePlanned, WorktreeRemoved


def test_a_reader_passes_over_only_what_is_not_needed(tmp_path):
    records = [WorktreeRemoved("01"), LanePlanned("/not-utf-8-\udcff"), Landed("01")]
    (tmp_path / NAME).write_bytes(b"".join(encode(1.5, record) for record in records))

    assert [record for _, record in Reader(tmp_path).records()] == records
    assert [record for _, record in Reader(tmp_path, (LanePlanned, Landed)).records()] == records[1:]
