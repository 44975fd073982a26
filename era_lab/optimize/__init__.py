"""`minimize`, `least_squares` and `curve_fit`: any method, on a plain Python function.

A point is a minimum if no nearby point within the bounds is lower by an amount that matters and
that the function's rounding or noise would let show. The method's word is never taken for that.
After each descent, `rounds` gathers the evidence, and descends again from any lower point found.

1. The slope shows nothing to gain: a Newton step (`stationarity`) or a Gauss-Newton step
   (`linearised`) would be too short to matter, or its fall too small to show. Parameters that a
   bound holds take no part. Large residuals that would hide a parameter's own are set aside.
2. Or else the slopes at points close around it balance: some mean of them is zero, so that every
   direction leads up. This is the evidence at a kink, where no single slope vanishes, and where
   noise blurs the slope (`balance`).
3. Either way, the function's own values show no fall along the directions about which the slope
   says nothing. Saddles, maxima and plateaus hide there (`probes`).

Finite differences count as a slope only if their steps suit the function's noise, so that is
measured whenever they are in doubt (`noise`). A point without such evidence is `stalled`. The
numbers behind "matters", "shows" and "close" are in `thresholds`.
"""

from era_lab.optimize.curves.fitting import FitError, curve_fit
from era_lab.optimize.curves.result import CurveFit
from era_lab.optimize.scalar import minimize
from era_lab.optimize.squares import least_squares

__all__ = ["CurveFit", "FitError", "curve_fit", "least_squares", "minimize"]
