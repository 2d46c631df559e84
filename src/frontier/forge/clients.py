"""Running the user's own gh or glab, which holds the token."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.forge.transport import TIMEOUT

_OUTPUT_CHANGING_VARIABLES = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "GLAB_DEBUG", "GLAB_DEBUG_HTTP", "DEBUG")


def _environment() -> dict[str, str]:
    """Return the user's environment without what would change a client's output."""
    kept = {name: value for name, value in os.environ.items() if name not in _OUTPUT_CHANGING_VARIABLES}
    return kept | {"GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}


@dataclass(frozen=True)
class Client:
    program: str
    homepage: str
    host_variable: str
    token_variable: str

    def run(self, root: Path, host: str, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Run the client with `host`, if given, as its default host. Refuse if it does not start or end."""
        return self._run(root, args, stdin, _environment() | ({self.host_variable: host} if host else {}))

    def is_logged_in(self, root: Path, host: str) -> bool:
        """Return whether the client is installed, and says that it is logged in to the host."""
        # The host is not made the default here, or a token from the environment could be sent to it.
        try:
            return self._run(root, ("auth", "status", "--hostname", host), b"", _environment()).returncode == 0
        except Refusal:
            return False

    def _run(
        self, root: Path, args: tuple[str, ...], stdin: bytes, env: dict[str, str]
    ) -> subprocess.CompletedProcess[bytes]:
        command = [self.program, *args]
        try:
            return subprocess.run(command, cwd=root, env=env, input=stdin, capture_output=True, timeout=TIMEOUT)
        except OSError as error:
            what = f"This command needs {self.program}, which could not be started: {error.strerror}."
            remedy = f"Install it from {self.homepage}, then run `{self.program} auth login`."
            raise Refusal(Problem(what, remedy, code="forge-client-missing")) from None
        except subprocess.TimeoutExpired:
            what = f"{self.program} had no answer after {TIMEOUT} seconds."
            remedy = "Check the connection, then run the same command again."
            raise Refusal(Problem(what, remedy, code="forge-unreachable")) from None


GH = Client("gh", "https://cli.github.com", "GH_HOST", "GH_TOKEN")
GLAB = Client("glab", "https://gitlab.com/gitlab-org/cli", "GITLAB_HOST", "GITLAB_TOKEN")
