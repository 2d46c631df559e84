"""The spec that `frontier draft` gives to the planner, and the arguments that it refuses."""

from pathlib import Path

import pytest

from frontier.errors import Refusal
from frontier.importers.drafts.spec import gather_spec
from frontier.importers.drafts.target import find_writable_directory, read_target

SPEC = "# Lending\n\nMembers borrow tools.\n"
FILES = {
    "feature/spec.md": SPEC,
    "kiro/tasks.md": "- [ ] 1. Do it\n",
    "blank/spec.md": "\n",
    "broken/01-a.md": "# A\n\nBlocked by: 02\n",
    "broken/01-a/01-b.md": "# B\n\nStatus: ready\n",
    "huge.txt": "x" * 1_000_001,
}


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    root = tmp_path / "repo"
    (root / ".git").mkdir(parents=True)
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "wide.txt").write_text(SPEC, encoding="utf-16")
    monkeypatch.chdir(root)


def read_spec(directory, source=None, goal=None):
    find_writable_directory(Path(directory))
    target = read_target(Path(directory))
    return gather_spec(target.root, target.directory, Path.cwd(), source and Path(source), goal)


@pytest.mark.parametrize("option", ["goal", "source"])
@pytest.mark.parametrize(("directory", "saved"), [("plans/new one", "spec.md"), ("feature", "_spec-2.md")])
def test_a_given_spec_is_saved_once_and_overwrites_no_other(tmp_path, option, directory, saved):
    text = "Ladders go out for one day only.\n\nStatus: draft\n\n- [ ] Ladders"
    (tmp_path / "prd.txt").write_text(text)
    given = {option: text if option == "goal" else tmp_path / "prd.txt"}

    spec = read_spec(directory, **given)

    assert (spec.path, spec.is_new) == (Path(directory, saved).resolve(), True)
    document = spec.documents[spec.path]
    assert text in document and str(tmp_path) not in document
    assert ("this one counts" in document) == (saved != "spec.md")
    assert {path.name for path in spec.documents} == {"spec.md", saved}

    spec.path.parent.mkdir(parents=True, exist_ok=True)
    spec.path.write_text(document + "\n")
    again = read_spec(directory, **given)
    assert (again.path, again.documents, again.is_new) == (spec.path, spec.documents, False)


@pytest.mark.parametrize(
    ("directory", "options", "code", "where", "remedy"),
    [
        ("nowhere", {}, "no-spec", "nowhere", "spec.md"),
        ("kiro", {}, "no-spec", "kiro", "frontier draft kiro --from kiro/tasks.md"),
        ("blank", {}, "empty-file", "blank/spec.md", ""),
        ("new", {"goal": " "}, "empty-goal", "--goal", ""),
        ("new", {"source": "gone.md"}, "no-such-file", "gone.md", ""),
        ("new", {"source": "feature"}, "not-a-file", "feature", ""),
        ("new", {"source": "wide.txt"}, "not-utf8", "wide.txt:1", "UTF-8"),
        ("new", {"source": "huge.txt"}, "file-too-large", "huge.txt", ""),
        ("feature/spec.md", {}, "not-a-directory", "feature/spec.md", ""),
        ("feature/spec.md/below", {"goal": "x"}, "not-a-directory", "feature/spec.md", ""),
        ("broken", {"goal": "x"}, "unknown-blocker", "broken/01-a.md:3", ""),
        ("broken/01-a", {"goal": "x"}, "part-of-feature", "broken/01-a", "Give broken."),
        ("broken/issues", {"goal": "x"}, "part-of-feature", "broken/issues", "Give broken."),
    ],
)
def test_wrong_arguments_are_refused(directory, options, code, where, remedy):
    with pytest.raises(Refusal) as refusal:
        read_spec(directory, **options)
    (problem,) = refusal.value.problems
    assert (problem.code, problem.where) == (code, where) and remedy in problem.remedy
    assert not Path("new").exists()
