"""The built-in agents, one module each, and what they share."""
