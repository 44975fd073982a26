"""The numbers of the search for a dynamic model. `benchmarks/dynamics.py` chose them.

Work is counted in about nanoseconds of one core, and never timed, so that a fit repeats exactly.
"""

# The split, as shares of the rows.
HOLDOUT = 0.15  # the last, which test
LEAST_CHOOSING = 0.15  # those before them, which choose
LATER = 0.3  # both together, at least
FORECAST_HORIZON = 20  # samples: with no input, a longer free run says little
MEASURED_ROWS = 200_000  # that the report's figures rest on

# The budget.
BUDGET = 2.5e9  # at an effort of 1, for up to BUDGET_ROWS samples; beyond, it grows as their root
BUDGET_ROWS = 1600
STAGE_WORK = 3e6  # of starting a run, beside that of its epochs
SEARCH_PROGRESS = 0.7  # the part of the progress bar that comes before the refit

# A long record is searched in a few windows, each of many times the outputs' own time scale.
WINDOWS = 4
TIME_SCALES = 20
WINDOW_ROWS = (1200, 10_000)  # the least and the most

# The search.
PLANT_LAGS = (1, 2, 3, 5)  # of the first, linear models
SERIES_LAGS = (1, 2, 3, 5, 11)
DELAY_BIAS = 2  # samples: noise in the outputs makes one-step fits overstate a dead time
ROUND = 6  # designs that are trained side by side
PARENT_ODDS = 0.75  # each design is varied this much as often as the next better one
MOST_CHANGES = 2  # between a design and its variation
MOST_WEIGHTS = 1500
JUDGED_STAGES = 3  # the last horizons of a training, of which the best is kept

# Training.
EPOCHS = 20  # at each horizon
LAST_EPOCHS = 30  # at the last
MIN_PROGRESS = 2e-3  # the relative fall in error that counts
PATIENCE = 4  # epochs
STEP = "nielsen-trust:tau=1e-6"  # a start is already the best linear model, so it begins boldly
EXPECTED_FALL = 0.3  # of the noise in a first stage, before which the decay is set
PLAIN_DECAY = 0.1  # of a design that pulls every weight to 0
PLAIN_SPREAD = 0.03  # of such a network's first output weights
DWELLING = 0.01  # the share of samples at an output's extreme that suggests a limit
FAR = 1e9  # spans of the outputs: a linear model may extrapolate

# Judging and mixing.
JUDGED_ROWS = 4000
OVERLAP = 4  # runs that cover each row, so that no one start counts for much
SHORT_HORIZON = 24  # samples, at most, in the short runs that count beside the long
SHORT_SHARE = 8  # and the long runs are at least so many times as long
OBSERVED_ROWS = 1500  # that choose how a model follows measurements
MEMBERS = 12  # at most, unless the user says
REFITTED = 2  # candidates for each of those places
LEAST_SHARE = 0.03  # of the best member's
