"""Every decision of a run, made with no I/O. Start with `ticket.py`, and then `scheduler.py`."""
