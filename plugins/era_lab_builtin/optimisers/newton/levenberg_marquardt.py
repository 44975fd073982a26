from era_lab.plugin import Options, Run, Vector, compiled, optimiser, option


class LevenbergMarquardt(Options):
    short_steps: bool = option(
        False, "Leave J'J undivided, so steps are m times too short, as in Shepherd 1995's tables."
    )
    sample: float | None = option(
        None,
        "A large network estimates J'J from this many residuals a weight, such as 20.",
        above=0,
    )


@optimiser(
    "lm",
    LevenbergMarquardt,
    needs=["gauss-newton"],
    steps=["trust-region"],
    default_step="fletcher-trust",
    default=True,
)
@compiled
def lm(run: Run, w: Vector, options: LevenbergMarquardt) -> None:
    """Levenberg-Marquardt: Gauss-Newton steps, damped by a trust region.

    (J'J / m + u I) s = -J'r / m, for m residuals
    Source: Shepherd 1995, Eq. 3.49.
    Departure: the thesis's tables come from (J'J + u I) s = -J'r / m, which short_steps gives.
    """
    share = 1.0 if options.sample is None else options.sample * w.size / run.task.residual_count
    while run.next_epoch():
        error = run.gauss_newton(w, share)
        if options.short_steps:
            run.model.weight = 1.0
        run.trust_step(w, error)
