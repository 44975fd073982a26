"""Lets a benchmark run the code that another processor would get."""

import os
import sys

from era_lab.native.simd import linker, products

PROCESSORS = {
    "avx2": "era-lab's kernels and BLAS use only AVX2, as on an Intel Haswell",
    "blas": "BLAS sums J'J in single precision, as on ARM",
}
HELP = "; ".join(f"{name}: {meaning}" for name, meaning in PROCESSORS.items())


def imitate(processor):
    """Call this first. OpenBLAS chooses its kernels as it loads, so the script may start again."""
    if processor == "avx2":
        if os.environ.get("OPENBLAS_CORETYPE") != "Haswell":
            os.execve(sys.executable, sys.orig_argv, os.environ | {"OPENBLAS_CORETYPE": "Haswell"})
        linker._processor()  # which sets LLVM up
        linker._processor = lambda: ("haswell", "+avx2,+fma")
    elif processor == "blas":
        products.INSTRUCTIONS.clear()
