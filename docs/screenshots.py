"""Drive the terminal interface, and save pictures of it: python docs/screenshots.py [FOLDER]"""

import asyncio
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import numpy as np
from textual.pilot import Pilot

from era_lab.tui.app import EraLab

SIZE, LARGE = (124, 36), (150, 48)
PATIENCE = 120  # seconds, since the first use compiles


class Camera:
    def __init__(self, pilot: Pilot[None], folder: Path) -> None:
        self.pilot, self.folder = pilot, folder

    def picture(self) -> str:
        return self.pilot.app.export_screenshot(title="era-lab")

    async def until(self, is_ready: Callable[[], object]) -> None:
        async with asyncio.timeout(PATIENCE):
            while not is_ready():
                await self.pilot.pause(0.2)

    async def press(self, *keys: str, until: str) -> None:
        await self.pilot.press(*keys)
        await self.until(lambda: re.search(until, self.picture().replace("&#160;", " ")))

    async def save(self, name: str) -> None:
        await self.pilot.pause(0.6)
        picture = re.sub(r"\s*@font-face {.*?}", "", self.picture(), flags=re.DOTALL)  # web fonts
        (self.folder / f"{name}.svg").write_text(picture, encoding="utf-8")


def write_table() -> None:
    random = np.random.default_rng(0)
    speed, load = random.uniform(0, 4, (2, 400))
    wear = np.sin(speed) * load + random.normal(0, 0.15, 400)
    rows = np.column_stack([speed, load, wear])
    np.savetxt("wear.csv", rows, "%.4f", ",", header="speed,load,wear", comments="")


async def tour(folder: Path) -> None:
    app = EraLab()
    async with app.run_test(size=SIZE) as pilot:
        camera = Camera(pilot, folder)
        await camera.press("d", until=r">\d+ ended|  \d+ ended")
        await camera.save("watch")
        await camera.press("enter", until="runs have ended")
        await camera.press("x", until="failed runs")
        await pilot.pause(0.5)
        await camera.press("enter", until="Hessian")
        await camera.press("r", until="B: Decision map")
        await pilot.resize_terminal(*LARGE)
        await camera.save("replay")
        await pilot.resize_terminal(*SIZE)
        await camera.press("t", "n", until="Exclusive or")
        await camera.press("left", "left", until="no global strategy")
        picker = app.screen.query_one("Picker:focus-within")
        picker.list.highlighted = picker.names.index("era")
        await camera.press("space", until="Expanded Range")
        await camera.press("tab", *"5, 10, 50", until="4 experiments")
        await camera.save("compose")
        write_table()
        await camera.press("escape", "f", until="sound default")
        await camera.press(*"wear.csv", "enter", until="Which column")
        await camera.press("enter", until="linear baseline")
        await camera.save("fit")
        await camera.press("i", "shift+right", until="of the effect")
        await camera.save("profiler")


def main() -> None:
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "images").absolute()
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["ERA_LAB_HISTORY"] = str(Path(scratch) / "history.db")
        asyncio.run(tour(folder))


if __name__ == "__main__":
    main()
