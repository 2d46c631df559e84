import pytest


@pytest.fixture
def chain(project):
    project.ticket("01")
    project.ticket("02", "01")
    project.configure(follow_ups=0)
    return project
