import re
from pathlib import Path

import numpy as np
from known_models import correlated, quadratic, uniform

from era_lab.tui.screens.profiler import Profiler


def test_a_saved_model_is_profiled_reported_and_exported(visit):
    columns = correlated(300) | {"[b]kind": np.resize(["[/]", "[/]", "木"], 300)}
    model = quadratic(columns, lambda a, b, **kind: [3 * a + (kind["[b]kind"] == "木"), -b])
    model.save("model.json")

    @visit
    async def _(user):
        async def reading(*keys, see):
            await user.press(*keys, see=see)
            return float(re.search(r"[yz] = (\S+) \(90% interval", user.screen)[1])

        await user.press("f", see="sound default")
        await user.paste("model.json")
        await user.press("enter", see="The prediction depends most on b")
        await user.press("r", "enter", see="Saved model-report.html")
        await user.press("x", see="model-export.xlsx")
        await user.paste("model.py")
        await user.press("enter", see="Saved model.py")

        start = await reading("i", "down", see="a: input 2 of 3, 9.% of the effect, slope 3")
        moved = await reading(*["shift+right"] * 2, see="unlike the training rows")
        assert 1.3 < moved - start < 1.7  # a quarter of the range
        await user.press("enter", see="In training")
        await user.paste("fast")
        await user.press("enter", see="'a' takes a number")
        await user.paste("0.5")
        assert await reading("enter", "space", see=r"◀ 0.5 \(fixed\) ▶") == 1.5
        assert await reading("plus", see="─ 木 ─") == 2.5
        await user.press("down", "enter", see=r"(?s)╭─ \[b\]kind.*\[/\], 木")
        assert -0.7 < await reading("escape", "tab", see="z = ") < -0.3

    assert "What y depends on" in Path("model-report.html").read_text()
    assert "def predict" in Path("model.py").read_text()


def test_goals_and_constraints_lead_to_a_front(visit):
    model = quadratic(uniform("ab", 200), lambda a, b: [2 * a + b, a**2 + b**2])

    @visit
    async def _(user):
        await user.app.push_screen(Profiler(model))
        await user.see("g Goals +c Constraints")
        await user.press("c", see="Leave it empty")
        await user.paste("a <= 0.5")
        await user.press("enter", see="seeking within a <= 0.5")
        await user.press("g", see="As y=max")
        await user.paste("y=max; z=min")
        await user.press("enter", see="setting 1 of")
        await user.press("n", see=r"(?s)y = (1.9|2).*setting 2 of")
