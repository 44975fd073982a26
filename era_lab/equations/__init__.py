"""Differential equations as tasks, and `solve`."""
