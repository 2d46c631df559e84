"""Work in the background, which no order stands for. A step first waits for whatever is being done in its place."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Hashable

from frontier.errors import GitError, Halt
from frontier.model.events import Rejection


class Background:
    def __init__(self) -> None:
        self._places: dict[asyncio.Task[None], Hashable] = {}  # a lane's number, a ticket's id, or the like

    def start(self, place: Hashable, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        """After all that has been started in that place. If it fails, the step that needs it meets the same."""
        before = self._in(place)

        async def in_turn() -> None:
            if before:
                await asyncio.wait(before)
            with contextlib.suppress(Rejection, Halt, GitError, OSError):
                await work()

        task = asyncio.create_task(in_turn())
        self._places[task] = place
        task.add_done_callback(self._forget)
        return task

    async def wait_for(self, place: Hashable) -> None:
        if tasks := self._in(place):
            await asyncio.wait(tasks)

    def cancel(self, place: Hashable) -> None:
        for task in self._in(place):
            task.cancel()

    async def end(self) -> None:
        """Raises what any of them has raised that was not to be expected."""
        for task in self._places:
            task.cancel()
        for result in await asyncio.gather(*self._places, return_exceptions=True):
            if isinstance(result, Exception):
                raise result

    def _in(self, place: Hashable) -> list[asyncio.Task[None]]:
        return [task for task, where in self._places.items() if where == place]

    def _forget(self, task: asyncio.Task[None]) -> None:
        if task.cancelled() or not task.exception():
            del self._places[task]
