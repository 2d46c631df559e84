"""Building the views of a run from its history, one part of the view to a module."""
