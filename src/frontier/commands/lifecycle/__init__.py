"""The life cycle of every command that runs jobs."""
