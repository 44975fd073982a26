import pytest

from era_lab.plugin import task

torch = pytest.importorskip("torch")

import era_lab.torch  # noqa: E402


@task("product", goal=1e-3)
def product(options):
    """A GELU network for the product of two numbers."""
    torch.manual_seed(0)
    X = torch.rand(30, 2)
    layers = torch.nn.Linear(2, 4), torch.nn.GELU(), torch.nn.Linear(4, 1)
    return era_lab.torch.task(torch.nn.Sequential(*layers), X, X.prod(dim=1))


def test_a_module_is_trained_and_replayed_in_the_interface(visit, install, scenario):
    install("mine", product)
    path = scenario('task = "product"; optimiser = "lm"', top="runs = 3")

    @visit(size=(130, 40))
    async def _(user):
        await user.open(path)
        await user.see(r"product lm +✓ +3.* 100")
        await user.press("enter", see="product lm > runs")
        await user.press("enter", see="reached the goal")
