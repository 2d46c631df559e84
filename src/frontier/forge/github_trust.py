"""Whose words on GitHub may reach an agent: people who may write to the repository, and bots that the user names."""

from collections.abc import Callable, Collection
from urllib.parse import quote

import msgspec

from frontier.forge.conversations import DELETED_ACCOUNT, Account


class Permission(msgspec.Struct):
    permission: str  # "maintain" is reported as "write", and "triage" as "read"


class GitHubTrust:
    """Asks for each person's permission once. An author's association with the repository is no permission."""

    def __init__(self, fetch: Callable[[str], Permission | None]) -> None:
        """`fetch` reads a path below the repository, and returns None if there is no such person."""
        self._fetch = fetch
        self._may_write = {DELETED_ACCOUNT.name: False}

    def is_trusted(self, account: Account, trusted_bots: Collection[str]) -> bool:
        """Return whether the account is a person who may write, or one of the bots."""
        if account.is_bot:
            return _bot_name(account.name) in map(_bot_name, trusted_bots)
        if account.name not in self._may_write:
            answer = self._fetch(f"/collaborators/{quote(account.name, safe='')}/permission")
            self._may_write[account.name] = answer is not None and answer.permission in ("admin", "write")
        return self._may_write[account.name]


def _bot_name(login: str) -> str:
    """Return a bot's name without the suffix that the REST API adds and the GraphQL API does not."""
    return login.casefold().removesuffix("[bot]")
