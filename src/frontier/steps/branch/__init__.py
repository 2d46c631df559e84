"""The steps in a ticket's own worktree, which hold a worker's slot."""
