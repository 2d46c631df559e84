import pytest

from frontier.model.footprint import EVERYWHERE, Footprint
from frontier.tickets.feature import read_feature
from frontier.tickets.footprint import resolve_boundary, resolve_footprint

FILES = ["frontier.toml", "src/Shop.Core/Shop.Core.csproj", "web/ui/package.json", "src/util/a.py", "docs/a.md"]


@pytest.mark.parametrize(
    ("boundary", "allowed", "refused"),
    [
        (["src/util"], "src/util/new/b.py", "src/utility.py"),
        (["./src\\util\\"], "src/util/a.py", "src/a.py"),
        (["docs"], "docs/b.md", "src/docs/b.md"),
        (["*.md"], "a.md", "docs/a.md"),
        (["src/**/*.{py,pyi}"], "src/a/b.pyi", "src/a/b.js"),
        (["app/[id]/*.tsx"], "app/[id]/a.tsx", "app/i/a.tsx"),
        (["Shop.Core"], "src/Shop.Core/A.cs", "src/Shop.Core.Tests/A.cs"),
        (["ui"], "web/ui/a.js", "src/ui/a.js"),
        (["Shop.New"], "src/Shop.New/A.cs", "src/Shop.Core/A.cs"),
        (["util"], "util/a.py", "src/util/a.py"),
        (["src", "!src/gen"], "src/a.py", "src/gen/a.py"),
        (["src/a", "!src"], "src/a/b.py", "src/b.py"),
        ([".", "!*.lock"], "a/b", "uv.lock"),
    ],
)
def test_footprints(boundary, allowed, refused):
    footprint = resolve_boundary(boundary, FILES)
    assert footprint.allows(allowed) and not footprint.allows(refused)


def test_naming_is_more_than_covering():
    assert resolve_boundary(["./frontier.toml"], FILES).names_exactly("frontier.toml")
    assert not any(
        resolve_boundary(boundary, FILES).names_exactly("frontier.toml") for boundary in (["."], ["*.toml"], [])
    )


def test_a_task_without_a_boundary_does_not_open_the_repository(write):
    files = {"01-a.md": "", "01-a/01-x.md": "## Boundary\n`docs`", "01-a/02-y.md": "", "02-b.md": ""}
    first, second = (resolve_footprint(ticket, FILES) for ticket in read_feature(write(files)).tickets)
    assert first.allows("docs/a.md") and not first.allows("src/a.py")
    assert second == EVERYWHERE and Footprint.union([first, second]).allows("src/a.py")


@pytest.mark.parametrize(
    ("entry", "refused"),
    [
        ("seeds", "app/db/seeds/a.sql"),
        ("seeds/", "app/db/seeds/b.sql"),
        ("keys.py", "app/keys.py"),
        ("*.sql", "app/a.sql"),
    ],
)
def test_a_bare_name_is_ruled_out_at_any_depth(entry, refused):
    footprint = resolve_boundary(["app", f"!{entry}"], ["app/db/seeds/a.sql", "app/keys.py"])
    assert footprint.allows("app/main.py") and not footprint.allows(refused)
