"""The review of a whole change: fresh read-only reviewers, one lens each, and a lead."""
