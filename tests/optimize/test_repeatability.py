import subprocess
import sys

SCRIPT = """
import numpy as np
import era_lab

def rounded(x):
    return np.round([10 * (x[1] - x[0] ** 2), 1 - x[0]], 2)

results = [era_lab.least_squares(rounded, [-1.2, 1]) for _ in range(15)]
assert len({(r.x.tobytes(), r.nfev, r.reason) for r in results}) == 1
"""


def test_a_process_s_first_call_gives_the_same_answer_as_its_later_ones():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=300)
