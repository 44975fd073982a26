"""The distribution that CMA-ES adapts. Source: after Hansen's tutorial of 2016."""

import math

import numpy as np

from era_lab.plugin import Matrix, Vector

# Limits on its longest axis, in widths of the domain.
SMALLEST = 1e-13
LARGEST = 1e3
MOST_ELONGATED = 1e7  # the root of Hansen's limit on the condition of C


class Gaussian:
    """N(mean, sigma^2 C), with cumulative step-size control and an active update of C."""

    def __init__(self, mean: Vector, sigma: float, population: int) -> None:
        n = mean.size
        self.mean, self.sigma, self.population, self.generation = mean, sigma, population, 0
        self.covariance, self.root, self.inverse_root = np.eye(n), np.eye(n), np.eye(n)
        self.lengths, self.sigma_path, self.mean_path = np.ones(n), np.zeros(n), np.zeros(n)

        merits = np.log((population + 1) / 2 / np.arange(1, population + 1))
        good, bad = merits[merits > 0], merits[merits <= 0]
        mu = self.mu = good.sum() ** 2 / (good @ good)  # the parents' effective number
        self.c_sigma = (mu + 2) / (n + mu + 5)
        self.damping = 1 + self.c_sigma + 2 * max(0, math.sqrt((mu - 1) / (n + 1)) - 1)
        self.c_path = (4 + mu / n) / (n + 4 + 2 * mu / n)
        self.c_one = 2 / ((n + 1.3) ** 2 + mu)
        self.c_mu = min(1 - self.c_one, 2 * (mu + 1 / mu - 1.75) / ((n + 2) ** 2 + mu))
        negative_sum = min(
            1 + self.c_one / self.c_mu,
            1 + 2 * bad.sum() ** 2 / (bad @ bad) / (mu + 2),
            (1 - self.c_one - self.c_mu) / (n * self.c_mu),  # keeps C positive definite
        )
        self.weights = np.concatenate([good / good.sum(), -negative_sum * bad / bad.sum()])
        self.usual_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))

    @property
    def is_sound(self) -> bool:
        shortest, longest = self.lengths[0], self.lengths[-1]
        return bool(
            SMALLEST < self.sigma * longest < LARGEST and longest < MOST_ELONGATED * shortest
        )

    def points(self, normals: Matrix) -> Matrix:
        return np.asarray(self.mean + self.sigma * normals @ self.root)

    def normals(self, points: Matrix) -> Matrix:
        return np.asarray((points - self.mean) @ self.inverse_root / self.sigma)

    def update(self, normals: Matrix) -> None:
        """Learn from a generation's standard normal draws, given with the best first."""
        n, weights = self.mean.size, self.weights
        self.generation += 1
        normal_move = np.maximum(weights, 0.0) @ normals
        move, steps = normal_move @ self.root, normals @ self.root
        self.mean = self.mean + self.sigma * move

        self.sigma_path = self._cumulate(self.sigma_path, self.c_sigma, normal_move)
        length = math.sqrt(self.sigma_path @ self.sigma_path) / self.usual_length
        self.sigma *= math.exp(min(1.0, self.c_sigma / self.damping * (length - 1)))

        # While sigma is far too small, the mean's path would stretch C in its place.
        filled = math.sqrt(1 - (1 - self.c_sigma) ** (2 * self.generation))
        is_steady = length / filled < 1.4 + 2 / (n + 1)
        counted_move = move if is_steady else np.zeros(n)
        self.mean_path = self._cumulate(self.mean_path, self.c_path, counted_move)
        left_out = 0.0 if is_steady else self.c_path * (2 - self.c_path)
        active = np.where(weights < 0, weights * n / (normals**2).sum(axis=1), weights)
        self.covariance *= 1 - self.c_one * (1 - left_out) - self.c_mu * weights.sum()
        self.covariance += self.c_one * self.mean_path[:, None] * self.mean_path
        self.covariance += self.c_mu * (steps.T * active) @ steps

        variances, axes = np.linalg.eigh(self.covariance)
        self.lengths = np.sqrt(variances)
        self.root, self.inverse_root = (axes * self.lengths) @ axes.T, axes / self.lengths @ axes.T

    def _cumulate(self, path: Vector, rate: float, move: Vector) -> Vector:
        return (1 - rate) * path + math.sqrt(rate * (2 - rate) * self.mu) * move
