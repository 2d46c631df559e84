"""Writes tickets from other trackers, or from a planner's proposal, as an ordinary feature."""
