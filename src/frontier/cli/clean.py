import os

import click

from frontier.text import one_line


@click.command(short_help="Remove frontier's merged, clean worktrees and branches.")
@click.option("--dry-run", is_flag=True, help="Say what would be removed, and remove nothing.")
def clean(dry_run: bool) -> None:
    """Remove the worktrees and branches that frontier made and that are merged and clean. Say why the others stay.

    \b
    Example:
      frontier clean --dry-run
    """
    import asyncio

    from frontier.commands.clean import clean as remove_merged
    from frontier.git.repo import Repo
    from frontier.report import display

    repo = Repo.from_cwd()
    if repo.owns_worktree(repo.root) and (repo.main_checkout / ".git").exists():  # the current worktree may be removed
        os.chdir(repo.main_checkout)
        repo = Repo.find(repo.main_checkout)
    items = asyncio.run(remove_merged(repo, dry_run))
    for item in items:
        what = f"{item.worktree} and {item.branch}" if item.branch else item.worktree
        removed = f"Would remove {what}." if dry_run else f"Removed {what}."
        click.echo(one_line(f"Kept {what}: {item.why_kept}." if item.why_kept else removed, 1000))
        for moved in item.set_aside:
            click.echo(one_line(f"{display.set_aside_text(moved)} They are in {moved.folder}", 4000))
    if not items:
        click.echo("Nothing to clean.")
    elif any(item.why_kept for item in items):
        click.echo("To throw kept work away: git worktree remove --force PATH && git branch -D BRANCH")
