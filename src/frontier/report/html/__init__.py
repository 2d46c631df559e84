"""The view of a run as one HTML page."""
