"""From a spec to ticket files, around the planner: what it is given, and what is made of its proposal."""
