"""A mock of GitHub's REST and GraphQL APIs. Each query is validated against the real schema, and then run on it.

gh speaks plain HTTP to the host `github.localhost`, so naming the mock as the proxy needs no DNS or certificate.
"""

import functools
import json

import graphql
import pytest

from support.forges.mock import FORK, LIMIT_ENDS, REPO, VIEWER, MockForge
from support.forges.serving import NOT_FOUND, TOOLS, Answer

SCHEMA = TOOLS / "schema/node_modules/@octokit/graphql-schema/schema.json"
SITE = f"http://github.localhost/{REPO}"


@functools.cache
def real_schema():
    introspection = json.loads(SCHEMA.read_text("utf-8"))
    # The schema itself breaks a newer rule about deprecations. Queries are validated all the same.
    return graphql.build_client_schema(introspection.get("data", introspection), assume_valid=True)


def connection(values, to_node):
    """Return the resolver of a list that is paged by cursor."""

    def resolve(info, first, after=None):
        assert 1 <= first <= 100
        start = int(after.removeprefix("cursor-")) if after else 0
        page_info = {"hasNextPage": start + first < len(values), "endCursor": f"cursor-{start + first}"}
        return {"nodes": [to_node(value) for value in values[start : start + first]], "pageInfo": page_info}

    return resolve


class MockGitHub(MockForge):
    """`statuses` holds the state of each commit status by its name, whatever the commit."""

    kind, host, remote_url = "github", "github.localhost", f"{SITE}.git"
    host_variable, token_variable = "GH_HOST", "GH_TOKEN"

    def __init__(self):
        if not SCHEMA.exists():
            pytest.skip("GitHub's schema is not in .tools/: run scripts/install-forge-clients")
        super().__init__()
        self.statuses = {}

    def client_variables(self):
        proxy = f"http://127.0.0.1:{self.port}"
        return {"GH_HOST": self.host, "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}

    def answer_limited(self, request):
        headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": LIMIT_ENDS}
        error = {"message": "API rate limit exceeded for user ID 1."}
        if request.path == "/graphql":
            return Answer({"errors": [error | {"type": "RATE_LIMITED"}]}, 200, headers)
        return Answer(error, 403, headers)

    def answer(self, request):
        if request.path == "/graphql":
            return Answer(self.run_graphql(request.fields))
        if request.path == f"/repos/{FORK}":
            return Answer({"full_name": FORK, "parent": {"full_name": REPO, "html_url": SITE}})
        if request.path == f"/repos/{FORK}/pulls" and request.method == "GET":
            return Answer([])
        match request.method, *request.path.removeprefix(f"/repos/{REPO}").split("/")[1:]:
            case ("GET",):
                return Answer({"full_name": REPO, "default_branch": "main"})
            case "GET", "pulls":
                assert request.query["state"] == "open"
                owner, _, branch = request.query["head"].partition(":")
                found = [pull for pull in self.pulls if pull.is_open and pull.branch == branch]
                return Answer([self.pull_json(pull) for pull in found if pull.head_repository.startswith(f"{owner}/")])
            case "POST", "pulls":
                owner, _, branch = request.fields["head"].rpartition(":")
                pull = self.open(branch, *(request.fields[name] for name in ("base", "title", "body", "draft")))
                if not pull:
                    return Answer({"message": "Validation Failed"}, 422)
                pull.head_repository = f"{owner}/shop" if owner else REPO
                return Answer(self.pull_json(pull), 201)
            case "PATCH", "pulls", number:
                self.describe(self.pulls[int(number) - 1], request.fields["body"])
                return Answer(self.pull_json(self.pulls[int(number) - 1]))
            case "POST", "issues", number, "comments":
                return Answer({"id": self.post(self.pulls[int(number) - 1], request.fields["body"]).id}, 201)
            case "GET", "collaborators", login, "permission" if login not in self.bots:
                return Answer({"permission": self.permissions.get(login, "read")})  # the repository is public
            case "GET", "actions", "jobs", id, "logs":
                if self.find_check(id).log is None:
                    return Answer({"message": "Gone"}, 410)
                return Answer(b"", 302, {"Location": f"http://storage.localhost/storage/{id}"})
            case "GET", "storage", id:
                return Answer(self.job_log(self.find_check(id)).encode())
        return NOT_FOUND

    def find_check(self, id):
        return next(check for check in self.checks if check.id == int(id))

    def pull_json(self, pull):
        source = {"full_name": f"{REPO}-fork" if pull.is_from_fork else pull.head_repository}
        return {
            "number": pull.number,
            "html_url": f"{SITE}/pull/{pull.number}",
            "title": pull.title,
            "body": pull.body or None,
            "head": {"ref": pull.branch, "sha": self.head_of(pull.branch), "repo": source},
            "base": {"ref": pull.base, "sha": "b" * 40, "repo": {"full_name": REPO}},
        }

    def job_log(self, check):
        lines = ["##[group]Run \x1b[36;1mmake test\x1b[0m", "##[endgroup]", *check.log.splitlines()]
        lines += ["##[error]Process completed with exit code 1.", *["Post job cleanup."] * 70]
        return "\ufeff" + "".join(f"2025-01-01T00:00:00.1234567Z {line}\r\n" for line in lines)

    def run_graphql(self, fields):
        repository = {"pullRequest": self.pull_node, "object": self.commit_node}
        root = {
            "repository": lambda info, owner, name, **_: repository if f"{owner}/{name}" == REPO else None,
            "node": lambda info, id: self.thread_node(self.find_thread(id)[1]),
            "addPullRequestReviewThreadReply": self.reply_mutation,
            "resolveReviewThread": self.resolve_mutation,
        }
        result = graphql.graphql_sync(real_schema(), fields["query"], root, variable_values=fields.get("variables"))
        return result.formatted

    def find_thread(self, id):
        return next((pull, thread) for pull in self.pulls for thread in pull.threads if f"PRRT_{thread.id}" == id)

    def reply_mutation(self, info, input):
        pull, thread = self.find_thread(input["pullRequestReviewThreadId"])
        return {"comment": self.comment_node(self.post(pull, input["body"], thread))}

    def resolve_mutation(self, info, input):
        _, thread = self.find_thread(input["threadId"])
        self.resolve(thread)
        return {"thread": self.thread_node(thread)}

    def pull_node(self, info, number):
        pull = self.pulls[number - 1]
        return {
            "reviewThreads": connection(pull.threads, self.thread_node),
            "reviews": connection(pull.reviews, self.comment_node),
            "comments": connection(pull.comments, self.comment_node),
        }

    def thread_node(self, thread):
        return {
            "__typename": "PullRequestReviewThread",
            "id": f"PRRT_{thread.id}",
            "isResolved": thread.is_resolved,
            "isOutdated": thread.is_outdated,
            "path": thread.path,
            "line": None if thread.is_outdated else thread.line,
            "originalLine": thread.line,
            "comments": connection(thread.comments, self.comment_node),
        }

    def comment_node(self, comment):
        return {
            "id": f"C_{comment.id}",
            "body": comment.body,
            "url": f"{SITE}/pull/{self.pull.number}#comment-{comment.id}",
            "state": comment.state or "SUBMITTED",
            "diffHunk": "@@ -1,2 +1,3 @@\n+total = 0",
            "isMinimized": comment.is_hidden,
            "viewerDidAuthor": comment.author == VIEWER,
            "author": self.actor_node(comment.author),
            "editor": self.actor_node(comment.editor),
            "lastEditedAt": "2025-01-02T00:00:00Z" if comment.editor else None,
        }

    def actor_node(self, login):
        return login and {"__typename": "Bot" if login in self.bots else "User", "login": login}

    def commit_node(self, info, oid):
        nodes = [self.check_node(check) for check in self.checks_on(oid)]
        for name, state in self.statuses.items():
            nodes.append({"__typename": "StatusContext", "context": name, "state": state, "description": "It is red"})
        return {"__typename": "Commit", "statusCheckRollup": {"contexts": connection(nodes, dict)} if nodes else None}

    def check_node(self, check):
        return {
            "__typename": "CheckRun",
            "databaseId": check.id,
            "name": check.name,
            "conclusion": {"failed": "FAILURE", "passed": "SUCCESS", "allowed-to-fail": "NEUTRAL"}[check.outcome],
            "permalink": f"{SITE}/runs/{check.id}",
            "checkSuite": {"workflowRun": {"event": "pull_request", "workflow": {"name": "CI"}}},
        }
