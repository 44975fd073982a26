"""What recording curves costs sweeps of tiny runs: CPU time for each run, and bytes in a store.

Run it in the checkouts of two releases to compare them.
"""

import tempfile
import time
from pathlib import Path

import era_lab

SWEEPS = [
    ("xor", "lm", 200),
    ("xor", "lm", 100_000),
    ("xor", "bfgs", 100_000),
    ("xor", "bp:rate=8", 200),
    ("xor", "bp:rate=8", 5000),
    ("circle:patterns=20,hidden=2", "lm", 200),  # it has a test error
]
REPEATS = 3
MAX_EPOCHS = 1000


def cpu_seconds(task, optimiser, runs):
    began = time.process_time()
    era_lab.run(task, optimiser, runs=runs, max_epochs=MAX_EPOCHS, jobs=1).measures  # noqa: B018
    return time.process_time() - began


def stored_bytes(task, optimiser, runs):
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store.db")
        empty = era_lab.open_store(store, create=True).path.stat().st_size
        era_lab.run(task, optimiser, runs=runs, max_epochs=MAX_EPOCHS, store=store)
        return store.stat().st_size - empty


if __name__ == "__main__":
    for task, optimiser, runs in SWEEPS:
        size = stored_bytes(task, optimiser, runs) / runs
        seconds = min(cpu_seconds(task, optimiser, runs) for _ in range(REPEATS)) / runs
        print(f"{task:28}{optimiser:12}{runs:8,} runs {1e6 * seconds:9.2f} us {size:7.0f} bytes")
