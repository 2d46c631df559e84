"""Tickets from other trackers, written as an ordinary feature."""
