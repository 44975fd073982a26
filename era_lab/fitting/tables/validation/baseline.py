"""The linear models that a network has to beat."""

import numpy as np

from era_lab.core.arrays import Matrix, Vector

RIDGES = 10.0 ** np.arange(-10.0, 5.0, 0.5)
LOGISTIC_PENALTY = 1.0
LOGISTIC_ITERATIONS = 200


def ridge(inputs: Matrix, targets: Matrix, new: Matrix, weights: Vector | None = None) -> Matrix:
    """Predict the new rows by ridge regression, sized by generalised cross-validation."""
    centre, mean = np.average(inputs, 0, weights), np.average(targets, 0, weights)
    roots = 1.0 if weights is None else np.sqrt(weights)[:, None]
    slopes = ridge_slopes(roots * (inputs - centre), roots * (targets - mean))
    return np.asarray((new - centre) @ slopes + mean)


def ridge_slopes(inputs: Matrix, targets: Matrix) -> Matrix:
    """Both are to be centred."""
    u, s, vt = np.linalg.svd(inputs, full_matrices=False)
    projected = u.T @ targets
    outside = np.sum((targets - u @ projected) ** 2)

    def score(penalty: float) -> float:
        kept = s**2 / (s**2 + penalty)
        misfit = outside + np.sum(((1.0 - kept)[:, None] * projected) ** 2)
        return float(misfit / max(len(inputs) - 1 - kept.sum(), 1e-12) ** 2)

    gains = s / (s**2 + min(RIDGES, key=score))
    return np.asarray(vt.T @ (gains[:, None] * projected))


def logistic(inputs: Matrix, targets: Matrix, new: Matrix, weights: Vector | None = None) -> Matrix:
    """Return the new rows' outputs by penalised multinomial logistic regression."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    outputs = targets.shape[1]
    if outputs == 1:
        targets = np.column_stack([1.0 - targets, targets])
    shape = (inputs.shape[1] + 1, targets.shape[1])
    counts = 1.0 if weights is None else weights[:, None]

    def cost(w: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, biases = w.reshape(shape)[:-1], w.reshape(shape)[-1]
        logs = log_softmax(inputs @ slopes + biases, axis=1)
        misses = counts * (np.exp(logs) - targets)
        gradient = np.vstack([inputs.T @ misses + LOGISTIC_PENALTY * slopes, misses.sum(axis=0)])
        penalty = 0.5 * LOGISTIC_PENALTY * np.sum(slopes**2)
        return penalty - np.sum(counts * targets * logs), gradient.ravel()

    limits = {"maxiter": LOGISTIC_ITERATIONS}
    found = minimize(cost, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=limits)
    w = found.x.reshape(shape)
    return np.asarray(np.exp(log_softmax(new @ w[:-1] + w[-1], axis=1))[:, -outputs:])
