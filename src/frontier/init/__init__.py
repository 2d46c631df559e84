"""Suggests settings for `frontier init`, by finding out how a project is built and tested."""
