"""The user at a run that is going on: their keys, and what they are alerted to."""
