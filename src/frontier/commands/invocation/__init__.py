"""One invocation of a command that runs jobs, from the repository's lock to the last record."""
