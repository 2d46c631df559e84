"""What blocks an issue: GitHub's own links, and the blocker field of its body as the ticket reader reads it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from frontier.forge.gh import Issue, Repository, Unreadable
from frontier.importers import quoting
from frontier.importers.issue_status import is_completed
from frontier.importers.ticket import Blocker
from frontier.text import listed, plain
from frontier.tickets.blockers.reading import read_blockers
from frontier.tickets.blockers.references import Names
from frontier.tickets.draft import Draft, read_draft
from frontier.tickets.status import Vocabulary

MOST_LOOKUPS = 50  # for one body, which anyone may have written
_NOWHERE = Path(os.devnull)


class _Issues(Names):
    def with_code(self, written: str) -> list[str]:
        return [] if written.startswith("0") else super().with_code(written)  # 01 is a file's number, not issue 1


class BlockerFinder:
    def __init__(self, repository: Repository, issues: Sequence[Issue], vocabulary: Vocabulary) -> None:
        self.repository = repository
        self.vocabulary = vocabulary
        self.known: dict[int, Issue | None] = {issue.number: issue for issue in issues}
        self.has_links = True  # until the host shows that it has no such API
        host = re.escape(repository.site.partition("://")[2])
        url = rf"https?://(?:www\.)?{host}/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d{{1,9}})\b(?:[/#?][\w#=/-]*)?"
        short = r"(?<![\w./-])([\w.-]+/[\w.-]+)#(\d{1,9})\b|(\bGH-)(\d{1,9})\b"
        self.reference = re.compile(rf"\[[^\[\]]{{0,400}}\]\({url}\)|<{url}>|{url}|{short}", re.I)
        self.drafts = {issue.number: self._draft(issue.number, issue.title, issue.body or "") for issue in issues}
        # To the reader, every issue that a blocker field could mean is one more ticket.
        entries = [entry.text for draft in self.drafts.values() for entry in draft.blockers]
        numbers = {int(number) for text in entries for number in re.findall(r"\b[1-9][0-9]{0,8}\b", text)}
        drafts = [self.drafts.get(n) or self._draft(n, "", "") for n in sorted(numbers | set(self.drafts))]
        self.names = _Issues(drafts, _NOWHERE, vocabulary)

    def of(self, issue: Issue) -> tuple[Blocker, ...]:
        found: dict[str, Blocker] = {}
        for blocker in (*self._linked(issue), *self._written(issue)):
            found.setdefault(blocker.origin.casefold(), blocker)
        found.pop(f"{self.repository.url}/issues/{issue.number}".casefold(), None)
        return tuple(found.values())

    def _linked(self, issue: Issue) -> Iterator[Blocker]:
        counts = issue.issue_dependencies_summary
        if counts and not counts.total_blocked_by and not counts.blocked_by:
            return
        if not counts and not self.has_links:
            return
        try:
            links = self.repository.every(f"/issues/{issue.number}/dependencies/blocked_by", Issue)
        except Unreadable:
            links = []
            if counts is None:
                self.has_links = False
        for link in links:
            if self.repository.holds(link):
                self.known.setdefault(link.number, link)
            yield self._issue(link.repository, link.number, link)
        open_links = [link for link in links if link.state == "open"]
        if counts and counts.blocked_by > len(open_links):
            yield self._words("GitHub: a blocker that could not be read", issue)

    def _written(self, issue: Issue) -> Iterator[Blocker]:
        found = read_blockers(self.drafts[issue.number], self.names)
        numbers = [int(id) for id in found.ids | found.in_passing]
        inside = list(islice(self._unseen_in(found.ranges), MOST_LOOKUPS + 1))
        if len(inside) <= MOST_LOOKUPS:
            numbers += dict.fromkeys(inside)
        else:
            ranges = listed([f"#{first} to #{last}" for first, last in found.ranges])
            yield self._words(f"the issue: the rest of {ranges}, too many to look up", issue)
        unknown = [number for number in numbers if number not in self.known]
        for number in unknown[:MOST_LOOKUPS]:
            try:
                self.known[number] = self.repository.one(f"/issues/{number}", Issue)
            except Unreadable:
                self.known[number] = None
        for number in numbers:
            yield self._issue(self.repository.name, number, self.known.get(number))
        for external in (external for external in found.external.values() if not external.cleared):
            if match := self.reference.match(external.text):
                yield self._issue(*_named(match), None)
            else:
                said = self.reference.sub(lambda match: "{}#{}".format(*_named(match)), external.text)
                yield self._words(f"the issue: {said}", issue)

    def _unseen_in(self, ranges: Sequence[tuple[str, str]]) -> Iterator[int]:
        """The reader knows only the issues that are selected or named, and a range has others between its ends."""
        for first, last in dict.fromkeys(ranges):
            yield from (number for number in range(int(first), int(last)) if str(number) not in self.names.drafts)

    def _issue(self, repository: str, number: int, issue: Issue | None) -> Blocker:
        url = f"{self.repository.site}/{repository}/issues/{number}"
        own = repository.casefold() == self.repository.name.casefold()
        external = f"[#{number}]({url})" if own else quoting.words_as_blocker(f"{repository}: #{number}", url)
        return Blocker(url, external, done=issue is not None and is_completed(issue, self.vocabulary))

    def _words(self, text: str, issue: Issue) -> Blocker:
        return Blocker(text, quoting.words_as_blocker(text, f"{self.repository.url}/issues/{issue.number}"))

    def _draft(self, number: int, title: str, body: str) -> Draft:
        name = f"issue-{number}.md"
        draft = read_draft(plain(body), _NOWHERE / name, name, "", self.vocabulary)
        entries = [replace(entry, text=self.reference.sub(self._plainly, entry.text)) for entry in draft.blockers]
        ticket = replace(draft.ticket, id=str(number), title=title)
        # With a 0 before each number, the reader takes the 2 of "2 approvals" for a count.
        return replace(draft, ticket=ticket, number=f"0{number}", aliases=(), blockers=tuple(entries))

    def _plainly(self, match: re.Match[str]) -> str:
        """GitHub's ways to name an issue, in the reader's: a number, or a link to somewhere else."""
        repository, number = _named(match)
        if repository.casefold() in ("gh-", self.repository.name.casefold()):
            return f"#{number}"
        return f"[.]({self.repository.site}/{repository}/issues/{number})"


def _named(match: re.Match[str]) -> tuple[str, int]:
    repository, number = filter(None, match.groups())
    return repository, int(number)
