"""Testing a model fairly: which rows are related, how they are split, and the figures."""
