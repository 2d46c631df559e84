"""The parts of a run's view that have a job of their own. `builder` puts them together."""
