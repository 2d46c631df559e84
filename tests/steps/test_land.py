"""The commits that a landing makes."""


def test_a_hook_that_wants_no_body_gets_none(project, invoke):
    project.ticket("01")
    project.hook("commit-msg", "! grep -q 'The checks passed' \"$1\"")
    steps = invoke()
    steps.land(steps.work())
    assert project.git("log", "-1", "--format=%B") == "Close ticket 01: Part 01"
    assert project.notices() == ["hook-shortened-message"]
