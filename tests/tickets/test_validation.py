import pytest

from frontier.tickets.feature import read_feature


@pytest.mark.parametrize(
    ("body", "line"), [("```sh\n\necho 'a\xa0b'\nmake\xa0test\n```", 8), ("- `make\u200btest`", 5)]
)
def test_a_hidden_space_under_validation_is_a_problem_with_its_line(write, body, line):
    (problem,) = read_feature(write({"01-a.md": f"# T\n\n## Validation\n\n{body}\n"})).problems
    assert problem.where.endswith(f"01-a.md:{line}") and 'after "make"' in problem.what


@pytest.mark.parametrize(
    ("body", "scripts", "notes"),
    [
        ("## Validation\n\n```sh\na\nb\n```\n\n- `c`\n- [ ] `d`", ("a\nb", "c", "d"), 0),
        ("## Validation\r\n\r\n```\r\na\r\nb\r\n```\r\n", ("a\nb",), 0),
        ("## Validation\n\nRun:\n`a`\n`b`\n\n## Next\n\n`c`", ("a", "b"), 0),
        ("## Validation\n\n1. First:\n   ```bash\n   a\n   ```", ("a",), 0),
        ("## Validation\n\n```\na\n```\nExpected output:\n```\nok\n```\n```json\n{}\n```", ("a",), 2),
        ("## Validation\n\nCheck the output:\n```\na\n```", ("a",), 0),
        ("## Validation\n\nRun `a` and look.", (), 1),
        ("## Validation\n\nNever run\n`a`", (), 2),
        ("## Validation plan\n\n`a`\n\n## Validation (by hand)\n\n`b`\n\n- [ ] `c`", (), 0),
        ("## Comments\n\n### Validation\n\n`a`", (), 0),
        ("> ## Validation\n>\n> `a`", (), 0),
    ],
)
def test_validation(read, body, scripts, notes):
    ticket = read(f"# T\n\n{body}\n")
    assert (ticket.validation, len(ticket.validation_notes)) == (scripts, notes)


@pytest.mark.parametrize(
    ("body", "code", "fact"),
    [
        ("```python\nprint()\n```", "validation-not-shell", "python"),
        ("```console\n$ a\nok\n```", "validation-transcript", ""),
        ("```text\na\n```", "validation-only-output", ""),
        ("    a", "validation-indented", ""),
    ],
)
def test_an_unusable_block_is_a_problem(write, body, code, fact):
    (problem,) = read_feature(write({"01-a.md": f"# T\n\n## Validation\n\n{body}\n"})).problems
    assert problem.code == code and fact in problem.what and "01-a.md:" in problem.where
