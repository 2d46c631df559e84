"""GitHub and GitLab: issues, pull requests and the clients that reach them."""
