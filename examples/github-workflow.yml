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
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false # or agents could push

      # The fence and Codex's sandbox need user namespaces, which Ubuntu restricts. This machine lasts for one job.
      - name: Set up the fence
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      # Install what the project's `setup` and `check` need here too.
      - name: Install the agent
        run: npm install --global @anthropic-ai/claude-code

      # Give this step no timeout-minutes: that would end the push and the cache along with the run.
      - uses: OWNER/frontier@main
        with:
          feature: ${{ inputs.feature }}
          args: --agent claude --budget 20
          deadline: 5h # with the steps above, well short of the job's six hours
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
