"""The engine carries out the scheduler's decisions, and is the only writer of the ledger.

It has three parts. `plan/` holds what is to be built. `loop.py` passes events to the scheduler and starts its orders.
`job_runner.py` runs the commands and agent calls that the steps ask for.
"""
