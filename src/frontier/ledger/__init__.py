"""The append-only record of a run, which resuming and every view read."""
