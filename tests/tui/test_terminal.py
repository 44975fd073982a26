"""The real program, on a pseudo-terminal."""

import os
import select
import subprocess
import time
from contextlib import suppress

import pytest

import era_lab
from era_lab.tui.user_files import history_file

pty = pytest.importorskip("pty")

PATIENCE = 120  # seconds, even while the screen keeps changing
NOISY = '''
from era_lab.plugin import optimiser

@optimiser("noisy", patience=None)
def noisy(run, w, options):
    """Prints, and never arrives."""
    print("NOISE", flush=True)
    while run.next_epoch():
        run.error(w)
'''


def read(terminal, until):
    seen, deadline = b"", time.monotonic() + PATIENCE
    with suppress(OSError):  # the program has ended
        while until not in seen and time.monotonic() < deadline:
            if not select.select([terminal], [], [], PATIENCE)[0]:
                break
            seen += (chunk := os.read(terminal, 1 << 16))
            if not chunk:
                break
    assert until in seen, seen[-2000:]
    return seen


def test_a_plugins_prints_stay_off_the_screen_and_quitting_mid_run_is_clean(tmp_path, scenario):
    (tmp_path / "noisy.py").write_text(NOISY)
    (info := tmp_path / "noisy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: noisy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[era_lab]\nnoisy = noisy\n")
    scenario('task = "xor"; optimiser = "noisy"', top="runs = 100_000\nmax_epochs = 2000")
    terminal, device = pty.openpty()
    env = os.environ | {"PYTHONPATH": str(tmp_path), "COLUMNS": "80", "LINES": "24"}
    program = subprocess.Popen(["era-lab"], stdin=device, stdout=device, stderr=device, env=env)
    os.close(device)
    try:
        read(terminal, b"See the point")
        os.write(terminal, b"o")
        read(terminal, b"study.toml")
        os.write(terminal, b"\r")
        assert b"NOISE" not in read(terminal, b"Median error")
        os.write(terminal, b"\x1b")  # alone, it is Esc and no start of a sequence
        read(terminal, b"progress")
        os.write(terminal, b"q")
        read(terminal, b"\x1b[?1049l")  # the normal screen is back
        assert program.wait(60) == 0
    finally:
        program.kill()
        os.close(terminal)
    assert len(era_lab.open_store(history_file()).results()[0].errors) > 0
