"""The search for a model of a log, whose rows follow each other in time."""
