"""Keeping both sides' additions to a changelog."""

import pytest

from frontier.git import additions
from frontier.git.objects import Change
from frontier.git.repo import Repo
from frontier.model.project_files import is_changelog


@pytest.mark.parametrize(
    ("before", "ours", "theirs", "merged"),
    [
        (b"top\n", b"top\na\n", b"top\nb\n", b"top\na\nb\n"),
        (b"end\n", b"a\nend\n", b"b\nend\nc\n", b"a\nb\nend\nc\n"),
        (b"top", b"top\na", b"top\nb", b"top\na\nb\n"),
        (b"top\r\nx", b"top\r\nx\r\na", b"top\r\nx\r\nb\r\n", b"top\r\nx\r\na\r\nb\r\n"),
        (None, b"# Log\na\n", b"# Log\nb\n", b"# Log\na\nb\n"),
        (b"top\n", b"top\n\xff\n", b"top\nb\n", b"top\n\xff\nb\n"),
        (b"t\n", b"t\n# A\na\n# F\nf\n", b"t\n# A\nb\n# F\ng\n", b"t\n# A\na\nb\n# F\nf\ng\n"),
        (b"t\n", b"t\nFixed\n-----\nf\n", b"t\nb\n", b"t\nb\nFixed\n-----\nf\n"),
        (b"t\n", b"t\n# 2\n## A\na\n# 1\n", b"t\n# 2\n## F\nf\n", b"t\n# 2\n## A\na\n## F\nf\n# 1\n"),
        (b"top\nx\n", b"top\na\n", b"top\nb\nx\n", None),
        (b"top\n", None, b"top\nb\n", None),
        (b"\0\n", b"\0\na\n", b"\0\nb\n", None),
    ],
)
def test_both_are_kept_only_if_neither_did_more(project, before, ours, theirs, merged):
    objects = Repo.find(project.root).objects
    entries = [
        "" if content is None else objects.with_content(Change("", "", "100644 0"), content).new
        for content in (before, ours, theirs)
    ]
    assert objects.content(additions.merge_additions(objects, *entries)) == merged


def test_a_changelog_is_known_by_its_name_and_code_is_not_one():
    logs = ["CHANGELOG", "a/CHANGES.rst", "NEWS.md", "HISTORY.txt", "ChangeLog", "History.md", "CHANGELOG-1.2.zh-CN.md"]
    others = ["history.py", "NEWS.json", "HISTORY_API.ts", "newsletter.md", "CHANGES/index.js"]
    assert list(filter(is_changelog, logs + others)) == logs
