"""The commands, settings, links and paths that the docs show are real."""

import dataclasses
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from frontier import config
from frontier.cli import main
from frontier.tickets.feature import read_feature

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page, kind):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ())) if token.type == kind]


def code(page):
    lines = [line for fence in tokens(page, "fence") if fence.info == "sh" for line in fence.content.splitlines()]
    return lines + [span.content for span in tokens(page, "code_inline")]


def commands(command=main, name="frontier"):
    if not isinstance(command, click.Group):
        return {name: command}
    children = ((child, command.get_command(None, child)) for child in command.list_commands(None))
    return {full: leaf for child, found in children for full, leaf in commands(found, f"{name} {child}").items()}


def flags(command):
    return {flag for param in command.params for flag in param.opts if flag.startswith("-")}


@each_page
def test_every_command_shown_exists_with_its_flags(page):
    known = commands()
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for line in code(page):
        if re.match(r"frontier [a-z]", line):
            words = shlex.split(line, comments=True)
            named = [name for name in known if words[: name.count(" ") + 1] == name.split()[: len(words)]]
            assert named, line
            assert {word for word in words if re.match("--?[a-z]", word)} <= flags(known[named[0]]) | {"--help"}, line
        elif match := re.match(r"make (?:-s )?([\w-]+)", line):
            assert match[1] in targets, line
        elif re.match(r"\w+/[\w/]*\.py$|(tests|src)/[\w/.]*$", line) and page.name in ("safety.md", "architecture.md"):
            assert (ROOT / line).exists() or (ROOT / "src/frontier" / line).exists(), line


@each_page
def test_every_settings_example_loads(page, tmp_path):
    for fence in tokens(page, "fence"):
        if fence.info == "toml":
            (tmp_path / "frontier.toml").write_text(fence.content)
            assert config.load(tmp_path) != config.Config(), fence.content


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for token in (*tokens(page, "link_open"), *tokens(page, "image")):
        path, _, anchor = (token.attrs.get("href") or token.attrs["src"]).partition("#")
        if "://" not in path:
            target = page.parent / path if path else page
            assert target.exists(), path
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.attrs["href"] for link in tokens(ROOT / "README.md", "link_open")}
    assert set(PAGES[1:]) <= linked


def test_the_reference_has_every_command_with_exactly_its_flags():
    shared = set(re.findall(r"`(--[\w-]+)`", REFERENCE.partition("The shared flags are")[2].partition(". ")[0][:130]))
    for name, command in commands().items():
        (row,) = re.findall(rf"^\| `{name}\b[^|]*\|([^|]*)\|", REFERENCE, re.MULTILINE)
        shown = set(re.findall(r"`(--[\w-]+)`", row)) | (shared - {"--help"} if "shared" in row else set())
        assert shown == {flag for flag in flags(command) if flag.startswith("--")}, name


def test_the_reference_has_every_setting_with_its_default(tmp_path):
    table = REFERENCE.partition("## Settings")[2].partition("## JSON")[0]
    shown = dict(re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)` )?\|", table, re.MULTILINE))
    keys = set()
    for name, value in vars(config.Config()).items():
        keys |= {f"{name}.{inner}" for inner in vars(value)} if dataclasses.is_dataclass(value) else {name}
    assert set(shown) == keys
    (tmp_path / "frontier.toml").write_text("".join(f"{key} = {value}\n" for key, value in shown.items() if value))
    assert len(tomllib.loads((tmp_path / "frontier.toml").read_text())) > 10
    assert config.load(tmp_path) == config.Config()


def test_the_readmes_ticket_reads_as_it_looks(tmp_path):
    (fence,) = (fence for fence in tokens(ROOT / "README.md", "fence") if fence.info == "markdown")
    (tmp_path / "01-cart.md").write_text("# Cart\n\nStatus: done\n")
    (tmp_path / "02-totals.md").write_text(fence.content)
    ticket = read_feature(tmp_path).tickets[1]
    assert (ticket.state, ticket.blocked_by, len(ticket.criteria)) == ("ready", ("01",), 2)


def test_the_shell_completes_commands_and_the_version_is_the_changelogs():
    frontier = Path(sys.executable).with_name("frontier")
    env = os.environ | {"_FRONTIER_COMPLETE": "bash_complete", "COMP_WORDS": "frontier rel", "COMP_CWORD": "1"}
    assert subprocess.run([frontier], env=env, capture_output=True, text=True).stdout == "plain,relay\n"
    version = subprocess.run([frontier, "--version"], capture_output=True, text=True).stdout.split()[-1]
    releases = re.findall(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)
    assert version in releases
    assert releases[0] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_guide_prints_what_it_shows(tmp_path):
    def timeless(line):
        return re.sub(r"^\d\d:\d\d:\d\d | \(\d+s\)$", "", line.rstrip())

    project = tmp_path / "tally"
    subprocess.run([sys.executable, ROOT / "fixtures/demo/run.py", "--tutorial", project], check=True)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shown = "".join(fence.content for fence in tokens(ROOT / "docs/guide.md", "fence") if fence.info == "console")
    codes = []
    for step in re.split(r"(?m)^\$ ", shown)[1:]:
        command, *lines = step.splitlines()
        done = subprocess.run(command, shell=True, cwd=project, env=env, capture_output=True, text=True)
        printed = (done.stdout + done.stderr).splitlines()
        assert set(map(timeless, lines)) - {"…", ""} <= set(map(timeless, printed)), command
        codes.append(done.returncode)
    assert [code for code in codes if code] == [3]
