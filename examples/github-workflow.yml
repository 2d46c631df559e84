# Copy to .github/workflows/frontier.yml, and replace OWNER/frontier. docs/ci.md explains the rest.
name: frontier

on:
  workflow_dispatch:
    inputs:
      feature:
        description: The feature's directory
        required: true

permissions:
  contents: write
  pull-requests: write

concurrency: frontier-${{ inputs.feature }}

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # or agents could push

      # Install what the project's `setup` and `check` need here too.
      - name: Install the agent
        run: npm install --global @anthropic-ai/claude-code

      - uses: OWNER/frontier@main
        timeout-minutes: 330 # short of the job's six hours, to leave time for the push
        with:
          feature: ${{ inputs.feature }}
          args: --agent claude --budget 20
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
