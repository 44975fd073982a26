from era_lab.plugin import Nested, Options, Run, Vector, compiled, nested, option, strategy


class TwoPhase(Options):
    first: Nested = nested("optimiser", "online-bp:rate=2", "The first optimiser, such as adam.")
    epochs: int = option(200, "Epochs in the first phase.", at_least=1)


@strategy("two-phase", TwoPhase)
@compiled
def two_phase(run: Run, w: Vector, options: TwoPhase) -> None:
    """One optimiser and then another, such as Adam and then L-BFGS.

    The first finds a basin, and the run's own optimiser descends it. For Adam and then L-BFGS,
    give the optimiser lbfgs and the strategy two-phase:first=adam,epochs=1000.
    Source: Shepherd 1995, section 5.1.1, where the first is on-line backpropagation.
    """
    run.apply(options.first, w, max_epochs=options.epochs)
    run.minimise(w)
