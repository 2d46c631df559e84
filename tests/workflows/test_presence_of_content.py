"""Which merges have left none of their work on a branch. These are plain repositories: frontier is not run."""

import asyncio

import pytest

from frontier.git.repo import Repo
from frontier.workflows.presence.ancestry import Ancestry
from frontier.workflows.presence.content import Contents

MENU = "soup\nbread\ncheese\napples\n"
OVEN = "def bake():\n    heat(220)\n    wait(40)\n    return loaf\n"


class Kitchen:
    def __init__(self, project):
        self.git = project.git
        self._project = project
        self._merges = {}
        self.base = self.commit({"menu": MENU, "rota": "monday\n"})

    def commit(self, files):
        """A text of None deletes the file."""
        for path, text in files.items():
            if text is None:
                (self._project.root / path).unlink()
            else:
                self._project.write(path, text)
        return self._project.commit()

    def land(self, id, files):
        head = self.commit(files)
        message = f"Merge {id}\n\nFrontier-Ticket: kitchen/{id}\nFrontier-Base: {self.base}"
        self._merges[id] = self.git("commit-tree", "-p", f"{head}^", "-p", head, "-m", message, f"{head}^{{tree}}")
        self.git("reset", "-q", self._merges[id])

    def revert(self, *ids):
        self.git("revert", "--no-commit", "-m", "1", *(self._merges[id] for id in ids))
        self.commit({})

    def squash(self, files=None):
        self.git("reset", "-q", self.base)
        self.commit(files or {})

    def gone(self):
        repo = Repo.find(self._project.root)
        contents = Contents(repo, Ancestry(repo.objects, self.git("rev-parse", "HEAD")))
        gone = asyncio.run(contents.gone([repo.objects.commit(merge) for merge in reversed(self._merges.values())]))
        return "".join(id for id, merge in self._merges.items() if merge in gone)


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
    "indented": {"oven.py": None, "menu": MENU + "\t p i e \r\n"},
    "partly removed": {"menu": MENU},
    "its lines rewritten and its file deleted": {"oven.py": None, "menu": MENU + "flan\n"},
    "moved": {"oven.py": None, "menu": MENU, "rota": f"monday\n{OVEN}pie\n"},
}


@pytest.mark.parametrize("how", AFTERWARDS)
def test_work_that_the_user_has_carried_on_is_there(kitchen, how):
    kitchen.land("a", {"oven.py": OVEN, "menu": MENU + "pie\n"})
    kitchen.commit(AFTERWARDS[how])
    assert kitchen.gone() == ""


@pytest.mark.parametrize("files", [{"oven.py": "import microwave\n"}, {"oven.py": None, "stove.py": OVEN}])
def test_work_that_was_rewritten_or_moved_as_it_was_squashed_is_there(kitchen, files):
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.squash(files)
    assert kitchen.gone() == ""


def test_work_that_was_moved_and_then_deleted_is_gone(kitchen):
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.commit({"oven.py": None, "stove.py": OVEN})
    kitchen.commit({"stove.py": None})
    assert kitchen.gone() == "a"


def test_reverted_work_stays_gone_until_most_of_it_is_back(kitchen):
    kitchen.land("a", {"oven.py": OVEN, "menu": MENU + "pie\n"})
    kitchen.revert("a")
    kitchen.commit({"menu": MENU + "pie\n"})
    assert kitchen.gone() == "a"
    kitchen.squash()
    assert kitchen.gone() == "a"
    kitchen.commit({"oven.py": OVEN, "menu": MENU})
    assert kitchen.gone() == ""


def test_restored_work_may_be_removed_in_part_again(kitchen):
    kitchen.land("a", {"oven.py": OVEN, "menu": MENU + "pie\n"})
    kitchen.revert("a")
    kitchen.git("revert", "--no-edit", "HEAD")
    kitchen.commit({"oven.py": None})
    assert kitchen.gone() == ""


def test_what_another_ticket_needs_too_does_not_bring_reverted_work_back(kitchen):
    shared = {"menu": MENU + "pie\n", "lock": "".join(f"flour {n}\n" for n in range(50))}
    kitchen.land("a", shared | {"oven.py": OVEN})
    kitchen.revert("a")
    kitchen.land("b", shared | {"grill.py": "toast\n"})
    assert kitchen.gone() == "a"


@pytest.mark.parametrize(
    ("text", "gone"),
    [("def dry_out():\n    return slow_dry_out()\n", ""), ("def wash(cups):\n    return [rinse, dry]\n", "a")],
)
def test_a_small_file_may_be_renamed_along_with_its_function(kitchen, text, gone):
    kitchen.land("a", {"bake.py": "def bake():\n    return slow_bake()\n"})
    kitchen.commit({"bake.py": None, "other.py": text})
    assert kitchen.gone() == gone
    kitchen.commit({"other.py": None, "third.py": text})
    assert kitchen.gone() == gone
    kitchen.commit({"third.py": None})
    assert kitchen.gone() == "a"


def test_a_removal_among_other_edits_to_the_file_is_seen(kitchen):
    kitchen.land("a", {"menu": MENU + "pie\n"})
    kitchen.commit({"menu": "olives\n" + MENU})
    assert kitchen.gone() == "a"


def test_lines_and_files_that_another_ticket_has_too_do_not_hide_a_revert(kitchen):
    first, second = "pie {\nserve hot\n}\n", "tart {\nserve hot\n}\n"
    kitchen.land("a", {"menu": first + MENU})
    kitchen.land("b", {"menu": first + MENU + second})
    kitchen.land("c", {"oven.py": OVEN})
    kitchen.land("d", {"stove.py": OVEN})
    kitchen.revert("a", "c")
    assert kitchen.gone() == "ac"
    kitchen.squash()
    assert kitchen.gone() == "ac"


@pytest.mark.parametrize("later", [{"oven.py": None}, {"oven.py": "import microwave\n"}])
def test_what_a_later_landing_took_out_is_not_missed_while_that_stands(kitchen, later):
    kitchen.land("a", {"oven.py": OVEN})
    kitchen.land("b", later | {"grill.py": "toast\n"})
    assert kitchen.gone() == ""
    kitchen.squash()
    assert kitchen.gone() == ""
    kitchen.git("reset", "-q", "--hard", kitchen.base)
    assert kitchen.gone() == "ab"


def test_two_tickets_on_one_line_are_reverted_at_once(kitchen):
    kitchen.land("a", {"rota": "tuesday\n"})
    kitchen.land("b", {"rota": "friday\n"})
    assert kitchen.gone() == ""
    kitchen.revert("b", "a")
    assert kitchen.gone() == "ab"


def test_work_is_followed_through_a_merge_into_another_branch(kitchen):
    kitchen.git("switch", "-qc", "side")
    kitchen.land("a", {"menu": MENU + "pie\n"})
    kitchen.land("b", {"oven.py": OVEN})
    kitchen.commit({"menu": MENU + "flan\n"})
    kitchen.revert("b")
    kitchen.git("switch", "-q", "main")
    kitchen.git("merge", "-q", "--no-ff", "--no-edit", "side")
    assert kitchen.gone() == "b"
    kitchen.git("reset", "-q", "--hard", "HEAD^")
    kitchen.git("merge", "-q", "-s", "ours", "--no-edit", "side")
    assert kitchen.gone() == "ab"
