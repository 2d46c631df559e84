"""Carries out the scheduler's instructions, and keeps the ledger."""
