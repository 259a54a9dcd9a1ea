"""NeuralProphet: a forecast as a sum of a trend, seasons, events and lags."""
