"""Finds every file that an install reads, for `setup_inputs`. An install that may do more than install gets none."""
