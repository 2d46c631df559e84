name: frontier
description: Have coding agents build a feature's tickets on a branch, push what landed, and open a pull request.

inputs:
  feature:
    description: The feature's directory.
    required: true
  branch:
    description: The branch to land on. If it was pushed before, the run continues from it. Default frontier-<feature>.
    default: ""
  base:
    description: The branch that the pull request is for.
    default: ${{ github.ref_name }}
  args:
    description: More flags for `frontier run`, such as `--budget 20 --keep-going`.
    default: ""
  deadline:
    description: >-
      How long the run may take. It then commits what agents have written and exits 3, and the next job carries on.
      Keep it well short of any timeout-minutes, at which nothing is pushed or kept.
    default: 5h
  token:
    description: >-
      Fetches, pushes and writes the pull request. The step that runs agents is not given it. The default cannot push
      a change under .github/workflows/.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: frontier's exit code. 0 done, 1 something failed, 2 refused, 3 waiting for a person or out of time.
    value: ${{ steps.build.outputs.exit-code }}
  branch:
    description: The branch that was landed on.
    value: ${{ steps.start.outputs.branch }}
  pull-request:
    description: The pull request's address, if there is one.
    value: ${{ steps.publish.outputs.pull-request }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false # the project keeps its own Python

    - id: install
      name: Install frontier
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/frontier-venv"
        "$RUNNER_TEMP/frontier-venv/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[acp]"

    - id: preflight
      name: Check that the token may push
      shell: bash
      env:
        FRONTIER_CI_REMOTE: ${{ github.server_url }}/${{ github.repository }}
        FRONTIER_CI_TOKEN: ${{ inputs.token }}
      run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci preflight

    - id: start
      name: Check out the branch
      shell: bash
      env:
        FRONTIER_CI_DIR: ${{ runner.temp }}/frontier
        FRONTIER_CI_FEATURE: ${{ inputs.feature }}
        FRONTIER_CI_BRANCH: ${{ inputs.branch }}
        FRONTIER_CI_BASE: ${{ inputs.base }}
        FRONTIER_CI_REMOTE: ${{ github.server_url }}/${{ github.repository }}
        FRONTIER_CI_TOKEN: ${{ inputs.token }}
      run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci start

    - uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/frontier/cache
        key: frontier-${{ steps.start.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: frontier-${{ steps.start.outputs.key }}-

    - id: build
      name: Build the feature
      shell: bash
      env:
        FRONTIER_CI_DIR: ${{ runner.temp }}/frontier
        FRONTIER_CI_ARGS: ${{ inputs.args }}
        FRONTIER_CI_DEADLINE: ${{ inputs.deadline }}
      run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci build

    - name: Write the reports
      if: always() && steps.start.outcome == 'success'
      shell: bash
      env:
        FRONTIER_CI_DIR: ${{ runner.temp }}/frontier
      run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci collect

    - id: publish
      name: Push, and write the pull request
      if: always() && steps.start.outcome == 'success'
      shell: bash
      env:
        FRONTIER_CI_DIR: ${{ runner.temp }}/frontier
        FRONTIER_CI_REMOTE: ${{ github.server_url }}/${{ github.repository }}
        FRONTIER_CI_TOKEN: ${{ inputs.token }}
      run: exec "$RUNNER_TEMP/frontier-venv/bin/python" -Im frontier.cli.ci publish

    - uses: actions/cache/save@v5
      if: always() && steps.start.outcome == 'success'
      with:
        path: ${{ runner.temp }}/frontier/cache
        key: frontier-${{ steps.start.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}

    - uses: actions/upload-artifact@v6
      if: always() && steps.start.outcome == 'success'
      with:
        name: frontier-${{ steps.start.outputs.key }}-${{ github.run_attempt }}
        path: ${{ runner.temp }}/frontier/report
