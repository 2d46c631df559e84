"""Ids, assignments, outcomes and reports, as frozen values. Every package may import these."""
