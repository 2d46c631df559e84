"""A mock of GitLab's REST API."""

import re
import zlib

from support.forges.mock import FORK, LIMIT_ENDS, REPO, VIEWER, MockForge
from support.forges.serving import NOT_FOUND, Answer

PROJECT_ID = 7
_ACCESS_LEVELS = {"admin": 40, "write": 30, "read": 20}


def user_id(login):
    return zlib.crc32(login.encode())


def page_of(values, request):
    size, page = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
    following = page + 1 if len(values) > size * page else ""
    return Answer(values[size * (page - 1) : size * page], 200, {"X-Next-Page": following})


class MockGitLab(MockForge):
    """`quick_actions` holds each line that was posted and that GitLab could have obeyed."""

    kind, host_variable, token_variable = "gitlab", "GITLAB_HOST", "GITLAB_TOKEN"

    def __init__(self):
        super().__init__()
        self.quick_actions = []

    @property
    def host(self):
        return f"127.0.0.1:{self.port}"

    @property
    def remote_url(self):
        return f"http://{self.host}/{REPO}.git"

    def client_variables(self):
        return {"GITLAB_HOST": self.host, "API_PROTOCOL": "http", "GLAB_API_PROTOCOL": "http"}

    def answer_limited(self, request):
        return Answer(b"Retry later\n", 429, {"RateLimit-Remaining": 0, "RateLimit-Reset": LIMIT_ENDS})

    def answer(self, request):
        for name in ("body", "description"):
            self.quick_actions += re.findall(r"(?m)^/[a-z].*", request.fields.get(name, ""))
        match request.path.removeprefix("/api/v4/").split("/"):
            case ["user"]:
                return Answer(self.user_json(VIEWER))
            case "users", id:
                return Answer({"bot": int(id) in map(user_id, self.bots)})
            case "projects", project if project == FORK.replace("/", "%2F"):
                parent = {"id": PROJECT_ID, "web_url": f"http://{self.host}/{REPO}"}
                return Answer({"id": PROJECT_ID + 1, "forked_from_project": parent})
            case "projects", project, "merge_requests" if project == str(PROJECT_ID + 1) and request.method == "GET":
                return page_of([], request)
            case "projects", project, *rest if project in (str(PROJECT_ID), REPO.replace("/", "%2F")):
                return self.answer_for_project(request, rest)
        return NOT_FOUND

    def answer_for_project(self, request, path):
        match request.method, *path:
            case ("GET",):
                return Answer({"id": PROJECT_ID, "default_branch": "main"})
            case "GET", "members", "all", id:
                levels = {user_id(login): _ACCESS_LEVELS[name] for login, name in self.permissions.items()}
                return Answer({"access_level": levels[int(id)], "state": "active"}) if int(id) in levels else NOT_FOUND
            case "GET", "merge_requests":
                assert request.query["state"] == "opened"
                found = [pull for pull in self.pulls if pull.is_open and pull.branch == request.query["source_branch"]]
                return page_of([self.pull_json(pull) for pull in found], request)
            case "POST", "merge_requests":
                values = [request.fields[name] for name in ("source_branch", "target_branch", "title", "description")]
                pull = self.open(*values, request.fields["title"].startswith("Draft: "))
                return Answer(self.pull_json(pull), 201) if pull else Answer({"message": ["It is not valid"]}, 409)
            case _, "merge_requests", number, *rest:
                return self.answer_for_pull(request, self.pulls[int(number) - 1], rest)
            case "GET", "pipelines", number, "jobs":
                assert request.query["scope[]"] == "failed"
                latest = {check.name: check for check in self.checks_on(self.pipeline_commit(int(number)))}
                return page_of([self.job_json(job) for job in latest.values() if job.outcome != "passed"], request)
            case "GET", "pipelines", _, "bridges":
                return page_of([], request)
            case "GET", "jobs", id, "trace":
                check = next(check for check in self.checks if check.id == int(id))
                return NOT_FOUND if check.log is None else Answer(self.job_log(check).encode())
        return NOT_FOUND

    def answer_for_pull(self, request, pull, path):
        threads = {f"{thread.id:040x}": thread for thread in pull.threads}
        match request.method, *path:
            case ("GET",):
                return Answer(self.pull_json(pull) | {"head_pipeline": self.pipeline_json()})
            case ("PUT",):
                self.describe(pull, request.fields["description"])
                return Answer(self.pull_json(pull))
            case "GET", "discussions":
                reviews = [review for review in pull.reviews if review.state != "PENDING" and review.body]
                discussions = [self.thread_json(pull, thread) for thread in pull.threads]
                return page_of(discussions + [self.comment_json(one) for one in reviews + pull.comments], request)
            case "POST", "notes":
                return Answer(self.note_json(self.post(pull, request.fields["body"])), 201)
            case "POST", "discussions", id, "notes" if id in threads:
                return Answer(self.note_json(self.post(pull, request.fields["body"], threads[id])), 201)
            case "PUT", "discussions", id if id in threads and request.fields["resolved"]:
                self.resolve(threads[id])
                return Answer(self.thread_json(pull, threads[id]))
        return NOT_FOUND

    def pull_json(self, pull):
        return {
            "iid": pull.number,
            "web_url": f"http://{self.host}/{REPO}/-/merge_requests/{pull.number}",
            "title": pull.title,
            "description": pull.body or None,
            "target_branch": pull.base,
            "sha": self.head_of(pull.branch),
            "source_project_id": PROJECT_ID + 1 if pull.is_from_fork else PROJECT_ID,
            "target_project_id": PROJECT_ID,
        }

    def user_json(self, login):
        return {"id": user_id(login), "username": login}

    def note_json(self, comment):
        author = self.user_json(comment.author or "ghost")
        return {"id": comment.id, "body": comment.body, "author": author, "system": comment.is_hidden}

    def comment_json(self, comment):
        return {"id": f"{comment.id:040x}", "individual_note": True, "notes": [self.note_json(comment)]}

    def thread_json(self, pull, thread):
        commit = "0" * 40 if thread.is_outdated else self.head_of(pull.branch)
        position = {"head_sha": commit, "new_path": thread.path, "new_line": thread.line, "old_line": None}
        shared = {"resolvable": True, "resolved": thread.is_resolved, "position": position}
        notes = [self.note_json(comment) | shared for comment in thread.comments if comment.state != "PENDING"]
        return {"id": f"{thread.id:040x}", "individual_note": False, "notes": notes}

    def pipeline_json(self):
        """Return the newest pipeline, which may be an earlier commit's. It has the number of its last job."""
        if not self.checks:
            return None
        return {"id": self.checks[-1].id, "project_id": PROJECT_ID, "sha": self.checks[-1].commit, "ref": "branch"}

    def pipeline_commit(self, number):
        return next(check.commit for check in self.checks if check.id == number)

    def job_json(self, check):
        return {
            "id": check.id,
            "name": check.name,
            "web_url": f"http://{self.host}/{REPO}/-/jobs/{check.id}",
            "allow_failure": check.outcome == "allowed-to-fail",
            "failure_reason": "script_failure",
        }

    def job_log(self, check):
        lines = ["section_start:1:step_script\r\x1b[0K\x1b[32;1m$ make test\x1b[0;m", *check.log.splitlines()]
        lines += ["section_end:2:step_script\r\x1b[0Ksection_start:2:cleanup_file_variables\r\x1b[0K"]
        lines += [*["Post job cleanup."] * 70, "\x1b[31;1mERROR: Job failed: exit code 1\x1b[0;m"]
        return "".join(f"2025-01-01T00:00:00.123456Z 01O {line}\n" for line in lines)
