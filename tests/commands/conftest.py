import pytest

from support.scripts import ASKS, BUILDS


@pytest.fixture
def chain(project):
    """Ticket 02 needs 01, and neither has a follow-up."""
    project.ticket("01")
    project.ticket("02", "01")
    project.configure(follow_ups=0)
    return project


@pytest.fixture(params=[True, False], ids=["fence", "no fence"])
def either_fence(project, request):
    """Run the test with the fence and without. There is no follow-up, and a file named `broken` is red."""
    project.configure(fence=request.param, follow_ups=0)
    project.check("test ! -e broken")


@pytest.fixture
def asking(project):
    """Ticket 01 asks a question, 02 needs 01, and 03 needs nothing."""
    project.ticket("01")
    project.ticket("02", "01")
    project.ticket("03")
    project.configure(follow_ups=0)
    project.script({"worker:01": [f"put half.txt; {ASKS}", BUILDS]})
    project.commit()
    return project
