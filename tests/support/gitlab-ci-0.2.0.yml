# Add to .gitlab-ci.yml, and replace the placeholder in FRONTIER_SOURCE. docs/ci.md explains the rest.
#
# It needs two CI/CD variables: the agent's key (ANTHROPIC_API_KEY), and FRONTIER_PUSH_TOKEN, a project access token
# or, on GitLab.com's free plan, a personal one.
# Give the token the environment scope frontier-publish, so that the job in which agents run never has it.
variables:
  FEATURE:
    description: The feature's directory
    value: ""

.frontier:
  image: node:22-bookworm # has Python 3.11; add what the project's `setup` and `check` need
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $FEATURE != ""
  resource_group: frontier
  variables:
    GIT_STRATEGY: clone
    FRONTIER_SOURCE: git+https://example.com/OWNER/frontier
    FRONTIER_VENV: /tmp/frontier-venv
    FRONTIER_CI_DIR: $CI_PROJECT_DIR/.frontier-ci
    FRONTIER_CI_FEATURE: $FEATURE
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
    - if: $CI_PIPELINE_SOURCE == "web" && $FEATURE != ""
      when: always
  environment:
    name: frontier-publish
    action: access
  script:
    - FRONTIER_CI_TOKEN="$FRONTIER_PUSH_TOKEN" "$FRONTIER_VENV/bin/python" -Im frontier.cli.ci publish
