"""era-lab imports this module, and offers every component that it finds here."""

from era_lab_example.barzilai_borwein import barzilai_borwein
from era_lab_example.franke import franke
from era_lab_example.goldstein import goldstein
from era_lab_example.logistic_growth import logistic_growth
from era_lab_example.npz import npz
from era_lab_example.particle_swarm import particle_swarm
from era_lab_example.scipy_methods import scipy_method
from era_lab_example.snake import snake

ERA_LAB_API = 1

__all__ = [
    "barzilai_borwein",
    "franke",
    "goldstein",
    "logistic_growth",
    "npz",
    "particle_swarm",
    "scipy_method",
    "snake",
]
