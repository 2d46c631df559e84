"""GitHub and GitLab: issues, pull requests, comments and checks, and the clients that reach them."""
