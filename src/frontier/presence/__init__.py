"""Whether work that has landed is still on a branch. "Done" holds only while it is. Nothing here changes a ref."""
