"""What an invocation is to build: its assignments, what has landed of them, and the user's edits to them."""
