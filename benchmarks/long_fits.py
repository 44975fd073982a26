"""The two fits of `peers.py` on one core, with and without LM's two shortcuts.

    python benchmarks/long_fits.py [avx2 | blas]

`avx2` compiles the kernels for an Intel Haswell; set OPENBLAS_CORETYPE=Haswell to hold BLAS to
that too. `blas` sums J'J as on ARM, which has no kernel for it.
"""

import statistics
import sys
from dataclasses import replace
from functools import partial

import peer_trainers
from peers import WORKLOADS
from timing import duration, fastest, heading, row

import era_lab
from era_lab.execution.threads import one_blas_thread
from era_lab.native.simd import linker, products

METHODS = [("lm", "fletcher-trust"), ("lm", "projected-trust"), ("lm:sample=20", "projected-trust")]
MAX_EPOCHS = 150  # most starts need far fewer, so the median is the same as without a limit


def seconds(train):
    return fastest(train, repeats=1, seconds=0.2, warm_up=False)


def ours(work, method):
    network = era_lab.Network(work.x, work.y, work.hidden, work.activation, work.output)
    train = partial(era_lab.run, network, *method, starts=work.starts, goal=work.goal, jobs=1)
    train(max_epochs=1)
    return seconds(partial(train, max_epochs=MAX_EPOCHS))


def main(processor=None):
    if processor == "avx2":
        linker._processor()  # which sets LLVM up
        linker._processor = lambda: ("haswell", "+avx2,+fma")
    elif processor == "blas":
        products.INSTRUCTIONS.clear()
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
    with one_blas_thread():
        main(*sys.argv[1:])
