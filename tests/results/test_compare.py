from frontier.model.results import NewTests, SuiteResult
from frontier.results import compare


def result(passed="", failed="", skipped="", **more):
    """Each letter is a test. A letter that is repeated stands for tests that share an id."""
    counts = [{id: ids.count(id) for id in ids} for ids in (passed, failed, skipped)]
    return SuiteResult(*counts, **more)


def test_only_a_test_that_ran_before_is_newly_skipped():
    parent = result(passed="ab", failed="f", skipped="s")
    assert compare.find_newly_skipped(parent, result(passed="a", skipped="bfsn")) == ["b", "f"]


def test_a_skipped_test_is_not_gone_and_nor_is_one_that_never_ran():
    parent = result(passed="abc", failed="f", skipped="s")
    assert compare.find_gone(parent, result(passed="a", skipped="b")) == ["c", "f"]


def test_tests_that_share_an_id_are_counted():
    parent = result(passed="aabb")
    assert compare.find_gone(parent, result(passed="abb")) == ["a"]
    assert compare.find_newly_skipped(parent, result(passed="aab", skipped="b")) == ["b"]
    assert compare.find_newly_skipped(parent, result(passed="aabb", skipped="b")) == []
    assert compare.find_new(parent, result(passed="aaabb")) == ["a"]


def test_an_old_test_is_broken_only_if_it_passed_or_loaded_before():
    parent = result(passed="ab", failed="f", load_errors={"old.py": ""})
    crossed = result(passed="a", failed="bfn", load_errors={"old.py": "", "cart.py": ""})
    assert compare.find_broken(parent, crossed) == ["b", "cart.py"]


def test_new_tests_are_kept_apart_by_what_they_do_without_the_change():
    crossed = result(passed="ap", failed="fb", load_errors={"new.py": ""})
    counts = compare.classify_new(result(passed="ab"), result(passed="abpfl"), crossed)
    assert counts == NewTests(total=3, failed=1, not_loaded=1, passed=1, changed_failed=1)


def test_new_tests_are_idle_only_if_all_were_seen_to_pass_and_no_changed_test_failed():
    def is_idle(candidate, crossed):
        return compare.is_idle(compare.classify_new(result(passed="a"), candidate, crossed))

    assert is_idle(result(passed="anm"), result(passed="anm"))
    assert not is_idle(result(passed="a"), result(passed="a"))
    assert not is_idle(result(passed="anm"), result(passed="an", failed="m"))
    assert not is_idle(result(passed="anm"), result(passed="an"))  # m lies in the code, so it was not tried
    assert not is_idle(result(passed="an"), result(passed="n", failed="a"))


def cases(*parameters, skipped=()):
    """Return the results of one test whose cases pytest has numbered by their position."""
    ids = {f"t::test_sum[rows{n}-{each}]": each for n, each in enumerate(parameters)}
    return SuiteResult(
        passed={id: 1 for id, each in ids.items() if each not in skipped},
        skipped={id: 1 for id, each in ids.items() if each in skipped},
    )


def test_cases_that_an_added_one_has_renumbered_are_not_gone():
    assert compare.find_gone(cases(1, 2, 3), cases(9, 1, 2, 3)) == []
    assert "t::test_sum[rows0-9]" in compare.find_new(cases(1, 2, 3), cases(9, 1, 2, 3))


def test_a_deleted_case_is_gone_and_makes_no_other_new():
    assert compare.find_gone(cases(1, 2, 3), cases(1, 2)) == ["t::test_sum[rows2-3]"]
    assert compare.find_gone(cases(1, 2, 3), cases(2, 3)) == ["t::test_sum[…]"]
    assert compare.find_new(cases(1, 2, 3), cases(2, 3)) == []


def test_a_case_is_newly_skipped_only_if_its_test_skips_more_than_before():
    parent = SuiteResult(passed={"t::a[rows1]": 1}, skipped={"t::a[rows0]": 1})
    shifted = SuiteResult(passed={"t::a[rows0]": 1, "t::a[rows2]": 1}, skipped={"t::a[rows1]": 1})
    assert compare.find_newly_skipped(parent, shifted) == []
    assert compare.find_newly_skipped(cases(1, 2), cases(2, 1, skipped=[1])) == ["t::test_sum[rows1-1]"]


def test_brackets_in_a_path_do_not_join_its_tests():
    parent, candidate = (SuiteResult(passed={f"app/[id]/page.test.ts > {name}": 1}) for name in ("old", "new"))
    assert compare.find_gone(parent, candidate) == ["app/[id]/page.test.ts > old"]
