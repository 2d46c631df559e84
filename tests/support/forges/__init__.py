"""Stateful mocks of GitHub and GitLab on loopback, with one interface: see `MockForge`, and the fixture `forge`."""
