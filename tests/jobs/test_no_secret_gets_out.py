"""Seeded: dummy secrets of many shapes go into every report, into output and into commits, and come out nowhere."""

import json
import random
import re
import shlex
import string

import pytest
import tomli_w

# Each part of a secret that must not be seen is a mark. Either half of one counts, so that a cut secret is noticed.
SHAPES = [
    "dummy_{}",
    "/{}+{}/A=",
    '{}"\\{}',
    "{} é {}",
    "{}\n{}",
    "{}\r\n{}",
    "-----BEGIN PRIVATE KEY-----\n{}\n{}\n{}\n-----END PRIVATE KEY-----\n",
]
FILES = {
    ".env": lambda values: "\ufeff" + "".join(f"export {k}={_json(v)}\r\n" for k, v in values.items()),
    "local.yml": lambda values: "".join(f"{k}: |-\n  " + "\n  ".join(v.splitlines()) + "\n" for k, v in values.items()),
    "local.json": lambda values: json.dumps({"shop": values}),
    "local.toml": tomli_w.dumps,
}


def _json(value):
    return json.dumps(value, ensure_ascii=False)


class Spill:
    def __init__(self, project, monkeypatch, seed):
        self.project = project
        self.random = random.Random(seed)
        self.marks = []
        self.secrets = []
        for name, value in self._some().items():
            monkeypatch.setenv(name, value)
        for file, write in FILES.items():
            project.write(file, write(self._some()))
        project.write(".gitignore", "\n".join(FILES))
        project.configure(copy=list(FILES))

    def _mark(self):
        self.marks.append("Q7" + "".join(self.random.choices(string.ascii_letters + string.digits, k=22)))
        return self.marks[-1]

    def _some(self):
        values = [shape.format(*(self._mark() for _ in range(shape.count("{}")))) for shape in SHAPES]
        self.secrets += values
        return {f"SHOP_{n}_TOKEN": value for n, value in enumerate(values)}

    def text(self, count=4):
        """Secrets as an agent might quote them."""
        ways = [str, json.dumps, lambda s: s.replace("\n", "\n    "), lambda s: max(s.splitlines(), key=self._marks_in)]
        quoted = (self.random.choice(ways)(secret) for secret in self.random.sample(self.secrets, count))
        return "Saw " + " and ".join(quoted)

    def _marks_in(self, text):
        return sum(mark in text for mark in self.marks)

    def printing(self):
        return f"printf '%s\\n' {shlex.quote(self.text(len(self.secrets)))}"

    def report(self, **fields):
        data = json.dumps(fields, ensure_ascii=self.random.random() < 0.5)
        data = data.replace("Q7", self.random.choice(["Q7", "\\u00517"]))  # JSON may escape any character
        return f"{self.printing()}; {self.printing()} >&2; echo '{{\"a\": 1}}'; report {shlex.quote(data)}"

    def work(self, status="done"):
        lists = {
            key: [self.text(), {self.text(): [self.text()]}] for key in ("deviations", "uncertain", "dependencies")
        }
        return self.report(status=status, summary=self.text(), **lists)

    def judgement(self, verdict):
        return self.report(criteria=[{"n": n, "verdict": verdict, "evidence": self.text()} for n in range(1, 4)])

    def review(self, verdict, file):
        severity = "minor" if verdict == "SHIP" else "blocker"
        findings = [{"file": file, "severity": severity, "text": self.text()}]
        if verdict == "SHIP":
            findings.append({"file": self.text(1), "severity": "minor", "text": [self.text()]})
        rulings = [{"n": n, "verdict": "fixed", "evidence": self.text()} for n in range(1, 4)]
        return self.report(verdict=verdict, summary=self.text(), findings=findings, rulings=rulings)

    def commit(self):
        """One secret, in a message or in a file that a later commit deletes."""
        text = shlex.quote(self.text(1))
        if self.random.random() < 0.5:
            return f"git commit -q --allow-empty -m {text}"
        return f"put oops.txt {text}; commit; rm oops.txt; commit"

    def assert_none_got_out(self, *commands):
        project = self.project
        places = {"the branch": project.git("log", "--patch", "--format=raw", "main")}
        markdown = ["report", "--markdown", f"{project.stage}/out.md"]
        for command in (*commands, markdown, ["status"], ["report"], ["report", "--json"], ["logs"]):
            result = project.frontier(*command) if isinstance(command, list) else command
            assert result.code != 2, result
            places[str(command)[:40]] = result.out + result.err
        files = [*project.root.glob(".git/frontier/runs/*/ledger.jsonl"), *project.root.glob(".frontier/**/*.md")]
        places |= {str(file): file.read_text() for file in (*files, *project.stage.glob("out.*"))}
        halves = re.compile("|".join(half for mark in self.marks for half in (mark[2:12], mark[-10:])))
        for place, text in places.items():
            found = halves.search(text)
            assert not found, f"{place}: {text[max(found.start() - 200, 0) : found.end() + 50]}"
        assert "[secret]" in json.dumps(project.ledger())


def reports(project):
    return [flag for kind in ("html", "junit") for flag in (f"--{kind}", f"{project.stage}/out.{kind}")]


@pytest.fixture
def spill(project, monkeypatch, either_fence):
    return Spill(project, monkeypatch, seed=15 + either_fence)


def test_from_a_feature(project, spill):
    both = "printf 'one\\ntwo\\n' > list.txt; commit"
    project.write("list.txt", "")
    for id in ("01", "02", "03"):
        project.ticket(id)
    (project.stage / "print.sh").write_text(spill.printing())
    project.check('sh "$STAGE/print.sh"; test ! -e red.txt')
    project.configure(jobs=3)
    project.script(
        {
            "worker:01": [f"await 02; put list.txt one; put red.txt; {spill.work()}", f"rm red.txt; {spill.work()}"],
            "worker:02": [
                f"signal 02; put list.txt two; commit; await_landed 01; {spill.work()}",
                f"git reset -q main; {both}; {spill.work()}",
            ],
            "worker:03": f"put t03.txt; {spill.work()}",
            "judge:03": [spill.judgement("needs-human")],
        },
        resolver=f"{both}; {spill.commit()}; {spill.work()}",
        judge=spill.judgement("met"),
        reviewer=spill.review("NEEDS_WORK", "list.txt"),
        lead=[spill.review("NEEDS_WORK", "list.txt"), spill.review("SHIP", "list.txt")],
        fixer=[f"put fix.txt; {spill.commit()}; {spill.work()}", f"git reset -q main; {spill.work()}"],
    )
    project.commit()

    result = project.frontier("run", "feature", *reports(project))

    assert {call["role"] for call in project.calls()} == {"worker", "resolver", "judge", "reviewer", "lead", "fixer"}
    assert "fix.txt" in project.files() and project.read("list.txt") == "one\ntwo\n", result
    assert all("must stay private" in project.calls(who)[1]["prompt"] for who in ("worker:02", "fixer"))
    spill.assert_none_got_out(result)


@pytest.mark.slow
def test_from_tickets_that_fail(project, spill):
    for id in ("01", "02", "03", "04", "05"):
        project.ticket(id)
    (project.stage / "print.sh").write_text(spill.printing())
    project.hook("pre-commit", f"test ! -e t04.txt || {{ sh {project.stage}/print.sh; exit 1; }}")
    project.configure(follow_ups=0)
    project.script(
        {
            "worker:01": spill.work("needs-triage"),
            "worker:02": f"{spill.printing()} >&2; exit 1",
            "worker:03": spill.report(status=spill.text()),
            "worker:04": "put t04.txt",
        },
        judge=spill.judgement("unmet"),
    )
    project.commit()

    result = project.run(*reports(project))

    assert result.code == 1 and not project.merges(), result
    spill.assert_none_got_out(result)


@pytest.mark.slow
def test_from_a_relay(project, spill):
    legs = [f"put one.txt; {spill.work('checkpoint')}", f"{spill.commit()}; {spill.work()}"]
    project.script(relay=[*legs, f"git reset -q main; {spill.work()}"])
    project.script(judge=spill.judgement("met"), reviewer=spill.review("SHIP", "one.txt"))
    project.commit()
    assert project.frontier("relay", "new", "tidy", "--goal", "Tidy the shed.").code == 0

    result = project.frontier("relay", "run", "tidy", "--yes", "--json")

    assert "one.txt" in project.files() and "[secret]" in project.read(".frontier/relays/tidy/log.md"), result
    spill.assert_none_got_out(result)
