"""What every step may read, and what stays the same through an invocation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from frontier.agents.prompt import Prompts
from frontier.config import Config
from frontier.execute.secrets import Secrets
from frontier.git.repo import Repo
from frontier.model.assignments import Assignment
from frontier.model.tickets import Feature
from frontier.workspace.files import Files


@dataclass(frozen=True)
class Project:
    repo: Repo
    config: Config
    files: Files
    secrets: Secrets
    prompts: Prompts
    branch: str  # the integration branch
    review_base: str
    feature: Feature | None = None
    documents: Mapping[Path, str] = field(default_factory=dict)  # the feature's, as they were at the start
    convention: str = ""  # recent commit subjects

    def commands(self, *assignments: Assignment) -> list[str]:
        """The check and their Validation, each distinct command once."""
        validation = [command for assignment in assignments for command in assignment.validation]
        return list(dict.fromkeys([self.config.check, *validation]))

    def feature_files(self, *assignments: Assignment) -> list[Path]:
        """The files of the feature that a job on these needs."""
        return [*self.documents, *(file.path for assignment in assignments for file in assignment.files)]
