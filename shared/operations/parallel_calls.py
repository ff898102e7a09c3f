"""Asks side by side, and does not wait long for a service that is down."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait

from shared.common.errors import TransientError

_AT_ONCE = 8


class ParallelCalls[K, T]:
    """To one service. The first goes alone, so that a service which is down gets a single call."""

    def __init__(self, questions: Mapping[K, Callable[[], T]], first: Callable[[], object]) -> None:
        self._answers: dict[K, Future[T]] = {key: Future() for key in questions}
        self._waiting = deque(questions.items())
        # Daemons, since a login that hangs must not keep the process alive.
        threading.Thread(target=self._begin, args=(first,), daemon=True).start()

    def _begin(self, first: Callable[[], object]) -> None:
        try:
            first()
        except Exception as error:
            for answer in self._answers.values():
                answer.set_exception(error)
            return
        for _ in range(min(_AT_ONCE, len(self._answers))):
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while True:
            try:
                key, ask = self._waiting.popleft()
            except IndexError:
                return
            try:
                self._answers[key].set_result(ask())
            except Exception as error:
                self._answers[key].set_exception(error)

    def answers(self, seconds: float) -> dict[K, T | BaseException]:
        """Gather each answer or error, and give up on the rest once none has come for this long."""
        pending = set(self._answers.values())
        while pending:
            done, pending = wait(pending, max(seconds, 0.05))
            if not done:
                break
        self._waiting.clear()
        silence = TransientError("it did not answer in time")
        return {
            key: (answer.exception() or answer.result()) if answer.done() else silence
            for key, answer in self._answers.items()
        }
