"""Carrying a run from one CI job to the next.

The steps are called by action.yml and examples/gitlab-ci.yml. docs/ci.md has the variables.
"""
