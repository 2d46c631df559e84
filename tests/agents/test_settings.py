"""Reading a repository's settings for an agent, and the schemas of reports. No real CLI runs here."""

import json

import pytest

from frontier.agents import reports
from frontier.agents.accepted import AcceptedFiles
from frontier.agents.protocol import Access, Call
from frontier.agents.registry import make_agent
from frontier.agents.schemas import make_strict, schema_for
from frontier.agents.settings import parse_settings
from frontier.config import BUILT_IN_AGENTS, Config
from frontier.git.repo import Repo
from frontier.model.reports import Role

FILES = (".claude/settings.json", "opencode.json", ".gemini/settings.json", ".codex/rules/team.rules")


def call_in(project, access):
    repo, tree = Repo.find(project.root), project.stage / "tree"
    tree.mkdir(exist_ok=True)
    return Call(
        access, tree, project.stage, repo.common_dir, project.stage, accepted=AcceptedFiles(repo, project.commit())
    )


def test_the_commit_counts_and_the_checkout_only_for_what_it_lacks(project):
    project.write("rules/a", "committed")
    (project.root / "rules/link").symlink_to("a")
    accepted = AcceptedFiles(Repo.find(project.root), project.commit())
    project.write("rules/b", "local")
    project.write("rules/a", "edited")
    found = {name: accepted.read(f"rules/{name}") for name in accepted.names("rules")}
    assert found == {"a": b"committed", "b": b"local", "link": b"edited"}
    assert (accepted.read("gone"), accepted.read("rules"), accepted.names("check.sh")) == (b"", b"", [])


def test_comments_and_last_commas_go_but_not_from_strings():
    text = '\ufeff{"a": "Read(//x/**/y), ]", // one\n "b": [1, /* two */], "c": "\\"//",}'
    assert parse_settings(text.encode()) == {"a": "Read(//x/**/y), ]", "b": [1], "c": '"//'}


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[1]",
        '{"permissions": {"deny": [1]}, "permission": {"bash": 1}, "tools": [], "hooks": 1, "sandbox": 1, "env": []}',
        '{"hooks": {"PreToolUse": [1, {"hooks": [1, {"command": 1, "args": 1}]}], "BeforeTool": [null]}}',
    ],
)
def test_settings_in_any_shape_do_not_stop_a_launch(project, text):
    for path in FILES:
        project.write(path, text)
    for access in Access:
        call = call_in(project, access)
        assert all(make_agent(name, Config(), project.root).launch(call).argv for name in BUILT_IN_AGENTS)


def test_codex_rules_are_never_restored_through_a_link(project):
    project.write(".codex/rules/team.rules", "accepted")
    call = call_in(project, Access.RUN)
    (project.stage / "elsewhere").mkdir()
    (call.cwd / ".codex").symlink_to(project.stage / "elsewhere")
    make_agent("codex", Config(), project.root).launch(call)
    assert [path.read_text() for path in call.cwd.glob(".codex/rules/*")] == ["accepted"]
    assert not list((project.stage / "elsewhere").iterdir())


def example(schema):
    if "properties" in schema:
        assert schema["required"] == list(schema["properties"])
        assert schema["additionalProperties"] is False
        return {key: example(value) for key, value in schema["properties"].items()}
    if "items" in schema:
        return [example(schema["items"])]
    if "anyOf" in schema:
        return example(schema["anyOf"][0])
    return schema.get("enum", ["text" if schema["type"] == "string" else 1])[0]


@pytest.mark.parametrize("role", Role)
def test_a_report_that_fits_its_schema_is_read_in_full(role):
    data = example(make_strict(schema_for(role)))
    report = reports.parse(role, json.dumps(data))
    assert {key for key, value in vars(report).items() if value} == set(data)
