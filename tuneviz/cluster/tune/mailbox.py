"""An actor that carries the requests of Tune's trials to the driver, and its answers back."""

import asyncio
from typing import Any


class Mailbox:
    def __init__(self) -> None:
        self._requests: asyncio.Queue[tuple[Any, ...]] = asyncio.Queue()
        self._answers: dict[str, asyncio.Future[Any]] = {}

    async def ask(self, trial_id: str, *request: Any) -> Any:
        answer = self._answers[trial_id] = asyncio.get_running_loop().create_future()
        self._requests.put_nowait((trial_id, *request))
        return await answer

    async def take(self) -> list[tuple[Any, ...]]:
        first = await self._requests.get()
        return [first, *(self._requests.get_nowait() for _ in range(self._requests.qsize()))]

    async def answer(self, trial_id: str, answer: Any) -> None:
        if waiting := self._answers.pop(trial_id, None):
            waiting.set_result(answer)
