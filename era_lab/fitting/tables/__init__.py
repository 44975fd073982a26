"""The search for a model of a table, whose rows are examples."""
