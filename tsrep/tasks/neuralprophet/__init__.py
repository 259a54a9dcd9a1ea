"""Series with their trend, seasons, events and regressors, for NeuralProphet."""
