"""Access to git. Commits and trees are read through pygit2, and everything else goes through the executable."""
