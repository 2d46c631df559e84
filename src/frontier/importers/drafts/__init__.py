"""Supports `frontier draft`: gathers the planner's input, and turns its proposal into ticket files."""
