"""A candidate's steps in its lane, from the merge to the landing."""
