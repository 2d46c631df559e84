"""Carries out the scheduler's instructions."""
