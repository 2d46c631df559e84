"""A CI job pushes unfinished branches, which have not passed vetting."""

from support.ci import GitHub, uncommitted_files


def test_a_branch_with_a_secret_in_a_message_is_not_pushed(project, serve):
    project.ticket("01")
    project.write(".gitignore", ".env\n")
    project.configure(copy=[".env"])
    project.script(worker='put t01.txt; commit "Tried $(cat .env)"')
    ci = serve(GitHub)

    done = ci.run(settings=[["config", "--file", ".env", "shop.token", "dummy-value-1"]])

    assert (done.code, "is not handed on" in done.log, "dummy-value" in done.log) == (1, True, False), done
    assert ci.git("branch", "--format=%(refname:short)") == "main"


def test_a_branch_with_a_secret_that_setup_wrote_is_not_pushed(project, serve):
    project.ticket("01")
    project.write(".gitignore", ".env\n")
    project.configure(setup="echo SHOP_TOKEN=dummy-value-$((6 * 7)) > .env")
    project.script(worker="cp .env t01.txt; commit")
    ci = serve(GitHub)

    done = ci.run()

    assert "private is in t01.txt (the value of SHOP_TOKEN)" in done.log and "dummy-value-42" not in done.log, done
    assert ci.git("branch", "--format=%(refname:short)") == "main"


def test_a_branch_that_holds_a_copied_file_is_not_pushed(project, serve):
    project.ticket("01")
    project.write(".gitignore", ".env\n")
    project.configure(copy=[".env"])
    project.script(worker="put t01.txt; git add -f .env; commit")
    ci = serve(GitHub)

    done = ci.run(settings=[["config", "--file", ".env", "secret.key", "hunter2"]])

    assert (done.code, "is not handed on" in done.log) == (1, True), done
    assert ci.git("branch", "--format=%(refname:short)") == "main"
    assert not (done.artifacts / "work.bundle").exists()
    assert uncommitted_files(project, ci, done, "frontier/feature/01-part") == ["t01.txt"]
    assert project.git("rev-parse", "FETCH_HEAD^") == ci.git("rev-parse", "main")
