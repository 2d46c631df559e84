"""Every file that an install reads, for `setup_inputs`. An install that may do more than install has none."""
