"""Commits and trees are read through pygit2. Everything else goes through the git executable."""
