"""Saving time: work that is done before it is needed, and proofs that need not be made again."""
