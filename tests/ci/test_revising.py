"""The workflow that revises after a review. Its own steps run, with the real gh against the mock forge."""

import re
import shutil
from collections import Counter

import pytest
import yaml

from support.ci import BRANCH, JOB_TOKEN, ROOT, TOKEN, GitHub, Handler, Outcome, copy
from support.forges.mock import REPO
from support.forges.serving import Answer
from support.second_day import rulings

WORKFLOW = yaml.safe_load((ROOT / "examples/github-revise.yml").read_text())
SITE = "http://github.localhost"
INSTALLING = ("Set up the fence", "Install the agent", "Install frontier")
with_gh = pytest.mark.parametrize("forge", ["gh"], indirect=True)


class Proxy(Handler):
    """Serves git under the mock forge's host name too."""

    def parse_request(self):
        is_valid = super().parse_request()
        self.path = re.sub(rf"^http://[^/]+/{REPO}", "/owner/app", self.path)
        return is_valid


class Revising(GitHub):
    """Each job has a new machine, and a token that can push only if its permissions say so."""

    def build_and_open(self, forge):
        """Build the feature with the action, and give the mock forge its pull request and a list of artifacts."""
        built = self.run()
        assert built.code == 0, built
        self.forge, self.artifacts, forge.heads = forge, Counter(), str(self.remote)
        forge.add_pull(BRANCH, title=self.pulls[0]["title"], body=self.pulls[0]["body"])
        self.server.RequestHandlerClass = Proxy
        self.gitconfig += f"[http]\nproxy = {self.url}\n"
        answer = forge.answer

        def answer_about_artifacts(request):
            if request.path == f"/repos/{REPO}/actions/artifacts":
                return Answer({"total_count": self.artifacts[request.query["name"]]})
            return answer(request)

        forge.answer = answer_about_artifacts

    def review(self, reviewer="maintainer", before_publishing=lambda: None):
        """Run the workflow as for a review that has been submitted."""
        outcome = Outcome(self.directory / f"review-{self.jobs}")
        pull = {"number": "1", "head.ref": BRANCH, "base.ref": "main"}
        context = {f"github.event.pull_request.{name}": value for name, value in pull.items()}
        context |= {"github.server_url": SITE, "github.repository": REPO, "github.event.review.user.login": reviewer}
        context |= {"runner.temp": str(self.machine)}
        decided = self.run_job("decide", dict(context), outcome)
        if decided.get("steps.decide.outputs.revise") == "true":
            self.run_job("revise", dict(context), outcome)
            before_publishing()
            self.run_job("publish", dict(context), outcome)
        return outcome

    def run_job(self, name, context, outcome):
        job, output, has_failed = WORKFLOW["jobs"][name], self.machine / "output", False
        self.boot(f"{SITE}/{REPO}")
        context["github.token"] = TOKEN if job["permissions"].get("contents") == "write" else JOB_TOKEN

        def fill(values):
            return {k: re.sub(r"\$\{\{ (\S+) \}\}", lambda m: context.get(m[1], ""), str(v)) for k, v in values.items()}

        env = fill(WORKFLOW["env"]) | {"GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": REPO, "no_proxy": ""}
        env |= {"RUNNER_TEMP": str(self.machine), "GITHUB_OUTPUT": str(output), "NO_PROXY": ""}
        context |= {f"env.{key}": value for key, value in env.items()}
        for step in job["steps"]:
            if "if" in step:
                key, value = re.fullmatch(r"always\(\) && (\S+) == '(\w+)'", step["if"]).groups()
            if step.get("name") in INSTALLING or (context.get(key) != value if "if" in step else has_failed):
                continue
            if "uses" in step:
                self.use(step["uses"].partition("@")[0], fill(step["with"]), outcome)
                continue
            output.write_text("")
            code = self.shell(outcome, step["run"], env | fill(step["env"]))
            has_failed = has_failed or code != 0
            context[f"steps.{step.get('id')}.outcome"] = "failure" if code else "success"
            lines = (line.partition("=") for line in output.read_text().splitlines())
            context |= {f"steps.{step.get('id')}.outputs.{key}": value for key, _, value in lines}
        return context

    def use(self, action, inputs, outcome):
        match action:
            case "actions/cache/restore":
                copy(self.cache, inputs["path"])
            case "actions/cache/save":
                self.save_cache(inputs["path"])
            case "actions/upload-artifact" if inputs["name"] == "frontier-report":
                copy(inputs["path"], outcome.artifacts)
            case "actions/upload-artifact":
                self.artifacts[inputs["name"]] += 1
            case "actions/download-artifact":
                copy(outcome.artifacts, inputs["path"])
            case _:
                assert action == "actions/checkout"


@pytest.fixture
def ci(project, serve, forge):
    project.write("feature/spec.md", "# Saved carts\n\nCustomers can keep a cart for later.\n")
    project.ticket("01")
    project.script(fixer='env > "$STAGE/seen"; git config --list >> "$STAGE/seen"; echo mended >> fix.txt; commit')
    service = serve(Revising)
    service.build_and_open(forge)
    return service


@pytest.fixture(autouse=True)
def scripted_agent(monkeypatch):
    """Leave out the example's agent and its budget, as the scripted agent reports no cost."""
    (env,) = (step["env"] for step in WORKFLOW["jobs"]["revise"]["steps"] if step.get("name") == "Revise")
    assert re.fullmatch(r"--agent claude --budget \d+", env["FRONTIER_CI_ARGS"])
    monkeypatch.setitem(env, "FRONTIER_CI_ARGS", "")


def test_only_the_job_without_agents_may_write_and_no_name_is_put_into_a_script():
    jobs = WORKFLOW["jobs"]
    steps = [step for job in jobs.values() for step in job["steps"]]

    assert WORKFLOW["permissions"] == {}
    assert [name for name, job in jobs.items() if "write" in job["permissions"].values()] == ["publish"]
    assert jobs["decide"]["if"].startswith("github.event.pull_request.head.repo.full_name == github.repository &&")
    assert "||" not in jobs["decide"]["if"]
    assert all(jobs[name]["if"].endswith("needs.decide.outputs.revise == 'true'") for name in ("revise", "publish"))
    assert not any("${{" in step.get("run", "") for step in steps)
    assert all(step["with"]["persist-credentials"] is False for step in steps if "checkout" in step.get("uses", ""))


def test_it_looks_for_the_cache_that_the_action_saves():
    action = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]
    steps = [step for job in (action, *WORKFLOW["jobs"].values()) for step in job["steps"]]
    caches = [step["with"] for step in steps if "actions/cache" in step.get("uses", "")]
    (prefix,) = {cache["restore-keys"] for cache in caches if "restore-keys" in cache}

    assert len({cache["path"] for cache in caches}) == 1 and all(cache["key"].startswith(prefix) for cache in caches)


@with_gh
@pytest.mark.slow
@pytest.mark.local_only
def test_each_review_is_answered_once_until_the_rounds_are_used_up(project, forge, ci, monkeypatch):
    monkeypatch.setitem(WORKFLOW["env"], "MAX_ROUNDS", "2")
    assert forge.pull.title == "Saved carts"
    thread = forge.add_thread("Rename this.")
    assert "starts no round" in ci.review("stranger").log and not project.calls("fixer")

    first = ci.review()

    assert first.code == 0, first
    assert thread.is_resolved and f"Done in {forge.head_of(BRANCH)[:12]}" in forge.replies(thread)[0]
    assert "keep a cart for later" in forge.pull.body and "Part 01" in forge.pull.body
    seen = (project.stage / "seen").read_text() + first.log
    assert "FRONTIER_SLOT" in seen and TOKEN not in seen and JOB_TOKEN not in seen
    assert not (ci.machine / "home/.git-credentials").exists()

    calls, writes = len(project.calls()), list(forge.writes)
    assert (ci.review().code, len(project.calls()), forge.writes) == (0, calls, writes)  # which is no round

    shutil.rmtree(ci.cache)
    forge.add_comment("Test an empty cart.")
    evicted = ci.review()
    assert (evicted.code, len(forge.replies())) == (0, 2), evicted
    assert "Rename this." not in project.calls("fixer")[-1]["prompt"]
    assert "keep a cart for later" in forge.pull.body

    calls, writes = len(project.calls()), list(forge.writes)
    forge.add_comment("And a full one.")
    capped = ci.review()
    assert (capped.code, len(project.calls()), forge.writes) == (0, calls, writes), capped
    assert "2 of 2 rounds" in capped.log


@with_gh
@pytest.mark.slow
@pytest.mark.local_only
def test_a_failed_round_counts_and_is_not_paid_for_again(project, forge, ci):
    project.script({"judge:": rulings("unmet")})
    forge.add_thread("Rename this.")
    before = forge.head_of(BRANCH)

    failed = ci.review()

    assert (failed.code, forge.head_of(BRANCH), forge.replies()) == (1, before, []), failed
    calls = len(project.calls())
    again = ci.review()
    assert (len(project.calls()), ci.artifacts) == (calls, {"frontier-round-1": 1}), again


@with_gh
@pytest.mark.slow
@pytest.mark.local_only
@pytest.mark.parametrize("cause", ["colleague", "hook"])
def test_after_a_rejected_push_the_next_round_publishes_without_paying_again(project, forge, ci, cause):
    thread, hook = forge.add_thread("Rename this."), ci.remote / "hooks/pre-receive"

    def colleague_pushes():
        project.git("fetch", "-q", str(ci.remote), BRANCH)
        project.git("switch", "-qc", "theirs", "FETCH_HEAD")
        project.write("polish.txt", "Polish.\n")
        project.commit("Polish")
        project.git("push", "-q", str(ci.remote), f"theirs:{BRANCH}")

    def reject_all():
        hook.write_text("#!/bin/sh\nexit 1\n")
        hook.chmod(0o755)

    rejected = ci.review(before_publishing=colleague_pushes if cause == "colleague" else reject_all)
    assert (rejected.code, forge.replies()) == (1, []), rejected
    hook.unlink(missing_ok=True)

    done = ci.review()

    assert (done.code, len(project.calls("fixer")), len(forge.replies(thread))) == (0, 1, 1), done
    files = ci.git("ls-tree", "--name-only", BRANCH).split()
    assert "fix.txt" in files and ("polish.txt" in files) == (cause == "colleague")
