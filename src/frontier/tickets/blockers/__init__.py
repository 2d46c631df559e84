"""Resolves the text of a ticket's blockers fields to tickets and external blockers."""
