"""Ids, assignments, events, instructions and reports, as frozen values. Every package may import them.

What goes into the ledger is a msgspec Struct: there are dozens, and a dataclass takes a millisecond to define.
"""
