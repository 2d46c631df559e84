# Add to .gitlab-ci.yml, with `spec` at the very top, and replace the placeholder in FRONTIER_SOURCE. docs/ci.md explains
# the rest.
#
# It needs two CI/CD variables: the agent's key (ANTHROPIC_API_KEY), and FRONTIER_PUSH_TOKEN, a project access token
# or, on GitLab.com's free plan, a personal one.
# Give the token the environment scope frontier-publish, so that the job in which agents run never has it.
spec:
  inputs:
    feature:
      description: The feature's directory
      default: "" # so that the project's other pipelines start without it
---
.frontier:
  image: node:22-bookworm # has Python 3.11; add what the project's `setup` and `check` need
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $FRONTIER_CI_FEATURE != ""
  resource_group: frontier
  variables:
    GIT_STRATEGY: clone
    FF_GIT_URLS_WITHOUT_TOKENS: "true" # the runner then writes the job's token in no file of git's
    FRONTIER_SOURCE: git-frontier[acp] @ git+https://example.com/OWNER/frontier
    FRONTIER_VENV: /tmp/frontier-venv
    FRONTIER_CI_DIR: $CI_PROJECT_DIR/.frontier-ci
    FRONTIER_CI_FEATURE: $[[ inputs.feature ]]
    FRONTIER_CI_BASE: $CI_COMMIT_REF_NAME
    FRONTIER_CI_REMOTE: $CI_PROJECT_URL.git
    FRONTIER_CI_ARGS: --agent claude --budget 20
  before_script:
    - apt-get update -qq && apt-get install -qq python3-venv git-lfs
    - python3 -m venv "$FRONTIER_VENV" && "$FRONTIER_VENV/bin/pip" install --quiet "$FRONTIER_SOURCE"
    - if [ "$CI_JOB_NAME" = frontier-build ]; then npm install --global @anthropic-ai/claude-code; fi
  cache:
    key: frontier-ledgers
    paths: [.frontier-ci/cache]
    when: always

# Stops the pipeline before any agent is paid, if the token cannot push.
frontier-preflight:
  extends: .frontier
  stage: .pre
  cache: []
  environment:
    name: frontier-publish
    action: access
  script:
    - FRONTIER_CI_TOKEN="$FRONTIER_PUSH_TOKEN" "$FRONTIER_VENV/bin/python" -Im frontier.cli.ci preflight

frontier-build:
  extends: .frontier
  stage: build
  timeout: 3h # the most on GitLab.com's runners; frontier reads CI_JOB_TIMEOUT, and stops in time
  script:
    - FRONTIER_CI_TOKEN="$CI_JOB_TOKEN" "$FRONTIER_VENV/bin/python" -Im frontier.cli.ci start
    - '"$FRONTIER_VENV/bin/python" -Im frontier.cli.ci build'
  after_script:
    - '"$FRONTIER_VENV/bin/python" -Im frontier.cli.ci collect'
  artifacts:
    when: always
    paths: [.frontier-ci/report]
    reports:
      junit: .frontier-ci/report/junit.xml

frontier-publish:
  extends: .frontier
  stage: deploy
  needs: [frontier-build]
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $FRONTIER_CI_FEATURE != ""
      when: always
  environment:
    name: frontier-publish
    action: access
  script:
    - FRONTIER_CI_TOKEN="$FRONTIER_PUSH_TOKEN" "$FRONTIER_VENV/bin/python" -Im frontier.cli.ci publish
