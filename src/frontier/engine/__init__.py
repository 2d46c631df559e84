"""Turns instructions into steps, and their results into events. It is the only writer of the ledger."""
