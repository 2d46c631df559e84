"""The readers, on invented reports. Those in the manner of Maven, Gradle, unittest and other versions are only that."""

import json

import pytest

from frontier.model.results import SuiteResult
from frontier.results.cleaning import MAX_ID, MAX_MESSAGE, Cleaner
from frontier.results.reading import UnreadableReport, read_results


@pytest.fixture
def read(tmp_path):
    def read(*reports, output=""):
        contents = [report if isinstance(report, bytes) else report.encode() for report in reports]
        by_path = {f"out/report{n}": content for n, content in enumerate(contents)}
        return read_results(by_path, tmp_path, output, lambda text: text.replace("s3cr3t-value", "[hidden]"))

    return read


def suite(cases, name="shop"):
    return f'<testsuite name="{name}">{cases}</testsuite>'


def jest(*tests, **more):
    file = {"name": "a.js", "status": "passed", "assertionResults": tests}
    return json.dumps({"testResults": [file], "numRuntimeErrorTestSuites": 0, **more})


def go(*events):
    keys = ("Action", "Test", "Output")
    return "".join(json.dumps(dict(zip(keys, event, strict=False), Package="shop")) + "\n" for event in events)


SUMMARY = "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n"
REPORTS = {
    "junit": suite('<testcase name="café"/>'),
    "jest": jest({"title": "café", "status": "passed"}),
    "go": go(("run", "café"), ("pass", "café"), ("pass",)),
    "cargo": f"running 1 test\ntest café ... ok\n\n{SUMMARY}",
}


@pytest.mark.parametrize("format", REPORTS)
def test_a_byte_order_mark_and_line_ends_make_no_difference(read, format):
    expected = read(REPORTS[format])
    assert [id[-4:] for id in expected.passed] == ["café"] and not expected.stopped_early
    assert read(REPORTS[format].replace("\n", "\r\n").encode("utf-8-sig")) == expected


def test_a_report_in_another_encoding_is_refused_with_the_one_to_use(read):
    with pytest.raises(UnreadableReport, match="UTF-8"):
        read(REPORTS["junit"].encode("utf-16"))


def test_no_part_of_a_secret_survives_the_cut_of_a_long_message(read):
    for padding in range(735, 750):
        message = "x" * padding + "s3cr3t-value" + "y" * 2000
        result = read(suite(f'<testcase name="a"><failure message="{message}"/></testcase>'))
        assert "s3c" not in result.messages["shop::a"]


@pytest.mark.parametrize("format", REPORTS)
def test_a_report_that_is_cut_anywhere_is_never_taken_for_whole(read, format):
    whole = REPORTS[format].encode().removesuffix(b"; 0 filtered out\n").rstrip()
    for length in range(1, len(whole)):
        try:
            assert read(whole[:length]).stopped_early, whole[:length]
        except UnreadableReport as error:
            assert "out/report0" in str(error)


def test_empty_files_are_empty_results(read):
    assert read() == read("", " \n", b"\xef\xbb\xbf") == SuiteResult()


def test_reports_of_several_formats_are_counted_together(read):
    assert read(REPORTS["junit"], REPORTS["go"], REPORTS["cargo"]).passed == {"shop::café": 2, "café": 1}


BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
UNREADABLE = {
    'no known format: it starts with "3 passed"': "3 passed",
    "no known format": bytes(range(128, 256)),
    "not JUnit XML: its outermost element is <coverage>": "<coverage/>",
    "not well-formed XML": suite("") + suite(""),
    "declarations in a DOCTYPE": f'<!DOCTYPE t [<!ENTITY e0 "ha">{BOMB}]>' + suite("&e12;"),
    "more than 100 deep": "<testsuite>" * 100_000,
    "not that of jest or vitest": '{"tests": []}',
    "Invalid enum value 'lost'": jest({"title": "a", "status": "lost"}),
    "not well-formed JSON": '{"a":' + "[" * 100_000,
    "on line 4": REPORTS["go"] + '{"Action": 3}\n',
}


@pytest.mark.parametrize("fault", UNREADABLE)
def test_an_unreadable_report_is_named_with_its_fault(read, tmp_path, fault):
    with pytest.raises(UnreadableReport, match=f"^The test report out/report1 .*{fault}") as raised:
        read(REPORTS["junit"], UNREADABLE[fault])
    assert str(tmp_path) not in str(raised.value)


@pytest.mark.parametrize(
    ("id", "cleaned"),
    [
        ("reads[{root}/a.txt-{root}]", "reads[a.txt-.]"),
        ("loads file://{root}/a.js", "loads a.js"),
        ("two\n  \x1b[1mlines", "two lines"),
        ("Test/&{{0xc000012345}}", "Test/&{0x…}"),
        ("[1] shop.Cart@1b6d3586", "[1] shop.Cart@…"),
        ("is quick (12 ms)", "is quick"),
        ("waits 100ms for 0xdeadbeef, 0xffffffffffffffff and me@facade.org", None),
    ],
)
def test_an_id_loses_only_what_is_of_one_run(tmp_path, id, cleaned):
    assert Cleaner(tmp_path, str).clean_id(id.format(root=tmp_path)) == (cleaned or id)


def test_a_neighbouring_directory_is_not_the_worktree(tmp_path):
    assert Cleaner(tmp_path, str).clean_id(f"{tmp_path}2/a") == f"{tmp_path}2/a"


def test_long_ids_stay_apart_and_long_messages_keep_both_ends(read):
    failure = f"<failure>first &#x1B;[31m{'noise ' * 100_000}last</failure>"
    result = read(suite("".join(f'<testcase name="{"x" * 5000}{n}">{failure}</testcase>' for n in range(2))))
    assert [len(id) for id in result.failed] == [MAX_ID, MAX_ID]
    for message in result.messages.values():
        assert len(message) == MAX_MESSAGE and message.startswith("first noise") and message.endswith("last")


def test_surefire_and_gradle(read):
    result = read(
        suite("""
<testcase classname="shop.CartTest" name="flaky"><flakyFailure message="once"><stackTrace/></flakyFailure></testcase>
<testcase classname="shop.CartTest" name="total">
  <failure message="wrong"><![CDATA[AssertionError: wrong
\tat org.junit.Assert.fail(Assert.java:89)
\tat shop.CartTest.total(CartTest.java:9)]]></failure>
  <rerunFailure message="again"/><system-out>noise</system-out>
</testcase>
<testcase classname="shop.CartTest" name="later"><skipped/></testcase>
<testcase classname="shop.CartTest" name="[1] a"/><testcase classname="shop.CartTest" name="[1] a"/>
<testcase classname="shop.PayTest" name=""><error message="no database"/></testcase>
<testcase classname="shop.TaxTest" name="initializationError"><failure message="no class"/></testcase>""")
    )
    assert result == SuiteResult(
        passed={"shop.CartTest::flaky": 1, "shop.CartTest::[1] a": 2},
        failed={"shop.CartTest::total": 1},
        skipped={"shop.CartTest::later": 1},
        messages={"shop.CartTest::total": "AssertionError: wrong\n\tat shop.CartTest.total(CartTest.java:9)"},
        load_errors={"shop.PayTest": "no database", "shop.TaxTest": "no class"},
    )


def test_a_module_that_unittest_cannot_import(read):
    case = '<testcase classname="unittest.loader._FailedTest" name="test_cart"><error message="no"/></testcase>'
    assert read(suite(case)) == SuiteResult(load_errors={"test_cart": "no"})


def test_a_test_that_pytest_has_tried_again_is_one_test(read):
    assert read(suite('<testcase classname="a" name="b"/>' * 2, "pytest")).passed == {"a::b": 1}


@pytest.mark.parametrize("gives_files", [False, True], ids=["22", "24"])
def test_later_versions_of_node(read, tmp_path, gives_files):
    def case(name, file, inside=""):
        attribute = f'file="{tmp_path}/{file}"' if gives_files else ""
        return f'<testcase name="{name}" classname="test" {attribute}>{inside}</testcase>'

    cases = [
        case("index.js", "a.test.js"),
        case("empty.test.js", "empty.test.js"),
        case("broken.js", "broken.js", "<failure>exitCode: 1</failure>"),
    ]
    assert read(f"<testsuites>{''.join(cases)}<!-- tests 3 --></testsuites>") == SuiteResult(
        passed={"a.test.js > index.js" if gives_files else "index.js": 1}, load_errors={"broken.js": "exitCode: 1"}
    )


def test_jest_with_an_expected_failure_and_half_a_character(read):
    tests = [{"title": "a \ud83d 😀 \\ud83d", "status": "passed"}, {"title": "b", "status": "passed", "failing": True}]
    assert read(jest(*tests)) == SuiteResult(passed={"a.js > a \ufffd 😀 \\ud83d": 1}, skipped={"a.js > b": 1})


def test_a_build_failure_of_an_older_go(read):
    result = read("# shop\na.go:1: undefined: x\nFAIL\tshop [build failed]\n")
    assert result == SuiteResult(load_errors={"shop": "# shop\na.go:1: undefined: x"})


def test_cargo_failing_before_it_compiles(read):
    assert list(read("error: failed to parse manifest at `Cargo.toml`\n").load_errors) == ["cargo"]


@pytest.mark.parametrize(
    "report",
    [
        suite('<error message="crashed"/>'),
        '<testsuite errors="1"><testcase name="a"/></testsuite>',
        suite('<testcase classname="pytest" name="internal"><error/></testcase>', "pytest"),
        jest(wasInterrupted=True),
        jest(numTotalTestSuites=2),
        jest(success=False),
        go(("run", "TestA"), ("pass", "TestA"), ("output", "", "PASS\n"), ("fail",)),
        REPORTS["cargo"] + "error: 1 target failed:\n",
        REPORTS["cargo"] + "error: test failed, to rerun pass `--test plain`\n",
    ],
    ids=range(9),
)
def test_a_failure_outside_the_tests(read, report):
    result = read(report)
    assert result.stopped_early and not result.failed


GOAL = "[ERROR] Failed to execute goal org.apache.maven.plugins:a-plugin:3:goal (default) on project shop: "


@pytest.mark.parametrize(
    ("output", "is_stopped", "not_loaded"),
    [
        (f"{GOAL}There are test failures.\n", False, []),
        ("[\x1b[1mINFO\x1b[m] pay ................ SKIPPED\n", True, []),
        (f"{GOAL}Compilation failure\n", True, ["shop"]),
        ("Execution failed for task ':test'.\n> There were failing tests.\n", False, []),
        ("Execution failed for task ':compileTestJava'.\n> Compilation failed\n", True, [":compileTestJava"]),
        ("FAIL Required test coverage of 90% not reached.\n", True, []),
        ("!!! mind the gap !!!\ntest_a.py::test_a SKIPPED\n", False, []),
    ],
)
def test_what_only_the_console_says(read, output, is_stopped, not_loaded):
    result = read(REPORTS["junit"], output=output)
    assert (result.stopped_early, list(result.load_errors)) == (is_stopped, not_loaded)
