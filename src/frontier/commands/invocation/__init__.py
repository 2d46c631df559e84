"""One invocation of a command that runs jobs, from taking its locks to the last record."""
