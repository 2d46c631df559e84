from dataclasses import fields

import pytest

from frontier.cli.execution import CommonFlags
from frontier.config import Config, load
from frontier.errors import Refusal

SETTINGS = 'check = "make test"\ntimeout = "90s"\ncopy = [\'.\\conf\\.env\']\n\n[statuses]\nlive = "done"\n'


@pytest.mark.parametrize("saved", [SETTINGS, "\ufeff" + SETTINGS, SETTINGS.replace("\n", "\r\n"), SETTINGS.strip()])
def test_settings_however_they_were_saved(tmp_path, saved):
    (tmp_path / "frontier.toml").write_bytes(saved.encode())
    assert load(tmp_path) == Config(check=("make test",), timeout=90, copy=("conf/.env",), statuses={"live": "done"})


@pytest.mark.parametrize("name", ["check", "setup"])
def test_a_hidden_space_in_a_flag_is_refused_unless_it_is_quoted(name):
    with pytest.raises(Refusal, match=f"--{name}: .*NO-BREAK SPACE"):
        Config().with_flags(**{name: "make\xa0test"})
    assert "grep '1\xa0kg' a" in getattr(Config().with_flags(**{name: "grep '1\xa0kg' a"}), name)


def test_a_check_may_be_a_list_without_its_blank_and_repeated_commands(tmp_path):
    (tmp_path / "frontier.toml").write_text('check = ["pytest", " ", "mypy", "pytest"]')
    assert load(tmp_path).check == ("pytest", "mypy")


def test_results_belong_to_the_check_in_the_file():
    config = Config(check=("pytest",), results=("a.xml",))
    assert config.with_flags(check="pytest").results == ("a.xml",)
    assert config.with_flags(check="tox").results == ()


def test_results_with_no_check_in_the_file_belong_to_the_flag():
    assert Config(results=("a.xml",)).with_flags(check="tox").results == ("a.xml",)


@pytest.mark.parametrize(("check", "warns"), [("tox", True), ("pytest", False), (None, False)])
def test_the_user_is_told_when_a_flag_turns_results_off(tmp_path, capsys, check, warns):
    (tmp_path / "frontier.toml").write_text('check = "pytest"\nresults = ["a.xml"]')
    flags = dict.fromkeys(field.name for field in fields(CommonFlags)) | {"check": check}
    CommonFlags(**flags).load_config(tmp_path)
    assert ("`results`" in capsys.readouterr().err) == warns


def test_no_file_means_the_defaults(tmp_path):
    assert load(tmp_path) == Config()


@pytest.mark.parametrize(
    ("content", "code", "detail"),
    [
        ("\njob = 2", "unknown-setting", ":2: job is not a setting. Did you mean jobs"),
        ('jobs = "2"', "invalid-setting", ":1: .*whole number"),
        ('check = ["a", 1]', "invalid-setting", "a command in quotes, or a list"),
        ('results = ["/a.xml"]', "invalid-setting", "inside the repository"),
        ('check = ["a", "b\xa0c"]', "hidden-space", ":1: check"),
        ("timeout = 60", "invalid-setting", "unit"),
        ("check = “make”", "invalid-toml", "curly quotes"),
        ('check\xa0= "make"', "invalid-toml", "no-break"),
        ('\ncheck = "make\xa0test"', "hidden-space", r':2: check .*U\+00A0 NO-BREAK SPACE.*"make".*shell quotes'),
        ('setup = "npm\\u200b ci"', "hidden-space", ":1: setup .*ZERO WIDTH SPACE"),
        ('notify = "say\u3000done"', "hidden-space", ":1: notify .*IDEOGRAPHIC SPACE"),
        ('check = "C:\\make"', "invalid-toml", "single quotes"),
        ('[review]\ncheck = "make"', "unknown-setting", ":2: .*above the first"),
        ('agent = "cluade"', "unknown-agent", r"claude\?"),
        ('[statuses]\nlive = "finished"', "invalid-setting", ':2: .*"ready"'),
        ('copy = ["../a"]', "invalid-setting", "inside the repository"),
        ("jobs = " + "9" * 5000, "settings-too-complex", "frontier.toml"),
        ("copy = " + "[" * 5000, "settings-too-complex", "frontier.toml"),
        ("jobs = 1".encode("utf-16"), "settings-not-utf8", "frontier.toml"),
        ("jobs = 1".encode("utf-16-le"), "invalid-toml", "UTF-8"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_each_refusal_names_its_cause(tmp_path, content, code, detail):
    (tmp_path / "frontier.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(Refusal, match=detail) as refusal:
        load(tmp_path)
    assert [problem.code for problem in refusal.value.problems] == [code]
