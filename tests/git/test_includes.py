import asyncio
from pathlib import Path

from frontier.git.repo import Repo


def test_includes_are_written_back_with_absolute_paths_and_their_quotes(project):
    project.git("config", "include.path", "../plain")
    project.git("config", r'includeIf.onbranch:a"b\c.d.path', r'e"f\g')
    project.git("config", "--add", "include.path", "~/mine")
    repo = asyncio.run(Repo.find(project.root).with_git_config(60))

    project.write("copy", "".join(include.to_config(Path("/shared")) for include in repo.includes))

    assert sorted(project.git("config", "--file", "copy", "--list").splitlines()) == sorted(
        [
            "include.path=/shared/../plain",
            f"include.path={Path.home()}/mine",
            r'includeif.onbranch:a"b\c.d.path=/shared/e"f\g',
        ]
    )
