"""A remote with LFS and a pull-request API on loopback, and just enough of each CI service to run the real YAML."""

import base64
import contextlib
import json
import os
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template

import yaml

from frontier.forge import description
from support.fork_server import forking_venv

ROOT = Path(__file__).parents[2]
TOKEN, JOB_TOKEN = "push-token-8d1f", "job-token-41c7"  # the second can only read
BRANCH, RETAINED = "frontier-feature", "frontier/feature/02-part"
BUSY = "signal busy; await never"
STAGES = [".pre", "build", "test", "deploy", ".post"]


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        scheme, _, secret = self.headers.get("Authorization", "").partition(" ")
        token = base64.b64decode(secret).decode().partition(":")[2] if scheme == "Basic" else secret
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reads = "git-upload-pack" in self.path or b'"download"' in body or self.requestline.startswith("GET /lfs/")
        if token not in (TOKEN, JOB_TOKEN):
            return self.send(401, b"", {"WWW-Authenticate": "Basic"})
        if token == JOB_TOKEN and not reads:
            return self.send(403, b"", {})
        if self.path.startswith("/api/"):
            return self.send(200, json.dumps(self.api(json.loads(body or "{}"))).encode(), {})
        if "/lfs/" in self.path:
            return self.send(200, self.lfs(body), {"Content-Type": "application/vnd.git-lfs+json"})
        path, _, query = self.path.partition("?")
        cgi = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command, "REMOTE_USER": "ci"}
        cgi |= {"GIT_PROJECT_ROOT": str(self.server.root), "GIT_HTTP_EXPORT_ALL": "1", "PATH": os.environ["PATH"]}
        cgi |= {"CONTENT_TYPE": self.headers.get("Content-Type", "")}
        cgi |= {"HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", "")}
        answer = subprocess.run(["git", "http-backend"], input=body, env=cgi, capture_output=True).stdout
        head, _, content = answer.partition(b"\r\n\r\n")
        return self.send(200, content, dict(line.split(": ") for line in head.decode().splitlines()))

    do_GET = do_POST = do_PUT = do_PATCH = respond

    def api(self, fields):
        pulls = self.server.pulls
        if self.command == "GET":
            return pulls
        if self.command == "POST":
            pulls.append({"number": 7, "iid": 7, "html_url": "pull/7", "web_url": "pull/7"})
            pulls[-1] |= {"sha": "0" * 40, "source_project_id": 1, "target_project_id": 1}
            for side in {"head", "base"} & set(fields):
                fields[side] = {"ref": fields[side], "sha": "0" * 40, "repo": {"full_name": "owner/app"}}
        else:
            assert self.path.endswith("/7")
        pulls[-1] |= fields
        return pulls[-1]

    def lfs(self, body):
        stored, id = self.server.large_files, self.path.rpartition("/")[2]
        if self.command == "PUT":
            stored[id] = body
            return b""
        if self.command == "GET":
            return stored[id]
        asked = json.loads(body)
        for one in asked.get("objects", ()):
            if asked["operation"] == "upload" or one["oid"] in stored:
                one["actions"] = {asked["operation"]: {"href": f"http://{self.headers['Host']}/lfs/{one['oid']}"}}
            else:
                one["error"] = {"code": 404, "message": "No such object"}
        return json.dumps({"objects": asked.get("objects", [])}).encode()

    def send(self, status, content, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


@dataclass
class Outcome:
    artifacts: Path
    code: int = 0  # of the first step that failed
    log: str = ""
    outputs: dict = field(default_factory=dict)

    def __repr__(self):
        return f"exit {self.code}\n{self.log[-8000:]}"


class Service:
    """Each job gets a new machine: an empty HOME, and a shallow, detached checkout at the same path as the last.

    The steps that install software are left out, and `venv` is used in place of what they would install. Its steps
    are forks. The tests that replace it by one with a clock start every step afresh, as a real job does.
    """

    def __init__(self, project, directory):
        self.directory, self.machine, self.cache = directory, directory / "machine", directory / "cache"
        self._resources = contextlib.ExitStack()
        self.venv = self._resources.enter_context(forking_venv())
        self.step = None  # the process of the latest step
        self.remote, self.checkout = directory / "owner/app.git", self.machine / "app"
        project.git("clone", "-q", "--bare", ".", str(self.remote))
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.root, self.server.pulls = directory, []
        self.large_files = self.server.large_files = {}
        self.gitconfig = "[credential]\nhelper = store\n"
        self.url, self.pulls, self.jobs = f"http://127.0.0.1:{self.server.server_port}", self.server.pulls, 0
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
        self._resources.close()

    def git(self, *args):
        return subprocess.check_output(["git", "-C", self.remote, *args], text=True).strip()

    def boot(self, origin, *settings):
        self.jobs += 1
        shutil.rmtree(self.machine, ignore_errors=True)
        (self.machine / "home").mkdir(parents=True)
        (self.machine / "home/.gitconfig").write_text(self.gitconfig)
        (self.machine / "frontier-venv").symlink_to(self.venv)
        subprocess.run(["git", "clone", "-q", "--depth=1", self.remote.as_uri(), self.checkout], check=True)
        for args in (["switch", "-q", "--detach"], ["config", "remote.origin.url", origin], *settings):
            subprocess.run(["git", *args], cwd=self.checkout, check=True)

    def save_cache(self, path):
        """It takes the place of the last one. Nothing is saved if there are no files."""
        if any(Path(path).glob("*")):
            shutil.rmtree(self.cache, ignore_errors=True)
            copy(path, self.cache)

    def shell(self, outcome, script, env):
        env = os.environ | {"HOME": str(self.machine / "home")} | env
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.step = subprocess.Popen(["bash", "-eo", "pipefail", "-c", script], cwd=self.checkout, env=env, **pipes)
        log, _ = self.step.communicate()
        assert "Traceback" not in log, log
        outcome.log += log
        outcome.code = outcome.code or self.step.returncode
        return self.step.returncode


def copy(source, target):
    if Path(source).exists():
        shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)


class GitHub(Service):
    def run(self, args="", settings=(), **inputs):
        action = yaml.safe_load((ROOT / "action.yml").read_text())
        self.boot(f"{self.url}/owner/app", *settings)
        outcome, output = Outcome(self.directory / f"artifacts-{self.jobs}"), self.machine / "output"
        github = {"server_url": self.url, "repository": "owner/app", "token": TOKEN, "ref_name": "main"}
        context = {f"github.{name}": value for name, value in github.items()} | {"runner.temp": str(self.machine)}

        def fill(text):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context.get(match[1], ""), text)

        defaults = {name: fill(spec.get("default", "")) for name, spec in action["inputs"].items()}
        context |= {f"inputs.{k}": v for k, v in (defaults | {"feature": "feature", "args": args} | inputs).items()}
        runner = {"RUNNER_TEMP": str(self.machine), "GITHUB_ACTIONS": "true", "GITHUB_OUTPUT": str(output)}
        runner |= {"GITHUB_API_URL": f"{self.url}/api", "GITHUB_REPOSITORY": "owner/app"}
        for step in action["runs"]["steps"]:
            assert step.get("if") in (None, "always() && steps.start.outcome == 'success'")
            id, uses = step.get("id"), step.get("uses", "").partition("@")[0]
            if id in ("python", "install") or (outcome.code and not ("if" in step and context.get("started"))):
                continue
            if uses:
                path = fill(step["with"]["path"])
                if uses == "actions/cache/save":
                    self.save_cache(path)
                else:
                    copy(*((self.cache, path) if uses == "actions/cache/restore" else (path, outcome.artifacts)))
                continue
            assert "${{" not in step["run"]
            output.write_text("")
            code = self.shell(outcome, step["run"], runner | {k: fill(v) for k, v in step["env"].items()})
            context |= {"started": code == 0} if id == "start" else {}
            lines = (line.partition("=") for line in output.read_text().splitlines())
            context |= {f"steps.{id}.outputs.{name}": value for name, _, value in lines}
        outcome.outputs = {name: fill(spec["value"]) for name, spec in action["outputs"].items()}
        return outcome


class GitLab(Service):
    """`runner` is the runner's version, and `pipeline` the user's copy of the example."""

    runner = (19, 4)
    pipeline = ROOT / "examples/gitlab-ci.yml"

    def run(self, args="", in_publish=None, **variables):
        """The variables are given to every job, and those of `in_publish` only to the last."""
        *header, pipeline = yaml.safe_load_all(self.pipeline.read_text().replace("$[[ inputs.feature ]]", "feature"))
        if header:
            assert list(header[0]["spec"]["inputs"]) == ["feature"]
        else:
            variables["FEATURE"] = "feature"
        outcome = Outcome(self.directory / f"artifacts-{self.jobs}")
        (kept,) = pipeline["frontier-build"]["artifacts"]["paths"]
        jobs = [pipeline[job["extends"]] | job for name, job in pipeline.items() if name.startswith("frontier-")]
        for job in sorted(jobs, key=lambda job: STAGES.index(job["stage"])):
            if outcome.code and job["rules"][0].get("when") != "always":
                continue
            env = self.variables(job, {"FRONTIER_CI_ARGS": args} | variables)
            env |= (in_publish or {}) if job["stage"] == "deploy" else {}
            env |= self.check_out(env)
            cached = [self.checkout / path for path in job["cache"]["paths"]] if job["cache"] else []
            for path in cached:
                assert job["cache"]["when"] == "always"
                copy(self.cache, path)
            copy(outcome.artifacts, self.checkout / kept)
            for script in (job["script"], job.get("after_script", [])):
                self.shell(outcome, "\n".join(script), env)
            copy(self.checkout / kept, outcome.artifacts)
            for path in cached:
                self.save_cache(path)
        return outcome

    def variables(self, job, given):
        env = {"GITLAB_CI": "true", "CI_JOB_TOKEN": JOB_TOKEN}
        env |= {"CI_REPOSITORY_URL": with_job_token(f"{self.url}/owner/app.git")}
        env |= {"CI_PROJECT_DIR": str(self.checkout), "CI_PROJECT_URL": f"{self.url}/owner/app"}
        env |= {"CI_API_V4_URL": f"{self.url}/api", "CI_PROJECT_ID": "1", "CI_COMMIT_REF_NAME": "main"}
        env |= {name: Template(value).substitute(env | given) for name, value in job["variables"].items()}
        env |= {"FRONTIER_VENV": str(self.venv)}
        env |= {"FRONTIER_PUSH_TOKEN": TOKEN} if "environment" in job else {}
        return env | given

    def check_out(self, env):
        """Lay the checkout out as the runner does. Returns the variables that the runner adds for that."""
        origin = f"{self.url}/owner/app.git"
        has_token = env.get("FF_GIT_URLS_WITHOUT_TOKENS") != "true"
        submodules = [["submodule", "-q", "update", "--init"]] if "GIT_SUBMODULE_STRATEGY" in env else []
        if self.runner < (18, 6):
            # Relative submodules get their addresses from this one, token and all.
            self.boot(with_job_token(origin) if has_token else origin, *submodules)
            return {}
        beside = self.checkout.with_suffix(".tmp")
        included, seed = beside / ".gitlab-runner.ext.conf", beside / ".glr.gconf"
        self.boot(origin, ["config", "credential.interactive", "never"], ["config", "include.path", included])
        beside.mkdir()
        settings = "[http]\nextraHeader = X-Gitaly-Correlation-ID: 01ABC\n"
        if has_token:
            settings += "".join(f'[url "{with_job_token(url)}"]\ninsteadOf = {url}\n' for url in (origin, self.url))
        else:
            helper = '"!f() { test $1 != get || echo password=$CI_JOB_TOKEN; }; f"'
            settings += f'[credential "{self.url}"]\nhelper =\nhelper = {helper}\nusername = gitlab-ci-token\n'
        included.write_text(settings)
        for args in submodules:
            subprocess.run(["git", "-c", f"include.path={included}", *args], cwd=self.checkout, check=True)
        if has_token:
            return {}
        seed.write_text(f"[include]\npath = {self.machine}/home/.gitconfig\npath = {included}\n")
        return {"GIT_CONFIG_GLOBAL": str(seed)}


def with_job_token(url):
    return url.replace("//", f"//gitlab-ci-token:{JOB_TOKEN}@")


def run_and_cancel(project, ci, **inputs):
    """Run a job, and cancel it once a script has run `BUSY`."""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(ci.run, **inputs)
        project.wait_for("busy")
        ci.step.terminate()
    return running.result()


def uncommitted_files(project, ci, job, branch):
    """Return the uncommitted files that the job's artifact has for a branch. Their commit is left as FETCH_HEAD."""
    project.git("fetch", "-q", str(ci.remote), "refs/heads/*:refs/remotes/ci/*")
    project.git("fetch", "-q", str(job.artifacts / "uncommitted.bundle"), f"refs/frontier/uncommitted/{branch}")
    return project.git("diff", "--name-only", "FETCH_HEAD^", "FETCH_HEAD").split()


def pull_body(ci):
    """Return frontier's part of the pull request's description."""
    (pull,) = ci.pulls
    whole = pull.get("body") or pull["description"]
    return whole.partition(description.START)[2].partition(description.END)[0].strip() + "\n"


def pull_branches(ci):
    """Return the pull request's branch and its base."""
    (pull,) = ci.pulls
    if "head" in pull:
        return pull["head"]["ref"], pull["base"]["ref"]
    return pull["source_branch"], pull["target_branch"]
