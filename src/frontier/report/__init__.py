"""Views of a plan or a ledger. Nothing here changes a repository."""
