"""What a saved model is, and what it can answer. Predicting needs no compiler."""
