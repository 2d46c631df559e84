"""Finds an issue's blockers in GitHub's own links, and in the blockers field of the issue's body."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from frontier.forge.github_issues import GitHubRepository, Issue, NotReadable
from frontier.importers import quoting
from frontier.importers.github_status import is_completed
from frontier.importers.ticket import ImportedBlocker
from frontier.text import join_items, printable
from frontier.tickets.blockers.reading import read_blockers
from frontier.tickets.blockers.references import TicketIndex
from frontier.tickets.parser import ParsedTicket, parse_ticket
from frontier.tickets.status import Vocabulary

MAX_LOOKUPS = 50  # for one body, which anyone may have written
_NOWHERE = Path(os.devnull)


class _IssueIndex(TicketIndex):
    """An index of issues, in which a number with a leading zero names nothing."""

    def find_by_code(self, written: str) -> list[str]:
        return [] if written.startswith("0") else super().find_by_code(written)  # 01 is a file's number, not issue 1


class BlockerFinder:
    """Finds the blockers of the selected issues, fetching other issues as needed."""

    def __init__(self, repository: GitHubRepository, issues: Sequence[Issue], vocabulary: Vocabulary) -> None:
        self.repository = repository
        self.vocabulary = vocabulary
        self.known: dict[int, Issue | None] = {issue.number: issue for issue in issues}
        self.has_links = True  # until the host shows that it has no such API
        host = re.escape(repository.host_url.partition("://")[2])
        url = rf"https?://(?:www\.)?{host}/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d{{1,9}})\b(?:[/#?][\w#=/-]*)?"
        short = r"(?<![\w./-])([\w.-]+/[\w.-]+)#(\d{1,9})\b|(\bGH-)(\d{1,9})\b"
        self.reference = re.compile(rf"\[[^\[\]]{{0,400}}\]\({url}\)|<{url}>|{url}|{short}", re.I)
        self.tickets = {
            issue.number: self._parse_issue(issue.number, issue.title, issue.body or "") for issue in issues
        }
        # To the reader, every issue that a blocker field could mean is one more ticket.
        entries = [entry.text for parsed in self.tickets.values() for entry in parsed.blockers]
        numbers = {int(number) for text in entries for number in re.findall(r"\b[1-9][0-9]{0,8}\b", text)}
        parsed_tickets = [
            self.tickets.get(n) or self._parse_issue(n, "", "") for n in sorted(numbers | set(self.tickets))
        ]
        self.index = _IssueIndex(parsed_tickets, _NOWHERE, vocabulary)

    def find_blockers(self, issue: Issue) -> tuple[ImportedBlocker, ...]:
        """Return the issue's blockers, each once, and without the issue itself."""
        by_origin: dict[str, ImportedBlocker] = {}
        for blocker in (*self._linked_blockers(issue), *self._body_blockers(issue)):
            by_origin.setdefault(blocker.origin.casefold(), blocker)
        by_origin.pop(f"{self.repository.url}/issues/{issue.number}".casefold(), None)
        return tuple(by_origin.values())

    def _linked_blockers(self, issue: Issue) -> Iterator[ImportedBlocker]:
        """Yield the blockers from GitHub's "blocked by" links."""
        counts = issue.issue_dependencies_summary
        if counts and not counts.total_blocked_by and not counts.blocked_by:
            return
        if not counts and not self.has_links:
            return
        try:
            links = self.repository.get_all(f"/issues/{issue.number}/dependencies/blocked_by", list[Issue])
        except NotReadable:
            links = []
            if counts is None:
                self.has_links = False
        for link in links:
            if self.repository.has_issue(link):
                self.known.setdefault(link.number, link)
            yield self._issue_blocker(link.repository, link.number, link)
        open_links = [link for link in links if link.state == "open"]
        if counts and counts.blocked_by > len(open_links):
            yield self._text_blocker("GitHub: a blocker that could not be read", issue)

    def _body_blockers(self, issue: Issue) -> Iterator[ImportedBlocker]:
        """Yield the blockers that the issue's body names, by the ticket reader's rules."""
        blockers = read_blockers(self.tickets[issue.number], self.index)
        numbers = [int(id) for id in blockers.ids | blockers.in_passing]
        inside = list(islice(self._unindexed_numbers(blockers.ranges), MAX_LOOKUPS + 1))
        if len(inside) <= MAX_LOOKUPS:
            numbers += dict.fromkeys(inside)
        else:
            ranges = join_items([f"#{first} to #{last}" for first, last in blockers.ranges])
            yield self._text_blocker(f"the issue: the rest of {ranges}, too many to look up", issue)
        unknown = [number for number in numbers if number not in self.known]
        for number in unknown[:MAX_LOOKUPS]:
            try:
                self.known[number] = self.repository.get(f"/issues/{number}", Issue)
            except NotReadable:
                self.known[number] = None
        for number in numbers:
            yield self._issue_blocker(self.repository.name, number, self.known.get(number))
        for external in (external for external in blockers.external.values() if not external.cleared):
            if match := self.reference.match(external.text):
                yield self._issue_blocker(*_split_reference(match), None)
            else:
                text = self.reference.sub(lambda match: "{}#{}".format(*_split_reference(match)), external.text)
                yield self._text_blocker(f"the issue: {text}", issue)

    def _unindexed_numbers(self, ranges: Sequence[tuple[str, str]]) -> Iterator[int]:
        """Yield the numbers inside the ranges that the index lacks.

        The index has only issues that are selected or named.
        """
        for first, last in dict.fromkeys(ranges):
            yield from (number for number in range(int(first), int(last)) if str(number) not in self.index.tickets)

    def _issue_blocker(self, repository: str, number: int, issue: Issue | None) -> ImportedBlocker:
        """Build the blocker for an issue or pull request. `issue` is None if it was not fetched."""
        url = f"{self.repository.host_url}/{repository}/issues/{number}"
        is_same_repository = repository.casefold() == self.repository.name.casefold()
        external = (
            f"[#{number}]({url})"
            if is_same_repository
            else quoting.quote_external_blocker(f"{repository}: #{number}", url)
        )
        return ImportedBlocker(url, external, done=issue is not None and is_completed(issue, self.vocabulary))

    def _text_blocker(self, text: str, issue: Issue) -> ImportedBlocker:
        """Build an external blocker from text, with a link to the issue that it blocks."""
        return ImportedBlocker(
            text, quoting.quote_external_blocker(text, f"{self.repository.url}/issues/{issue.number}")
        )

    def _parse_issue(self, number: int, title: str, body: str) -> ParsedTicket:
        """Parse an issue's body as a ticket, with GitHub's references rewritten for the ticket reader."""
        name = f"issue-{number}.md"
        parsed = parse_ticket(printable(body), _NOWHERE / name, name, "", self.vocabulary)
        entries = [
            replace(entry, text=self.reference.sub(self._rewrite_reference, entry.text)) for entry in parsed.blockers
        ]
        ticket = replace(parsed.ticket, id=str(number), title=title)
        # With a 0 before each number, the reader takes the 2 of "2 approvals" for a count.
        return replace(parsed, ticket=ticket, number=f"0{number}", aliases=(), blockers=tuple(entries))

    def _rewrite_reference(self, match: re.Match[str]) -> str:
        """Rewrite a GitHub reference in a form that the ticket reader knows: a number, or a link to somewhere else."""
        repository, number = _split_reference(match)
        if repository.casefold() in ("gh-", self.repository.name.casefold()):
            return f"#{number}"
        return f"[.]({self.repository.host_url}/{repository}/issues/{number})"


def _split_reference(match: re.Match[str]) -> tuple[str, int]:
    """Return the repository and the number in a matched reference."""
    repository, number = filter(None, match.groups())
    return repository, int(number)
