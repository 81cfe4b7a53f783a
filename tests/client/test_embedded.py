"""The embedded client in any thread, after a fork, and when its work is stopped."""

import os
import subprocess
import sys
import textwrap
import threading
import time

import dask
import dask.array as da
import distributed
import numpy as np
import pytest

from eigenframe.batch import engine
from eigenframe.client import Client, DeadlineExceeded, Unavailable
from eigenframe.core import pool
from eigenframe.core.workers import Workers
from support.servers import until

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np

points = np.random.default_rng(0).random((40_000, 3))

def succeeds_in_a_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        try:
            os._exit(not work())
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0
"""


def run(script, **variables):
    """The script must print `done`, which a thread that has died would not."""
    done = subprocess.run(
        [sys.executable, "-Wignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(script)],
        env=os.environ | {"EIGENFRAME_THREADS": "3"} | variables,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


@pytest.mark.parametrize("first", ["", "work()"], ids=["never used before", "used before"])
def test_calls_and_streams_work_in_a_thread_that_outlives_the_main_one(first):
    run(f"""
        def work():
            import asyncio
            from eigenframe.client import Client

            async def collect():
                return [frame async for frame in Client().stream([points] * 2, axes=True)]

            assert Client().normals(points, k=20, orient="up").count == len(points)
            for frames in (Client().stream([points] * 2, axes=True), asyncio.run(collect())):
                assert [frame.axes.count for frame in frames] == [len(points)] * 2

        {first}
        wait = threading.main_thread().join
        threading.Thread(target=lambda: (wait(), work(), print("done"))).start()
    """)


def test_a_fork_while_other_threads_fit_and_search():
    run("""
        from threadpoolctl import threadpool_info
        from eigenframe.client import Client
        from eigenframe.core import blas

        ef, rows, stop = Client(), points[:200].reshape(-1, 6), threading.Event()
        limits = threadpool_info()
        fit = lambda: ef.fit(rows).components
        search = lambda: ef.normals(points[:9000], k=20, orient="up").normals
        expected = fit(), search()

        def hold_the_blas_lock():
            with blas.serial_blas(), blas._lock:
                time.sleep(0.002)

        def repeat(work):
            while not stop.wait(0.001):
                work()

        def check():
            same = all(map(np.array_equal, (fit(), search()), expected))
            return same and threadpool_info()[0] == limits[0]

        for work in (fit, search, hold_the_blas_lock):
            threading.Thread(target=repeat, args=[work]).start()
        try:
            assert all(succeeds_in_a_child(check) for _ in range(20))
        finally:
            stop.set()
        print("done")
    """)


def test_a_fork_while_another_thread_compiles(tmp_path):
    script = """
        from eigenframe.client import Client
        from eigenframe.core import jit

        ef, compiling = Client(), threading.Event()
        jit.before_compiling.append(lambda: (compiling.set(), time.sleep(0.3)))
        threading.Thread(target=ef.fit, args=[np.eye(4)]).start()
        compiling.wait()
        assert succeeds_in_a_child(lambda: ef.fit(np.eye(4, dtype="f4")).count == 4)
        print("done")
    """
    run(script, EIGENFRAME_CACHE_DIR=str(tmp_path))


def test_a_child_opens_its_own_streams_and_is_told_of_an_inherited_one():
    run("""
        from eigenframe.client import Client, InvalidInput

        started, unused = (Client().stream([points] * 9, axes=True) for _ in range(2))
        next(started)

        def check():
            try:
                next(started)
            except InvalidInput as error:
                started.close()
                return "fork" in str(error) and len(list(unused)) == 9

        assert succeeds_in_a_child(check)
        assert len(list(started)) == 8
        print("done")
    """)


def test_a_signals_error_comes_out_of_a_long_kernel_and_leaks_nothing():
    run("""
        import tracemalloc
        from eigenframe.client import Client
        from eigenframe.core import recycling
        from eigenframe.core.poses import boxes

        def interrupt_soon(*arguments, stoppable=boxes.stoppable):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
            stoppable(*arguments)

        ball = np.random.default_rng(0).normal(size=(2_000_000, 3))
        ball /= np.linalg.norm(ball, axis=1, keepdims=True)
        Client().axes(ball[:99], box="tight")
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        boxes.stoppable = interrupt_soon
        tracemalloc.start()
        try:
            Client().axes(ball, box="tight")
        except KeyboardInterrupt:
            print("done")
        recycling._idle.clear()
        assert tracemalloc.get_traced_memory()[0] < 1e6
    """)


def test_the_core_needs_no_fcntl():
    run("""
        sys.modules["fcntl"] = None
        from eigenframe.client import Client

        assert Client().axes(points).rank == 3
        print("done")
    """)


def test_the_caller_does_the_work_where_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError

    monkeypatch.setattr(pool, "thread_count", lambda: 3)
    monkeypatch.setattr(pool, "_helpers", lambda: Workers(2, "unused"))
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert pool.parallel_map(abs, [-1, -2, -3]) == [1, 2, 3]


def test_closing_a_stream_stops_the_frame_that_is_being_computed(embedded, rng):
    def workers():
        return {thread for thread in threading.enumerate() if thread.name == "eigenframe-stream"}

    earlier, minutes_of_work = workers(), rng.random((2_000_000, 3), "f4")
    stream = embedded.stream([minutes_of_work[:9], minutes_of_work], normals={"radius": 0.6})
    assert next(stream).ok
    (worker,), second = workers() - earlier, stream._pipeline._feed._unanswered
    until(lambda: second and second[0].running())
    stream.close()
    until(lambda: not worker.is_alive(), 10)
    assert second[0].exception()


def slow_array(folder, count=400):
    """Each block leaves a file behind when it is computed."""

    def block(values, block_id):
        (folder / str(block_id[0])).touch()
        time.sleep(0.05)
        return values

    rows = da.from_array(np.random.default_rng(0).random((4 * count, 3)), (4, 3))
    return rows.map_blocks(block, meta=np.empty((0, 3)))


@pytest.mark.parametrize(
    "call",
    [
        lambda ef, rows: ef.axes(rows),
        lambda ef, rows: ef.fit(rows),
        lambda ef, rows: ef.fit(rows, weights=np.ones(len(rows))),
        lambda ef, rows: ef.normals(rows),
        lambda ef, rows: ef.segments(rows, np.zeros(len(rows))),
        lambda ef, rows: ef.project(Client().fit(np.eye(3)), rows),
        lambda ef, rows: ef.reconstruct(Client().fit(np.eye(3)), rows),
    ],
)
def test_a_timeout_stops_the_blocks_of_a_dask_array(tmp_path, call):
    with dask.config.set(num_workers=2), pytest.raises(DeadlineExceeded):
        call(Client(timeout=0.2), slow_array(tmp_path))
    assert len(list(tmp_path.iterdir())) < 100


def test_a_timeout_stops_a_dask_array_on_a_cluster(embedded, cluster, tmp_path):
    with distributed.Client(cluster) as client:
        assert embedded.axes(slow_array(tmp_path, 2), timeout=200).count == 8
        with pytest.raises(DeadlineExceeded):
            embedded.axes(slow_array(tmp_path), timeout=0.5)
        until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    assert len(list(tmp_path.iterdir())) < 400


def test_a_scheduler_with_no_workers_is_unavailable(cluster, monkeypatch):
    class TimeoutOfPython310(Exception):
        """There, asyncio's is no built-in TimeoutError."""

    for error in (TimeoutOfPython310, TimeoutError):

        def wait_for_workers(*_, error=error, **__):
            raise error

        monkeypatch.setattr(distributed, "TimeoutError", TimeoutOfPython310)
        monkeypatch.setattr(distributed.Client, "wait_for_workers", wait_for_workers)
        with (
            pytest.raises(Unavailable, match="no workers"),
            engine.cluster(cluster.scheduler_address),
        ):
            pass
