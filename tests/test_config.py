import pytest

from frontier.config import Config, load
from frontier.errors import Refusal

SETTINGS = 'check = "make test"\ntimeout = "90s"\ncopy = [\'.\\conf\\.env\']\n\n[statuses]\nlive = "done"\n'


@pytest.mark.parametrize("saved", [SETTINGS, "\ufeff" + SETTINGS, SETTINGS.replace("\n", "\r\n"), SETTINGS.strip()])
def test_settings_however_they_were_saved(tmp_path, saved):
    (tmp_path / "frontier.toml").write_bytes(saved.encode())
    assert load(tmp_path) == Config(check="make test", timeout=90, copy=("conf/.env",), statuses={"live": "done"})


@pytest.mark.parametrize("name", ["check", "setup"])
def test_a_hidden_space_in_a_flag_is_refused_unless_it_is_quoted(name):
    with pytest.raises(Refusal, match=f"--{name}: .*NO-BREAK SPACE"):
        Config().with_flags(**{name: "make\xa0test"})
    assert getattr(Config().with_flags(**{name: "grep '1\xa0kg' a"}), name) == "grep '1\xa0kg' a"


def test_no_file_means_the_defaults(tmp_path):
    assert load(tmp_path) == Config()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\njob = 2", ":2: job is not a setting. Did you mean jobs"),
        ('jobs = "2"', ":1: .*whole number"),
        ("timeout = 60", "with its unit"),
        ("check = “make”", "curly quotes"),
        ('check\xa0= "make"', "no-break"),
        ('\ncheck = "make\xa0test"', r':2: check has .*U\+00A0 NO-BREAK SPACE\) after "make".*shell quotes'),
        ('setup = "npm\\u200b ci"', ":1: setup has .*ZERO WIDTH SPACE"),
        ('notify = "say\u3000done"', ":1: notify has .*IDEOGRAPHIC SPACE"),
        ('check = "C:\\make"', "single quotes"),
        ('[review]\ncheck = "make"', ":2: .*above the first"),
        ('agent = "cluade"', "Did you mean claude"),
        ('[statuses]\nlive = "finished"', ':2: .*one of "ready"'),
        ('copy = ["../a"]', "inside the repository"),
        ("jobs = " + "9" * 5000, "too long or too deeply nested"),
        ("copy = " + "[" * 5000, "too long or too deeply nested"),
        ("jobs = 1".encode("utf-16"), "not UTF-8"),
        ("jobs = 1".encode("utf-16-le"), "UTF-8"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_each_refusal_names_its_cause(tmp_path, content, message):
    (tmp_path / "frontier.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(Refusal, match=message):
        load(tmp_path)
