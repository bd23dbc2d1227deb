import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from decisor.engine import parallel
from decisor.errors import AbandonedError, InvalidError


@pytest.fixture(autouse=True)
def three_threads():
    before = parallel.threads()
    parallel.set_threads(3)
    yield
    parallel.set_threads(before)


def test_blocks_run_side_by_side_and_come_back_in_order():
    together = threading.Barrier(3, timeout=60)

    def task(span):
        together.wait()
        return span.start, span.stop

    assert parallel.run_blocks(task, 10, 4) == [(0, 4), (4, 8), (8, 10)]


def test_a_task_may_run_blocks_of_its_own():
    def task(_):
        return sum(parallel.run_blocks(lambda span: span.start, 4, 1))

    assert parallel.run_blocks(task, 20, 1) == [6] * 20


def test_the_earliest_failure_is_raised():
    def task(span):
        if span.start >= 5:
            raise KeyError(span.start)

    with pytest.raises(KeyError, match=r"^5$"):
        parallel.run_blocks(task, 1000, 1)


def test_stop_leaves_the_remaining_blocks_undone():
    stop, done = threading.Event(), []
    with pytest.raises(AbandonedError):
        parallel.run_blocks(lambda span: (stop.set(), done.append(span)), 1000, 1, stop)
    assert 1 <= len(done) <= 3


def test_blas_has_one_thread_meanwhile_and_its_own_number_after():
    def counts(_=None):
        return [lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"]

    with threadpool_limits(2):
        before = counts()
        (during,) = parallel.run_blocks(counts, 1, 1)
        assert min(during, default=1) == 1
        assert counts() == before


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "6400000 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_a_containers_quota_caps_the_cores(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert parallel.available_cores(tmp_path) == expected


def test_the_environment_sets_the_threads(monkeypatch):
    monkeypatch.setenv("DECISOR_THREADS", "5")
    parallel.set_threads(None)
    assert parallel.threads() == 5
    monkeypatch.setenv("DECISOR_THREADS", "many")
    with pytest.raises(InvalidError, match="whole number"):
        parallel.set_threads(None)


def test_blas_is_limited_and_restored_whichever_threads_take_turns():
    def counts():
        return {library.get_num_threads() for library in parallel._blas()}

    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        before = counts()
        for entering, leaving in (first, first), (second, second), (first, second):
            entering.submit(parallel.single_blas.__enter__).result()
            during = counts()
            leaving.submit(parallel.single_blas.__exit__).result()
            assert during <= {1}
            assert counts() == before
