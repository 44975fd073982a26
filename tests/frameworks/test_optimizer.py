import copy

import pytest

import era_lab

torch = pytest.importorskip("torch")
nn = torch.nn

from era_lab.torch import Optimizer  # noqa: E402


class Loop:
    """What a user writes for `torch.optim.LBFGS`."""

    def __init__(self, *middle, width=8, **settings):
        torch.set_num_threads(1)
        torch.manual_seed(0)
        layers = nn.Linear(2, width), *middle, nn.Tanh(), nn.Linear(width, 1)
        self.module = nn.Sequential(*layers).double()
        self.X = torch.randn(100, 2, dtype=torch.float64)
        self.y = torch.sin(self.X[:, :1]) * self.X[:, 1:]
        self.optimizer = Optimizer(self.module.parameters(), **settings)

    def loss(self):
        return nn.functional.mse_loss(self.module(self.X), self.y)

    def closure(self):
        self.optimizer.zero_grad()
        loss = self.loss()
        loss.backward()
        return loss

    def steps(self, count):
        for _ in range(count):
            self.optimizer.step(self.closure)
        return self.loss().item()


def test_a_step_returns_the_loss_from_before_and_leaves_the_best_weights():
    loop = Loop(max_epochs=50)
    before = loop.loss()
    assert loop.optimizer.step(loop.closure) == before
    assert loop.loss().item() == loop.optimizer.result.errors[0] < before / 30


@pytest.mark.parametrize("width", [8, 300])
def test_short_steps_go_as_far_as_one_long_one(width):
    whole = Loop(width=width, max_epochs=100).steps(1)
    assert Loop(width=width, max_epochs=10).steps(10) == pytest.approx(whole, rel=0.05)


def test_a_checkpoint_resumes_exactly():
    first, second = Loop(max_epochs=10), Loop(max_epochs=10)
    first.steps(2)
    second.module.load_state_dict(first.module.state_dict())
    second.optimizer.load_state_dict(copy.deepcopy(first.optimizer.state_dict()))
    assert first.steps(1) == second.steps(1)


def test_it_follows_data_that_change_between_steps():
    loop = Loop()
    loop.steps(2)
    loop.y = -loop.y
    assert loop.steps(3) < 1e-3


def test_a_large_model_keeps_no_matrix():
    loop = Loop(width=2000, max_epochs=3)
    assert loop.loss().item() > loop.steps(1)
    assert not loop.optimizer.state


@pytest.mark.parametrize("kind", [KeyboardInterrupt, StopIteration])
def test_the_closures_own_exception_comes_out_and_the_best_weights_stay(kind):
    loop, seen = Loop(), []

    def closure():
        if len(seen) == 20:
            raise kind
        seen.append(loop.closure().item())
        return seen[-1]

    with pytest.raises(kind):
        loop.optimizer.step(closure)
    assert loop.loss().item() == min(seen) < seen[0]


def test_a_closure_that_cannot_be_minimised_is_refused():
    with pytest.raises(era_lab.InputError, match="Dropout"):
        Loop(nn.Dropout(0.1)).steps(1)
    loop = Loop()
    with pytest.raises(era_lab.InputError, match="backward"):
        loop.optimizer.step(loop.loss)
    groups = [{"params": [p], "max_epochs": i + 1} for i, p in enumerate(loop.module.parameters())]
    with pytest.raises(era_lab.InputError, match="same settings"):
        Optimizer(groups)


@pytest.mark.parametrize("width", [8, 2000])
def test_it_takes_the_settings_of_lbfgs(width):
    theirs = {"lr": 0.1, "max_iter": 5, "max_eval": None, "tolerance_grad": -1, "history_size": 3}
    loop = Loop(width=width, line_search_fn="strong_wolfe", tolerance_change=1e-9, **theirs)
    schedule = torch.optim.lr_scheduler.StepLR(loop.optimizer, 1)
    assert loop.loss().item() > loop.steps(1)
    schedule.step()
    assert loop.loss().item() > loop.steps(1)
    assert loop.optimizer.result.epochs[0] == 5
    assert ("memory=3" in str(loop.optimizer.result.experiment)) == (width == 2000)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"momentum": 0.9}, "momentum"),
        ({"optimiser": "lbgfs"}, "lbgfs"),
        ({"max_iter": 5, "max_epochs": 6}, "same setting"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(settings, message):
    with pytest.raises(era_lab.InputError, match=message):
        Loop(**settings)
