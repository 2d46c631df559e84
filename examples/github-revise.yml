# Copy to .github/workflows/frontier-revise.yml, and replace OWNER/frontier. docs/ci.md explains the rest.
name: frontier revise

on:
  pull_request_review:
    types: [submitted]

permissions: {}

concurrency: frontier-revise-${{ github.event.pull_request.head.repo.full_name }}-${{ github.event.pull_request.head.ref }}

# Names that people choose reach the shell only as variables.
env:
  MAX_ROUNDS: "3"
  ROUND_ARTIFACT: frontier-round-${{ github.event.pull_request.number }}
  FRONTIER_SOURCE: git-frontier[acp] @ git+https://github.com/OWNER/frontier
  FRONTIER_CI_COMMAND: revise
  FRONTIER_CI_BRANCH: ${{ github.event.pull_request.head.ref }}
  FRONTIER_CI_BASE: ${{ github.event.pull_request.base.ref }}
  FRONTIER_CI_REMOTE: ${{ github.server_url }}/${{ github.repository }}

defaults:
  run:
    shell: bash

jobs:
  decide:
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.state == 'open'
      && startsWith(github.event.pull_request.head.ref, 'frontier-')
      && github.event.review.user.type == 'User'
      && github.event.review.state != 'approved'
    runs-on: ubuntu-24.04
    permissions:
      actions: read
    outputs:
      revise: ${{ steps.decide.outputs.revise }}
    steps:
      - id: decide
        name: Check the reviewer, and count the rounds
        env:
          GH_TOKEN: ${{ github.token }}
          REVIEWER: ${{ github.event.review.user.login }}
        run: |
          permission=$(gh api "repos/$GITHUB_REPOSITORY/collaborators/$REVIEWER/permission" --jq .permission)
          rounds=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=$ROUND_ARTIFACT" --jq .total_count)
          if [ "$permission" != admin ] && [ "$permission" != write ]; then
            echo "::notice::The reviewer may not write to the repository, so this review starts no round."
          elif [ "$rounds" -lt "$MAX_ROUNDS" ]; then
            echo revise=true >> "$GITHUB_OUTPUT"
          else
            echo "::notice::This pull request has had $rounds of $MAX_ROUNDS rounds. For more, delete its artifacts named $ROUND_ARTIFACT."
          fi

  # Agents run in this job, so its token can only read.
  revise:
    needs: decide
    if: needs.decide.outputs.revise == 'true'
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      checks: read
      contents: read
      pull-requests: read
      statuses: read
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.ref }} # `start` switches to the branch
          persist-credentials: false

      # The fence and Codex's sandbox need user namespaces, which Ubuntu restricts. This machine lasts for one job.
      - name: Set up the fence
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      # Install what the project's `setup` and `check` need here too.
      - name: Install the agent
        run: npm install --global @anthropic-ai/claude-code

      - name: Install frontier
        run: |
          python3 -Im venv "$RUNNER_TEMP/frontier-venv"
          "$RUNNER_TEMP/frontier-venv/bin/pip" install --quiet "$FRONTIER_SOURCE"

      - id: start
        name: Check out the branch
        env:
          FRONTIER_CI_DIR: ${{ runner.temp }}/frontier
          FRONTIER_CI_TOKEN: ${{ github.token }}
        run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci start

      # The path and the key's beginning are the action's, so the first round finds the ledgers of the build.
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/frontier/cache
          key: frontier-${{ steps.start.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}-revise
          restore-keys: frontier-${{ steps.start.outputs.key }}-

      - name: Revise
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          FRONTIER_CI_ARGS: --agent claude --budget 10
          FRONTIER_CI_DEADLINE: 2h
          FRONTIER_CI_DIR: ${{ runner.temp }}/frontier
          FRONTIER_CI_TOKEN: ${{ github.token }}
        run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci build

      - id: collect
        name: Write the reports
        if: always() && steps.start.outcome == 'success'
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # so that work which holds it is not handed on
          FRONTIER_CI_DIR: ${{ runner.temp }}/frontier
        run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci collect

      - name: Count this round
        uses: actions/upload-artifact@v6
        if: always() && steps.collect.outputs.began == 'true'
        with:
          name: ${{ env.ROUND_ARTIFACT }}
          path: ${{ runner.temp }}/frontier/report/job.json
          overwrite: true

      - uses: actions/cache/save@v5
        if: always() && steps.start.outcome == 'success'
        with:
          path: ${{ runner.temp }}/frontier/cache
          key: frontier-${{ steps.start.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}-revise

      - uses: actions/upload-artifact@v6
        if: always() && steps.start.outcome == 'success'
        with:
          name: frontier-report
          path: ${{ runner.temp }}/frontier/report
          overwrite: true

  # This job runs no agent and none of the project's code. What has landed is pushed even if the rest has failed.
  publish:
    needs: [decide, revise]
    if: always() && needs.decide.outputs.revise == 'true'
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      checks: read
      contents: write
      pull-requests: write
      statuses: read
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.ref }}
          persist-credentials: false

      - name: Install frontier
        run: |
          python3 -Im venv "$RUNNER_TEMP/frontier-venv"
          "$RUNNER_TEMP/frontier-venv/bin/pip" install --quiet "$FRONTIER_SOURCE"

      - id: start
        name: Check out the branch
        env:
          FRONTIER_CI_DIR: ${{ runner.temp }}/frontier
          FRONTIER_CI_TOKEN: ${{ github.token }}
        run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci start

      - uses: actions/download-artifact@v6
        with:
          name: frontier-report
          path: ${{ runner.temp }}/frontier/report

      - name: Push, update the description, and reply
        env:
          FRONTIER_CI_DIR: ${{ runner.temp }}/frontier
          FRONTIER_CI_TOKEN: ${{ github.token }}
        run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci publish

      - uses: actions/cache/save@v5
        if: always() && steps.start.outcome == 'success'
        with:
          path: ${{ runner.temp }}/frontier/cache
          key: frontier-${{ steps.start.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}-publish
