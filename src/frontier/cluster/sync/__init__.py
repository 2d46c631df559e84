"""Keeping a worktree and its copy the same. Both machines use all of this."""
