"""The report covers a feature's work on its branch, whichever run landed it, less what later work has outdated."""

import json

from support.project import finding, say


def builds(id, script="", **report):
    report = {"status": "done", "summary": f"Built {id}.", "uncertain": [f"Doubt of {id}."]} | report
    return f"put t{id}.txt; {script or ':'}; commit; {say(**report)}"


def test_the_description_after_a_second_run_has_every_ticket_less_what_is_outdated(project, frontier):
    project.write(
        "feature/spec.md", "# Spec: Sizes in `ls`\n\n**Status:** draft\n\nPeople read **sizes** at a glance.\n"
    )
    project.ticket("01"), project.ticket("02")
    minor = [finding(f"t{id}.txt", f"Untidy {id}.", "minor") for id in ("01", "02")]
    project.script({"worker:01": builds("01"), "worker:02": builds("02", "echo : >> check.sh")})
    project.script(lead=say(verdict="SHIP", findings=minor), reviewer=say(verdict="SHIP", findings=minor))
    start = project.commit()
    assert "Changed the check" in project.frontier("run", "feature").out
    project.git("checkout", start, "--", "check.sh")
    project.ticket("03")
    project.script({"worker:03": builds("03", "put t02.txt other")})
    project.commit()

    handback = project.frontier("run", "feature", "--no-review").out
    markdown = frontier("report", "--markdown", "-")

    assert markdown.startswith("## Sizes in `ls`\n\nPeople read sizes at a glance.\n\n3 tickets: 3 done.")
    for text in handback, markdown, frontier("report", "--run", "feature"), frontier("status"):
        assert all(said in text for said in ("Built 01.", "Built 02.", "Built 03.", "Doubt of 01.", "Doubt of 03."))
        assert "Doubt of 02." not in text and "Changed the check" not in text and "Untidy 02." not in text
    for text in handback, markdown:
        assert "Untidy 01." in text and "an earlier change was SHIP" in text
        assert text.count("The code has changed since it landed: check.sh, t02.txt.") == 1
    rulings = [ticket["criteria"][0] for ticket in json.loads(frontier("report", "--json"))["tickets"]]
    assert [(each["verdict"], bool(each["evidence"])) for each in rulings] == [
        ("met", True),
        ("met", False),
        ("met", True),
    ]
    assert "Built 01." not in frontier("report", "--run", "2") and "Built 03." not in frontier("report", "--run", "1")
    assert "Part 01" in frontier("logs", "01")


def test_a_second_landing_replaces_the_first_and_the_users_decision_stays(project, frontier):
    project.ticket("01")
    again = builds("01", "put more.txt", summary="Built it anew.")
    project.script(worker=[say(status="question", summary="Which?"), builds("01"), again])
    project.commit()
    project.run()
    frontier("tell", "01", "Round half up.")
    project.run()
    project.ticket("01", boxes=2)
    project.commit()
    assert project.run().outcomes == {"01": "accepted"}
    text = frontier("report")
    assert "Built it anew." in text and "Built 01." not in text and "01: Round half up." in text


def test_a_ticket_outside_the_runs_scope_is_in_the_record_until_it_is_reverted(project, frontier):
    project.ticket("01"), project.ticket("02")
    project.script({f"worker:{id}": builds(id) for id in ("01", "02")})
    project.commit()
    project.run(path="feature/01-part.md")
    merge = project.git("rev-list", "--merges", "-1", "main")
    project.run(path="feature/02-part.md")
    assert "2 tickets: 2 done." in frontier("report") and "Built 01." in frontier("report")
    project.git("revert", "--no-edit", "-m", "1", merge)
    assert "Built 01." not in frontier("report")


def test_an_ignored_spec_is_read_from_the_checkout_and_an_uncommitted_one_is_not(project, frontier, fake_run):
    project.commit()
    fake_run(root=str(project.root)).play({"01": "", "02": ""}).end("done")
    project.write("cart/spec.md", "# Saved carts\n")
    assert frontier("report", "--markdown", "-").startswith("## cart\n")
    project.write(".gitignore", "cart/\n")
    assert frontier("report", "--markdown", "-").startswith("## Saved carts\n")
