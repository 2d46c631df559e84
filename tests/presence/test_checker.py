"""Which merges' work has left a branch. These are plain repositories: frontier is not run."""

import asyncio

import pytest

from frontier.git.repo import Repo
from frontier.presence import ancestry
from frontier.presence.ancestry import Ancestry
from frontier.presence.checker import PresenceChecker

MENU = "soup\nbread\ncheese\napples\n"
OVEN = "def bake():\n    heat(220)\n    wait(40)\n    return loaf\n"


class Kitchen:
    def __init__(self, project):
        self.git = project.git
        self._project = project
        self.merges = {}
        self.base = self.commit({"menu": MENU, "rota": "monday\n"})

    def commit(self, files):
        """A text of None deletes the file."""
        for path, text in files.items():
            if text is None:
                (self._project.root / path).unlink()
            else:
                self._project.write(path, text)
        return self._project.commit()

    def land(self, id, *commits):
        """Merge a worker's commits. Each is its files, or a function that makes it."""
        onto = self.git("rev-parse", "HEAD")
        for commit in commits:
            commit() if callable(commit) else self.commit(commit)
        message = f"Merge {id}\n\nFrontier-Ticket: kitchen/{id}\nFrontier-Base: {self.base}"
        self.merges[id] = self.git("commit-tree", "-p", onto, "-p", "HEAD", "-m", message, "HEAD^{tree}")
        self.git("reset", "-q", self.merges[id])

    def revert(self, name, *flags):
        self.git("revert", "--no-edit", "-m", "1", *flags, self.merges.get(name, name))

    def squash(self, files=None):
        self.git("reset", "-q", self.base)
        self.commit(files or {})

    def rebase(self, *flags):
        """Move the history onto a new commit."""
        self.git("switch", "-q", "--detach", self.base)
        old, self.base = self.base, self.commit({"upstream": self.base})
        self.git("rebase", "-q", *flags, "--onto", self.base, old, "main")

    def declare_done(self, id):
        self.git("commit", "--allow-empty", "-m", "It is done", "-m", f"Frontier-Done: {self.merges[id][:12]}")

    def gone(self, root=None):
        repo = Repo.find(root or self._project.root)
        presence = PresenceChecker(repo, Ancestry(repo.objects, self.git("rev-parse", "HEAD")))
        gone = asyncio.run(
            presence.find_absences([repo.objects.commit(merge) for merge in reversed(self.merges.values())])
        )
        return "".join(id for id, merge in self.merges.items() if merge in gone)


@pytest.fixture
def kitchen(project):
    return Kitchen(project)


WORK = {
    "a new file": {"oven.py": OVEN},
    "an empty file": {"pantry/__init__.py": ""},
    "a binary file": {"logo": "\0\1\2"},
    "a deleted file": {"rota": None},
    "added lines": {"menu": MENU + "pie\ntart\n"},
    "a changed line": {"menu": MENU.replace("apples", "pears")},
    "a deleted line": {"menu": MENU.replace("apples\n", "")},
}


@pytest.mark.parametrize("kind", WORK)
def test_work_is_gone_after_a_revert_or_a_reset_and_back_once_restored_or_squashed(kitchen, project, kind):
    kitchen.land("a", WORK[kind])
    kitchen.commit({"menu": "olives\n" + project.read("menu")})
    assert kitchen.gone() == ""
    kitchen.revert("a")
    assert kitchen.gone() == "a"
    kitchen.git("revert", "--no-edit", "HEAD")
    assert kitchen.gone() == ""
    kitchen.squash()
    assert kitchen.gone() == ""
    kitchen.git("reset", "-q", "--hard", kitchen.base)
    kitchen.commit({"menu": "nuts\n" + MENU})
    assert kitchen.gone() == "a"


AFTERWARDS = {
    "rewritten": {"oven.py": "import microwave\n", "menu": MENU + "flan\n"},
    "partly removed": {"menu": MENU},
    "removed by hand": {"oven.py": None, "menu": MENU},
    "ported": {"oven.py": None, "oven.rs": "fn main() {}\n"},
}


@pytest.mark.parametrize("how", AFTERWARDS)
def test_commits_in_the_history_are_done_whatever_came_later(kitchen, how):
    kitchen.land("a", {"oven.py": OVEN}, {"menu": MENU + "pie\n"})
    kitchen.commit(AFTERWARDS[how])
    assert kitchen.gone() == ""
    kitchen.rebase()
    assert kitchen.gone() == ""


@pytest.mark.parametrize("kind", ["mode", "indentation"])
def test_a_change_that_adds_no_words_counts_like_any_other(kitchen, project, kind):
    if kind == "mode":
        (project.root / "menu").chmod(0o755)
    kitchen.land("a", {} if kind == "mode" else {"menu": "  " + MENU})
    kitchen.commit({"menu": project.read("menu") + "pie\n"})
    assert kitchen.gone() == ""
    kitchen.squash()
    assert kitchen.gone() == ""
    kitchen.git("reset", "-q", "--hard", kitchen.base)
    kitchen.commit({"menu": MENU + "pie\n"})
    assert kitchen.gone() == "a"


def test_a_squash_of_one_merge_is_its_patch_equivalent(kitchen):
    kitchen.land("a", {"oven.py": OVEN}, {"logo": "\0\1"})
    kitchen.squash()
    kitchen.commit({"oven.py": None})
    assert kitchen.gone() == ""


def test_another_change_to_the_same_binary_file_is_no_patch_equivalent(kitchen):
    kitchen.land("a", {"logo": "\0\1"})
    kitchen.squash({"logo": "\0\2"})
    kitchen.commit({"logo": None})
    assert kitchen.gone() == "a"


def test_a_rebase_that_drops_one_of_its_commits_holds_a_ticket(kitchen):
    kitchen.land("a", {"oven.py": OVEN}, {}, {"grill.py": "toast\n"})
    kitchen.rebase()
    kitchen.git("reset", "-q", "--hard", "HEAD^")
    assert kitchen.gone() == "a"


def test_the_same_patch_from_before_the_merge_is_not_its_copy(kitchen):
    kitchen.commit({"oven.py": OVEN})
    kitchen.revert("HEAD")
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.git("reset", "-q", "--hard", "HEAD^")
    assert kitchen.gone() == "a"
    kitchen.git("cherry-pick", "-x", f"{kitchen.merges['a']}^2")
    assert kitchen.gone() == ""


@pytest.mark.parametrize(("files", "gone"), [({"oven.py": "import microwave\n"}, ""), ({"oven.py": None}, "a")])
def test_squashed_work_is_gone_only_if_it_would_merge_cleanly(kitchen, files, gone):
    kitchen.land("a", {"oven.py": OVEN, "menu": MENU + "pie\n"})
    kitchen.squash(files)
    assert kitchen.gone() == gone


def test_a_reset_takes_away_tickets_that_were_built_on_each_others_lines(kitchen):
    kitchen.land("a", {"rota": "tuesday\n", "oven.py": OVEN})
    kitchen.land("b", {"rota": "friday\n", "oven.py": "import microwave\n"})
    kitchen.squash()
    assert kitchen.gone() == ""
    kitchen.git("reset", "-q", "--hard", kitchen.base)
    kitchen.commit({"menu": "nuts\n"})
    assert kitchen.gone() == "ab"


def test_a_revert_holds_whatever_survived_it_or_came_back(kitchen):
    kitchen.land("a", {"oven.py": OVEN, "menu": MENU + "pie\n"})
    kitchen.land("b", {"menu": MENU + "pie\ntart\n"})
    kitchen.revert("a", "-X", "ours")
    assert kitchen.gone() == "a"
    kitchen.land("c", {"oven.py": OVEN})
    assert kitchen.gone() == "a"


@pytest.mark.parametrize("target", ["the merge", "one commit", "a rebased commit"])
def test_reverts_of_reverts_are_followed_through_rebases(kitchen, target):
    kitchen.land("a", {"oven.py": OVEN}, {"menu": MENU + "pie\n"})
    if target == "a rebased commit":
        kitchen.rebase()
    kitchen.revert("HEAD^2" if target == "one commit" else "HEAD")
    assert kitchen.gone() == "a"
    kitchen.rebase()
    assert kitchen.gone() == "a"
    kitchen.revert("HEAD")
    kitchen.rebase()
    assert kitchen.gone() == ""
    kitchen.revert("HEAD")
    assert kitchen.gone() == "a"


def test_a_revert_follows_a_merge_that_a_rebase_has_made_again(kitchen):
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.revert("a")
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.rebase("--rebase-merges")
    kitchen.merges = {"a": kitchen.git("rev-parse", "HEAD~2"), "b": kitchen.git("rev-parse", "HEAD")}
    assert kitchen.gone() == "a"


def test_a_revert_may_abbreviate_its_commit_or_name_an_unknown_one(kitchen):
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.git("commit", "--allow-empty", "-m", "Back out", "-m", f"This reverts commit {'1' * 40}.")
    assert kitchen.gone() == ""
    reference = f"This reverts commit {kitchen.merges['a'][:7]} (Merge a, 2020-01-01), reversing\nchanges made to "
    kitchen.git("commit", "--allow-empty", "-m", "Back out", "-m", f"{reference}{kitchen.base[:7]} (Set, 2020-01-01).")
    assert kitchen.gone() == "a"


def test_a_workers_revert_of_its_own_commit_holds_nothing(kitchen):
    kitchen.land("a", {"grill.py": "toast\n"}, lambda: kitchen.revert("HEAD"), {"oven.py": OVEN})
    assert kitchen.gone() == ""
    kitchen.rebase()
    assert kitchen.gone() == ""


def test_reverting_a_merge_reverts_the_tickets_and_the_reverts_that_it_brought(kitchen):
    kitchen.land("a", {"grill.py": "toast\n"})
    kitchen.git("switch", "-qc", "side")
    kitchen.land("b", {"menu": MENU + "pie\n"})
    kitchen.land("c", {"oven.py": OVEN})
    kitchen.revert("c")
    kitchen.revert("a")
    kitchen.git("switch", "-q", "main")
    kitchen.git("merge", "-q", "--no-ff", "--no-edit", "side")
    assert kitchen.gone() == "ac"
    kitchen.revert("HEAD")
    assert kitchen.gone() == "bc"
    kitchen.revert("HEAD")
    assert kitchen.gone() == "ac"


def test_a_declaration_overrides_all_but_a_later_revert(kitchen):
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.land("b", {"grill.py": "toast\n"})
    kitchen.revert("a")
    kitchen.commit({"oven.py": OVEN})
    kitchen.declare_done("a")
    assert kitchen.gone() == ""
    kitchen.revert("a")
    assert kitchen.gone() == "a"
    kitchen.git("reset", "-q", "--hard", kitchen.base)
    kitchen.declare_done("b")
    assert kitchen.gone() == "a"


def test_a_merge_that_is_older_than_the_listed_history_is_still_in_it(kitchen, monkeypatch):
    monkeypatch.setattr(ancestry, "MAX_FIRST_PARENTS", 1)
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.commit({"oven.py": None})
    assert kitchen.gone() == ""


@pytest.mark.parametrize("depth", [3, 4])
def test_a_shallow_clone_sees_a_revert(kitchen, project, tmp_path, depth):
    kitchen.commit({"rota": "friday\n"})
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.land("b", {"grill.py": "toast\n"})
    kitchen.revert("a")
    kitchen.git("clone", "-q", f"--depth={depth}", project.root.as_uri(), str(tmp_path / "shallow"))
    assert kitchen.gone(tmp_path / "shallow") == "a"


def test_merges_in_the_history_need_one_git_process_in_all(kitchen, monkeypatch):
    kitchen.commit({"rota": "friday\n"})
    kitchen.revert("HEAD")
    for id in "abcde":
        kitchen.land(id, {"oven.py": id})
    commands = []
    run = Repo.run

    def counted(repo, *args, **options):
        commands.append(args[0])
        return run(repo, *args, **options)

    monkeypatch.setattr(Repo, "run", counted)
    assert (kitchen.gone(), commands) == ("", ["diff-tree"])
