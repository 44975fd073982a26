"""The numbers of the search for a dynamic model. `benchmarks/dynamics.py` chose them, and
`benchmarks/forecasts.py tuning` those of a forecast.

Work is counted in about nanoseconds of one core, and never timed, so that a fit repeats exactly.
"""

from typing import Any

# The split, as shares of the rows.
HOLDOUT = 0.15  # the last, which test
LEAST_CHOOSING = 0.15  # those before them, which choose
LATER = 0.3  # both together, at least
FORECAST_HORIZON = 20  # samples: with no input, a longer free run says little
MEASURED_ROWS = 200_000  # that the report's figures rest on
MEASURED_SERIES_ROWS = 10_000  # and a forecast's training figure, whose every run has a long start

# The budget.
BUDGET = 2.5e9  # at an effort of 1, for up to BUDGET_ROWS samples; beyond, it grows as their root
BUDGET_ROWS = 1600  # a record up to this length also counts as short
STAGE_WORK = 3e6  # of starting a run, beside that of its epochs
SEARCH_PROGRESS = 0.7  # the part of the progress bar that comes before the refit

# A long record is searched in a few windows, each of many times the outputs' own time scale.
WINDOWS = 4
TIME_SCALES = 20  # in a window, so that its start counts for little
WINDOW_ROWS = (1200, 10_000)  # the least and the most

# The values through which each choice of a design moves, a step at a time.
LAGS = (1, 2, 3, 4, 5, 6, 8, 11, 16, 24)
UNITS = (2, 4, 6, 8, 12, 16, 24)
DEGREES = (1, 2, 3)  # a term has at most three factors
DECAYS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
ONE_STEP = 1  # the horizon at which every earlier output is given
FIRST_HORIZONS = (ONE_STEP, 16)  # the first suits clean records, and the second noisy ones
SEASON_WINDOW = 3  # lags, so that a period need not be a whole number of samples

# The search.
PLANT_LAGS = (1, 2, 3, 5)  # of the first, linear models
SERIES_LAGS = (1, 2, 3, 5, 11)  # more with no input, since the past is all there is
DELAYED_LAGS = (1, 2)  # of the first networks with the best linear model's dead times
PROMPT_LAGS = (3, 5)  # and of those with none
FIRST_KINDS: tuple[dict[str, Any], ...] = (  # each of those is tried as all of these
    {"degree": 2},
    {"degree": 3, "first_horizon": ONE_STEP},
    {"hidden": 4, "decay": 3.0},
    {"hidden": 6, "decay": 0.3, "first_horizon": ONE_STEP},
    {"hidden": 6, "decay": 1.0, "first_horizon": ONE_STEP, "is_plain": True},
)
DELAY_BIAS = 2  # samples: noise in the outputs makes one-step fits overstate a dead time
ROUND = 6  # designs that are trained side by side
PARENT_ODDS = 0.75  # each design is varied this much as often as the next better one
MOST_CHANGES = 2  # between a design and its variation
SAMPLES_PER_WEIGHT = 2  # at least
MOST_WEIGHTS = 1500  # since an epoch's work grows with their square
JUDGED_STAGES = 3  # the last horizons of a training, of which the best is kept

# Training.
STAGES = 3  # at most, before the last
GROWTH = 8  # of the horizon, from one stage to the next
LONGEST_STAGE = 128  # samples, before the last
EPOCHS = 20  # at each horizon
LAST_EPOCHS = 30  # at the last
MIN_PROGRESS = 2e-3  # the relative fall in error that counts
PATIENCE = 4  # epochs
STEP = "nielsen-trust:tau=1e-6"  # a start is already the best linear model, so it begins boldly
EXPECTED_FALL = 0.3  # of the noise in a first stage, before which the decay is set
PLAIN_DECAY = 0.1  # of a design that pulls every weight to 0
PLAIN_SPREAD = 0.03  # of such a network's first output weights
DWELLING = 0.01  # the share of samples at an output's extreme that suggests a limit
LEAST_DWELLING = 2  # samples, beside that share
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
DOUBTED_ERRORS = 2.0  # standard errors, within which two scores are tied
AS_GOOD = 1.05  # times the best squared error: within that, a simpler model is preferred

# Forecasts.
LEAST_SEARCHED = 50  # samples: with fewer, none can be spared to choose among networks
SEASON_ROWS = 3000  # the last, in which a season is sought
SEASON_LAGS = 3  # at most, beside which a season must explain something
SEASON_ROWS_PER_LAG = 50  # so that the lags do not use up a short series
LONGEST_SEASON = 400  # samples, so that a year of days is one
CUSTOMARY_SEASONS = (4, 5, 7, 12, 24, 52)  # quarters, working days, days, months, hours, weeks
SEASON_STRICTNESS = 2  # noise passes for a season with a chance of at most cycles ** -this
SHIFT_GAP = 2.0  # times every other change from one sample to the next: a shift of the level
FEW_CYCLES = 3  # fewer count as so many
RECENT_SEASONS = 20  # on which the classical forms are fitted, since a series' habits change
RECENT_ROWS = 80  # at least
PRIOR_SPREAD = 1.5  # of the logit of a form's parameter
FORM_PROGRESS = 1e-4  # the relative fall in error that counts
FORM_PATIENCE = 2  # epochs
FORGETTING_SEASONS = 200  # over which the effect of a form's start must not grow
FORM_SHARPNESS = 8  # a form's share falls as this power of its squared one-step error
FORECAST_SHARPNESS = 3  # and as this power of its score in free runs, which show a wrong trend
RIVAL_SHARPNESS = 4  # and the networks' and the forms' as this power of their scores
LEAST_RIVAL_SHARE = 0.25  # with less, networks are left out

# Spikes. These are judgements of what users would call one, and were not fitted to data.
SPIKE_GAP = 2.5  # times as far from the running median as any ordinary sample
LEAST_SPIKE = 0.2  # of the signal's standard deviation: no ordinary sample counts as nearer
JUDGE_LAGS = 4  # of the linear model that judges a suspect
JUDGE_ROWS_PER_LAG = 12  # so that it cannot fit a short record exactly
SPIKE_ODDS = 3.0  # times the squared error without the suspect
LONGEST_ANSWER = 50  # samples after a pulse, in which an output's peak may be its doing

# Intervals.
CALIBRATED_ROWS = 60_000  # of free runs, at most
CALIBRATED_OVERLAP = 24  # runs that cover each row
HORIZON_BINS = 10  # in which misses are pooled, spaced by their logarithm
MATCHED_LEVEL = 0.9  # the share of misses that sets the scale, so that a heavy tail does not
LEAST_FREEDOM = 4.0  # degrees
FORECAST_GROWTH = (0.1, 1.0)  # the least and the greatest power of the horizon
FORECAST_OPTIMISM = 1.15  # how much larger new misses are than those that a form was fitted to
