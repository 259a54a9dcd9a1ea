"""NeuralProphet on rolling origins: its accuracy beside the original's, and its intervals."""
