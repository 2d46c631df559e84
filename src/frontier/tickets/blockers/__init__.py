"""From the words of a blockers field to the tickets that it names."""
