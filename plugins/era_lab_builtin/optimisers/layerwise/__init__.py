"""Methods that precondition each layer's matrix of weights as a whole."""
