"""The steps of a CI job, which run in this order: `preflight`, `start`, `build`, `collect` and `publish`."""
