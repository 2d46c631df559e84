"""Reads Markdown tickets into frozen values, and edits them without disturbing other bytes."""
