"""The steps of a CI job, as action.yml and examples/gitlab-ci.yml call them. docs/ci.md has the variables."""
