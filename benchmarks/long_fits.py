"""The two fits of `peers.py` on one core, with and without LM's two shortcuts.

    python benchmarks/long_fits.py [--like avx2 | blas]

Both sides get the same data and starts.
"""

import argparse
import statistics
from dataclasses import replace
from functools import partial

import peer_trainers
import processors
from peers import WORKLOADS
from timing import duration, fastest, heading, row

import era_lab
from era_lab.execution.threads import one_blas_thread

METHODS = [("lm", "fletcher-trust"), ("lm", "projected-trust"), ("lm:sample=20", "projected-trust")]
MAX_EPOCHS = 150  # most starts need far fewer, so the median is the same as without a limit


def seconds(train):
    return fastest(train, repeats=1, seconds=0.2, warm_up=False)


def ours(work, method):
    network = era_lab.Network(work.x, work.y, work.hidden, work.activation, work.output)
    train = partial(era_lab.run, network, *method, starts=work.starts, goal=work.goal, jobs=1)
    train(max_epochs=1)
    return seconds(partial(train, max_epochs=MAX_EPOCHS))


def main():
    heading("workload", "method", "peer", "era-lab", "ratio")
    for name in ("fit-medium", "fit-large"):
        works = [replace(w, max_epochs=min(w.max_epochs, MAX_EPOCHS)) for w in WORKLOADS[name]()]
        peers = [peer_trainers.numpy_lm(work) for work in works]
        if name == "fit-large":  # era-lab's goal is where the peer got
            works = [replace(works[0], goal=peers[0]()[0].max())]
        theirs = statistics.median(map(seconds, peers))
        for method in METHODS:
            median = statistics.median(ours(work, method) for work in works)
            row(
                name,
                ", ".join(method),
                duration(theirs),
                duration(median),
                f"{theirs / median:.2f}",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--like", choices=processors.PROCESSORS, help=processors.HELP)
    processors.imitate(parser.parse_args().like)
    with one_blas_thread():
        main()
