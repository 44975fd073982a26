import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.linalg  # noqa: F401  (so that the limits below cover its BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

import era_lab
from era_lab.core import blas
from era_lab.core.sharing import shared_map
from era_lab.core.task_view import TaskView


def counts():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def test_a_run_has_one_thread_of_blas_whichever_thread_set_the_count_before():
    seen = set()

    def error(w):
        if threading.current_thread() is not threading.main_thread():
            seen.update(counts())
        return np.sum(w * w)

    with threadpool_limits(2, "blas"):
        usual = counts()
        era_lab.run(era_lab.Function(error, size=1), "bp", runs=1, jobs=1, max_epochs=1)
        assert seen == {1}
        assert counts() == usual


def test_the_count_returns_when_another_thread_is_the_last_to_leave():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        usual, hold = counts(), blas.one_blas_thread()
        with blas.one_blas_thread():
            other.submit(hold.__enter__).result()
        assert other.submit(counts).result() == {1}
        other.submit(hold.__exit__, None, None, None).result()
        assert other.submit(counts).result() == usual


class CountForEachThread(threading.local):
    num_threads = 4

    def set_num_threads(self, count):
        self.num_threads = count


def test_the_pool_is_held_too_where_each_thread_has_its_own_count(monkeypatch):
    library, both_at_work = CountForEachThread(), threading.Barrier(2, timeout=10.0)
    monkeypatch.setattr(blas, "_libraries", lambda: [library])

    def count(_):
        both_at_work.wait()
        return library.num_threads

    with blas.one_blas_thread():
        assert shared_map(TaskView(threads=2), count, range(2)) == [1, 1]
    assert library.num_threads == 4
