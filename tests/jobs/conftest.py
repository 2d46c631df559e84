import pytest

from frontier.jobs import fence


@pytest.fixture(params=[True, False], ids=["fence", "no fence"])
def either_fence(request, project):
    """Runs a test with the fence, and without it as on a Mac."""
    if request.param and (why := fence.why_unavailable(True)):
        pytest.skip(why)
    project.configure(fence=request.param)
    return request.param
