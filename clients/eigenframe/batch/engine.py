"""Where tasks run: on threads here, or on a Dask cluster. Either way it is an `Executor`."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

from eigenframe.contract import InvalidInput, Unavailable, needs_extra
from eigenframe.core.pool import thread_count, watcher

Progress: TypeAlias = Callable[[Iterable[Any], int, str], Iterable[Any]]
"""progress(items, total, stage) passes the items on, as `tqdm` does."""

_MOST_LOCAL_TASKS = 4
"""Each holds a tile in memory, and shares out its work among all the cores."""
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


def silently(items: Iterable[Any], total: int, stage: str) -> Iterable[Any]:
    return items


@contextmanager
def executor(scheduler: str | None) -> Iterator[Executor]:
    """Leaving it cancels the tasks that have not finished."""
    if scheduler is not None:
        with cluster(scheduler) as client:
            yield client.get_executor(pure=False)
        return
    stopping = threading.Event()

    def watch() -> None:
        if stopping.is_set():
            raise CancelledError

    tasks = min(thread_count(), _MOST_LOCAL_TASKS)
    threads = ThreadPoolExecutor(tasks, "eigenframe-task", watcher.set, (watch,))
    try:
        yield threads
    finally:
        stopping.set()
        threads.shutdown(cancel_futures=True)


@contextmanager
def cluster(scheduler: str) -> Iterator[Any]:
    with needs_extra("dask", "Using a scheduler"):
        import distributed
    if not (isinstance(scheduler, str) and scheduler.rpartition(":")[2].isdecimal()):
        # Given no address, Dask would start a cluster of its own on every interface.
        raise InvalidInput(f"the scheduler must be HOST:PORT or tcp://HOST:PORT, got {scheduler!r}")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Unavailable(f"no Dask scheduler answers at {scheduler} ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            yield client
        except TimeoutError:
            raise Unavailable(f"the scheduler at {scheduler} has no workers") from None
        except distributed.KilledWorker:
            raise Unavailable(
                "a task killed every worker that tried it: is memory short?"
            ) from None
        except CancelledError:
            raise Unavailable(f"the scheduler at {scheduler} has stopped") from None
