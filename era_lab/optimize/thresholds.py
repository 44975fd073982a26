"""The numbers by which a minimum is judged.

A distance is a share of each parameter's size. A fall is a share of the function's scale: the cost
for least squares, and otherwise the lesser of the function's size and its fall so far.
"""

# What matters.
TOLERANCE = 1e-6  # for the gradient, or the residuals' cosine with a column of the Jacobian
PRECISION = 1e-7  # a Gauss-Newton step this short is not worth taking
SETTLED = 1e-5  # nor is a Newton step along one axis, which is known less well
SPENT = 1e-11  # if its fall is also below this share of the fall so far
NEGLIGIBLE_FALL = 1e-9  # a hundredth of a standard error in a fit to 100,000 points
NOTABLE_FALL = 1e-6  # earns another round
MAX_ROUNDS = 12

# What shows.
SUM_ROUNDINGS = 450.0  # a sum of many terms errs by about this many roundings of its total
CLEAR = 5.0  # a change of this many times the noise is no accident
COARSEST = 1e-6  # the most relative noise that the first steps of differences are chosen for
WIDE_STEP = 1e-4  # differences that need longer steps blur the slope along a valley

# What is close, where slopes are sampled around a point.
NEAREST_DIFFERENCED = 1e-5  # so that differences seldom straddle a kink; a given slope may be
NEAREST_GIVEN = PRECISION  # taken nearer
NARROWING = 1e-2  # shortens the differences' steps meanwhile, for the same reason
FARTHEST = 0.02  # a function that has not risen by then does not locate its minimum
SAMPLES_PER_PARAMETER = 6  # it takes n + 1 slopes to surround zero, and each move loses some
SPARE_SAMPLES = 20
MOST_SAMPLES = 300

# Where the slope says nothing.
PROBE_REACH = 0.5
FIRST_PROBE = 2.0**-9  # of the reach; each later probe goes twice as far
FIRST_PROBE_FROM_ZERO = 2.0**-36  # a parameter that is still at a start of zero may have any size
LONGEST_FALL = 2.0**40  # times the reach, for a fall that shows but is yet too small to count
MOST_AXES = 20  # directions of each kind, since each costs two calls or more
MOST_TWINS = 3
RETREATS = (0.5, 0.25, 0.1)  # shares of the way back to the start, after a step onto a plateau

# When a run is creeping towards a singular zero, where the error falls long after x has settled.
CREEP_DERIVATIVES = 50  # the span over which the move is measured
CREEP = 1e-9  # for `minimize`; least squares uses PRECISION
