"""What a fitted model can say besides its prediction: how sure, what matters and what is best."""
