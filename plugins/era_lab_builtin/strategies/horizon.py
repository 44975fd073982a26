from era_lab.plugin import Options, Run, Vector, compiled, option, strategy


class Horizon(Options):
    steps: int = option(3, "Stages before the last, with the range rising from 0.", at_least=1)
    last: float = option(
        1.0, "The last stage's range. 0 trains on one-step errors alone.", at_least=0, at_most=1
    )
    stage_epochs: int = option(20, "Epochs allowed in each stage before the last.", at_least=1)


@strategy("horizon", Horizon, needs=["easing"])
@compiled
def horizon(run: Run, w: Vector, options: Horizon) -> None:
    """A growing horizon: train a simulation in short pieces, and lengthen them in stages.

    pieces of H^lambda samples, each from measured outputs, for lambda from 0 to 1
    The goal is always for the real error. A perceptron is eased by ERA's range instead.
    """
    if options.last > 0.0:
        for step in range(options.steps):
            run.set_range(options.last * step / options.steps)
            run.minimise(w, max_epochs=options.stage_epochs)
    run.set_range(options.last)
    run.minimise(w)
