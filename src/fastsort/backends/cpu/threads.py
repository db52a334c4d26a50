"""Sharing work among threads, which NumPy lets run side by side by releasing the GIL."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Thread
from typing import TypeVar

from fastsort.backends.cpu import plan

Task = TypeVar("Task")
Result = TypeVar("Result")


def pieces(length: int, step: int | None = None) -> list[slice]:
    """`range(length)` in slices whose temporaries stay in a core's cache."""
    step = step or plan.PIECE_KEYS
    if 0 < length <= step:
        return [slice(0, length)]
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def each_piece(work: Callable[[slice], Result], length: int, threads: int) -> list[Result]:
    """One light pass over `range(length)`, on as many of `threads` as such a pass repays."""
    if 0 < length <= plan.PIECE_KEYS:
        return [work(slice(0, length))]
    return share(work, pieces(length), min(threads, plan.pass_threads(length)))


def share(work: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> list[Result]:
    """`[work(task) for task in tasks]` on up to `threads` threads, the caller's among them.

    No thread outlives the call, so a later fork inherits nothing that could block it.
    """
    if threads < 2 or len(tasks) < 2:
        return list(map(work, tasks))
    waiting = deque(enumerate(tasks))
    results: dict[int, Result] = {}
    errors: list[BaseException] = []

    def serve() -> None:
        try:
            while not errors:
                try:
                    number, task = waiting.popleft()
                except IndexError:
                    return
                results[number] = work(task)
        except BaseException as error:
            errors.append(error)

    helpers = []
    # At interpreter exit, or at a limit on threads, the caller does the work alone.
    with suppress(RuntimeError):
        for _ in range(min(threads, len(tasks)) - 1):
            helper = Thread(target=serve, name="fastsort")
            helper.start()
            helpers.append(helper)
    serve()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
    return [results[number] for number in range(len(tasks))]
