"""The view of a plan: what a run would do, what may waste the run, and its likely time and cost."""
