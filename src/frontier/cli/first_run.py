"""`frontier run` on a terminal, in a repository that has no settings."""

import asyncio
from pathlib import Path

from frontier.cli.terminal import UserTerminal
from frontier.config import FILE, Config
from frontier.errors import Halt, Refusal
from frontier.git.repo import Repo
from frontier.init.proposal import propose_settings, save_settings
from frontier.report.plan.builder import build_plan_view
from frontier.report.terminal.plan import render_plan
from frontier.tickets.feature import read_feature


def set_up_first_run(repo: Repo, path: Path | None, config: Config, terminal: UserTerminal) -> Config:
    """Show the plan and the detected settings, save the settings if the user agrees, and return them.

    `config` holds the flags.
    """
    feature = read_feature(path, config.statuses) if path and path.exists() else None
    if feature and feature.problems:
        raise Refusal(*feature.problems)
    check = config.check[0] if config.check else None  # --check gives one command
    proposal = asyncio.run(propose_settings(repo, config.agent or None, check))
    config = proposal.apply_to(config)
    plan = f"{render_plan(build_plan_view(feature, config))}\n\n" if feature else ""
    shown = f"{plan}There is no {FILE} yet.\n{proposal}\n"
    if not asyncio.run(terminal.confirm(shown, "Save these settings, and start?")):
        raise Halt("Nothing was saved or started. To choose other settings: frontier init --agent NAME --check COMMAND")
    save_settings(repo.root, proposal)
    return config
