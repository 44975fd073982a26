"""What PyTorch and JAX users have without era-lab, each written to be as fast as we could make it.

Each function takes its settings and returns a trainer. A trainer takes a model and a goal for half
the mean square, and returns whether it got there.
"""

import equinox
import jax
import jax.numpy as jnp
import lineax
import optax
import optimistix
import torch
import torch_levenberg_marquardt as tlm

MOST_STEPS, MOST_LM_STEPS = 4000, 400
NEVER = 1e-300  # a tolerance that leaves the stopping to the goal


class GoalReached(Exception):
    pass


def torch_lbfgs(X, y, history):
    """The loss is a sum. With a mean, LBFGS skips its updates once y's falls below 1e-10."""

    def train(module, goal):
        optimiser = torch.optim.LBFGS(
            module.parameters(),
            max_iter=MOST_STEPS,
            history_size=history,
            tolerance_grad=0,
            tolerance_change=0,
            line_search_fn="strong_wolfe",
        )

        def closure():
            optimiser.zero_grad()
            loss = torch.nn.functional.mse_loss(module(X), y, reduction="sum")
            if loss.item() < 2 * len(y) * goal:
                raise GoalReached
            loss.backward()
            return loss

        try:
            optimiser.step(closure)
        except GoalReached:
            return True
        return False

    return train


def torch_lm(X, y, damping, factor):
    def train(module, goal):
        rule = tlm.damping.StandardDampingStrategy(damping, 1 / factor, factor)
        trainer = tlm.training.LevenbergMarquardtModule(
            module, tlm.loss.MSELoss(), rule, solve_method="cholesky"
        )
        return any(trainer.training_step(X, y)[1].item() < 2 * goal for _ in range(MOST_LM_STEPS))

    return train


def torch_adam(X, y, epochs):
    def train(module, _):
        optimiser = torch.optim.Adam(module.parameters(), 0.01, fused=True)
        for _ in range(epochs):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(module(X), y).backward()
            optimiser.step()
        return True

    return train


def _residuals(f, params, data):
    X, y = data
    return jax.vmap(f, (None, 0))(params, X) - y


def _error(f, params, data):
    return jnp.mean(_residuals(f, params, data) ** 2) / 2


def optax_lbfgs(f, X, y, memory):
    """The whole loop is one compiled program, as are those below unless they say not."""
    optimiser = optax.lbfgs(memory_size=memory)

    @jax.jit
    def solve(params, data, goal):
        def error(params):
            return _error(f, params, data)

        def step(carried):
            params, state = carried
            value, grad = optax.value_and_grad_from_state(error)(params, state=state)
            move, state = optimiser.update(
                grad, state, params, value=value, grad=grad, value_fn=error
            )
            return optax.apply_updates(params, move), state

        def goes_on(carried):
            count, value = (optax.tree.get(carried[1], name) for name in ("count", "value"))
            return (count < MOST_STEPS) & (value >= goal)

        return error(jax.lax.while_loop(goes_on, step, (params, optimiser.init(params)))[0])

    return lambda params, goal: bool(solve(params, (X, y), goal) < goal)


def optax_adam(f, X, y, epochs):
    optimiser = optax.adam(0.01)

    @jax.jit
    def solve(params, data):
        def step(_, carried):
            params, state = carried
            move, state = optimiser.update(jax.grad(_error, 1)(f, params, data), state)
            return optax.apply_updates(params, move), state

        return jax.lax.fori_loop(0, epochs, step, (params, optimiser.init(params)))[0]

    return lambda params, _: bool(jax.block_until_ready(solve(params, (X, y))))


def optax_adam_by_steps(f, X, y, epochs):
    """The usual way to write it: only the step is compiled."""
    optimiser = optax.adam(0.01)

    @jax.jit
    def step(params, state, data):
        move, state = optimiser.update(jax.grad(_error, 1)(f, params, data), state)
        return optax.apply_updates(params, move), state

    def train(params, _):
        state = optimiser.init(params)
        for _ in range(epochs):
            params, state = step(params, state, (X, y))
        return bool(jax.block_until_ready(params))

    return train


def optimistix_solver(f, X, y, method):
    is_lm = method == "LevenbergMarquardt"

    class ToGoal(getattr(optimistix, method)):
        def terminate(self, fn, params, args, options, state, tags):
            error = state.f_info.as_min() / len(y) if is_lm else state.f_info.as_min()
            return ~state.first_step & (error < args[1]), state.result

    @equinox.filter_jit
    def solve(params, data, goal):
        common = dict(y0=params, args=(data, goal), throw=False)
        if is_lm:
            solver = ToGoal(NEVER, NEVER, linear_solver=lineax.Normal(lineax.Cholesky()))
            found = optimistix.least_squares(
                lambda p, args: _residuals(f, p, args[0]), solver, max_steps=MOST_LM_STEPS, **common
            )
        else:
            solver = ToGoal(NEVER, NEVER)
            found = optimistix.minimise(
                lambda p, args: _error(f, p, args[0]), solver, max_steps=MOST_STEPS, **common
            )
        return _error(f, found.value, data)

    return lambda params, goal: bool(solve(params, (X, y), jnp.asarray(goal)) < goal)
