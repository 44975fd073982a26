"""The numbers that shape the race. `benchmarks/fit_quality.py` chose them, by error for CPU time.

Work is counted in about seconds of one core, and never timed, so that a fit repeats exactly.
"""

# The folds.
LEAST_RACED = 5  # rows; classes need more
SHORT_TABLE = 60  # rows
SMALL_TABLE = 1000  # rows or groups, up to which the race's cross-validation is the test
TESTED_GROUPS = 100  # from which a long table of related rows has one test, in its place
CROSS_VALIDATED_ROWS = 2000  # up to which the leaders train on every fold
USUAL_FOLDS = 5
SHORT_FOLDS = 10
LONG_FOLDS = 8  # at least, where only one of them judges
LONG_FOLD_ROWS = 5000  # that are enough to judge a network
DEALS = 4  # of a small table's folds, as far as the budget goes
HALVED_ROWS = 200  # from which the pilot network has only two folds

# The treatments.
TIE = 1.0  # over the root of the rows judged: RMSEs that near are a tie

# Rows too few to race.
EXACT_NETWORKS = 10  # starts
EXACT_EPOCHS = 300

# The budget.
BUDGET = 2.0  # of work at an effort of 1, for a table of up to BUDGET_ROWS
BUDGET_ROWS = 1000
BUDGET_GROWTH = 0.7  # the power of the rows by which it grows beyond that
MOST_BUDGET_ROWS = 5000  # where that growth ends
ROW_BUDGET = 6e-5  # for each row, if that is more: about what boosted trees take
OPENING_SHARE = 0.4  # of the budget, for trying every recipe
LAST_SHARE = 0.15  # kept for the last epochs, on all the rows

# The opening round.
OPENING_ROWS = 400  # held-out rows that judge every recipe, at an effort of 1
MOST_OPENING_FOLDS = 5
LEAST_NETWORKS = 6  # no network may take more than its share among so many
SHORT_TRIAL = 0.5  # of the usual epochs, where the opening only chooses what to grow
MANY_FEATURES = 15  # from which a sparse twin of the first recipes races too,
FEW_MATTER = 0.4  # if forward selection keeps no more than this share of them
LOOSEST_FIT = 1.5  # times the least RMSE on rows of known groups, where new rows may be such
RELATED = 0.5  # with fewer independent units than this share of the rows, they count as related

# The weights of a network: one for each row, within these limits.
LEAST_WEIGHTS = 100
USUAL_WEIGHTS = 320
MOST_WEIGHTS = 1500  # after growing; LM's time grows as the square
SIZE_GROWTH = 0.25  # the power of the effort by which they grow

# Growing the leaders, where there are too many rows to cross-validate.
FINALISTS = 3  # networks
LONG_TABLE = 10_000  # rows, beyond which wide networks are tried, and growth must promise to pay
WORTH_GROWING = 0.04  # of the loss, which is 2% of an RMSE
ROUND_GROWTH = 2.5  # times all the work so far, for the next round of larger networks
GROWTH_STEP = 1.15  # between the sizes that are considered
QUIET = 0.03  # of the targets' variance, at most, is unexplained on a quiet table
NOISY_SAVING = 0.3  # of what is left of the budget

# The mix.
MOST_MEMBERS = 40  # networks, each of which costs time in every prediction
MOST_LONG_MEMBERS = 8  # each of which must also learn from all the rows
LEAST_LONG_SHARE = 0.15  # on a long table, a smaller one is not worth its last epochs
LAST_EPOCHS = 10  # of LM, on all the rows
LAST_ROWS_FOR_A_WEIGHT = 150  # at most. All further rows could take only 0.3% off an RMSE
FIRST_ORDER_EPOCHS = 4  # for each of those
LEAST_LAST_SHARE = 0.3  # of those epochs, however little budget is left
RACE_PROGRESS = 0.9  # the part of the progress bar that comes before them
