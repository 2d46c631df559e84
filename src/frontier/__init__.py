"""Runs coding agents on Markdown tickets, and lands only what passes on the merged tree."""
