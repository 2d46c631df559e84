"""In these commands, `~` stands for the hidden space."""

import pytest

from frontier.shell import HiddenSpace, find_hidden_space


@pytest.mark.parametrize("space", "\xa0\u2003\u200b\u202f\u2060\u3000\ufeff\xad\u2028\r", ids=ascii)
def test_every_kind_is_found(space):
    assert find_hidden_space(f"make{space}test") == HiddenSpace(0, space, "make")


@pytest.mark.parametrize(
    ("command", "line", "after"),
    [
        ("~make", 0, ""),
        ("make test~", 0, "make test"),
        ("echo 'a~b' && make~test~-j", 0, "echo 'a~b' && make"),
        ("# don't~skip\nmake~test # it's slow", 1, "make"),
        ("if true;~then make; fi", 0, "if true;"),
        ("if true; then make; f~i", 0, "if true; then make; f"),
        ("cat <<END\na~b\nEND\nmake~test", 3, "make"),
    ],
)
def test_the_first_that_is_bare_is_found(command, line, after):
    found = find_hidden_space(command.replace("~", "\xa0"))
    assert found == HiddenSpace(line, "\xa0", after.replace("~", "\xa0"))


@pytest.mark.parametrize(
    "command",
    ["make\ttest é", "grep '1~kg' a", 'grep "it\'s~so" a', r"ls a\~b", "make # a~b", "cat <<END\na~b\nEND", "fi 'a~b'"],
)
def test_one_that_is_meant_is_let_be(command):
    assert find_hidden_space(command.replace("~", "\xa0")) is None


def test_the_command_is_not_run(tmp_path):
    assert find_hidden_space(f"touch {tmp_path}/a; echo $(touch {tmp_path}/b) '\xa0'") is None
    assert not (tmp_path / "a").exists() and not (tmp_path / "b").exists()
