"""A CI job pushes unfinished branches, which have not passed vetting."""

import contextlib

from support.ci import GitHub


def test_a_branch_with_a_secret_in_a_message_is_not_pushed(project, tmp_path):
    project.ticket("01")
    project.write(".gitignore", ".env\n")
    project.configure(copy=[".env"], follow_ups=0, judge=False)
    project.script(worker='put t01.txt; commit "Tried $(cat .env)"')
    project.commit()

    with contextlib.closing(GitHub(project, tmp_path)) as ci:
        done = ci.run(settings=[["config", "--file", ".env", "shop.token", "dummy-value-1"]])
        branches = ci.git("branch", "--format=%(refname:short)")

    assert (done.code, "is not handed on" in done.log, "dummy-value" in done.log) == (1, True, False), done
    assert branches == "main"


def test_a_branch_with_a_secret_that_setup_wrote_is_not_pushed(project, tmp_path):
    project.ticket("01")
    project.write(".gitignore", ".env\n")
    project.configure(setup="echo SHOP_TOKEN=dummy-value-$((6 * 7)) > .env", follow_ups=0, judge=False)
    project.script(worker="cp .env t01.txt; commit")
    project.commit()

    with contextlib.closing(GitHub(project, tmp_path)) as ci:
        done = ci.run()
        branches = ci.git("branch", "--format=%(refname:short)")

    assert "private is in t01.txt (the value of SHOP_TOKEN)" in done.log and "dummy-value-42" not in done.log, done
    assert branches == "main"
