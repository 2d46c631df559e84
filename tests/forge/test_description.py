"""frontier replaces its own part of a description, and nothing else."""

import pytest

from frontier.forge.description import END, START, merge

LONG = "".join(f"Part {n} ✅\n\n````text\n```\nlog\n````\n\n" for n in range(4000))


def test_what_a_person_wrote_above_and_below_stays():
    existing = "Above  \r\nit\r\n\r\n" + merge("", "Old") + "\r\n\r\nBelow"
    assert merge(existing, "New") == existing.replace("Old", "New")


@pytest.mark.parametrize("existing", ["Mine", f"{START}\nMine", f"Mine\n{END}", f"{END}\nMine\n{START}"])
def test_without_a_pair_of_markers_all_of_it_is_a_persons(existing):
    merged = merge(merge(existing, "Old"), "New")
    assert merged.startswith(existing) and "New" in merged and "Old" not in merged


@pytest.mark.parametrize("ours", ["", "One  \nTwo\n", f"a\n{END}\nb", LONG], ids=range(4))
@pytest.mark.parametrize("existing", ["", "Mine\n" * 3000], ids=["empty", "long"])
def test_merging_again_changes_nothing_however_the_forge_stores_it(existing, ours):
    merged = merge(existing, ours)
    for stored in (merged, merged.replace("\n", "\r\n"), merged + "\n"):
        assert merge(stored, ours) == stored


def test_only_our_part_is_cut_and_never_inside_a_fence():
    merged = merge("x" * 30_000, LONG)
    assert merged.startswith("x" * 30_000) and 64_000 < len(merged.encode()) <= 65_536
    assert merged.count("````") % 2 == 0 and "left out for length" in merged
    assert merge("x" * 65_500, "Ours") == "x" * 65_500
