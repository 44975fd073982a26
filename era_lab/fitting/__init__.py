"""How a model is found: pose, split, race, mix and test. `steps.py` has that path."""
