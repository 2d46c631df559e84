"""One protocol for coding agents, an adapter per program, their prompts and their reports."""
