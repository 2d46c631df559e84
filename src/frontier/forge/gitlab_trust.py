"""Whose words on GitLab may reach an agent: people who may push to the project, and bots that the user names."""

from collections.abc import Collection

from msgspec import Struct

from frontier.forge.api import Api
from frontier.forge.conversations import Account
from frontier.forge.refusals import NotFound

_DEVELOPER = 30  # the lowest role that may push


class _Member(Struct):
    access_level: int
    state: str = "active"


class _User(Struct):
    bot: bool = False


class GitLabTrust:
    """Asks about each account once. An access token is a bot with a role, so a role alone is not enough."""

    def __init__(self, api: Api, project_path: str) -> None:
        self._api = api
        self._project_path = project_path
        self._writers: dict[int, bool] = {}
        self._bots: dict[int, bool] = {}

    def is_trusted(self, account: Account, trusted_bots: Collection[str]) -> bool:
        """Return whether the account is a person who may push, or one of the bots."""
        if account.name.casefold() in map(str.casefold, trusted_bots) and self._is_bot(account):
            return True
        return self._may_write(account) and not self._is_bot(account)

    def _may_write(self, account: Account) -> bool:
        if account.id not in self._writers:
            try:
                member = self._api.get(f"{self._project_path}/members/all/{account.id}", _Member)
                self._writers[account.id] = member.access_level >= _DEVELOPER and member.state == "active"
            except NotFound:
                self._writers[account.id] = False
        return self._writers[account.id]

    def _is_bot(self, account: Account) -> bool:
        if account.id not in self._bots:
            self._bots[account.id] = self._api.get(f"users/{account.id}", _User).bot
        return self._bots[account.id]
