"""Worktrees and lanes: making, setting up, copying into, keeping warm and removing them."""
