import contextlib

import pytest


@pytest.fixture
def serve(project, tmp_path):
    """Return a function that commits the project, and serves it as a remote of GitHub or GitLab."""
    with contextlib.ExitStack() as stack:

        def serve(kind):
            project.configure(follow_ups=0, judge=False, review={"lenses": ["bugs"], "fix_rounds": 0})
            project.commit("Something for a shallow clone to lack")
            project.commit()
            return stack.enter_context(contextlib.closing(kind(project, tmp_path)))

        yield serve
