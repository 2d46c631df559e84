"""Markdown tickets as frozen values, and edits that keep every other byte."""
