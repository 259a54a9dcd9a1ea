# Every kind of component in seconds, on generated data. Its numbers mean nothing.
extends: forecast/neuralprophet
data:
  name: synthetic
  lookback: 12
  horizon: 4
  epoch_steps: 10
model:
  holidays: US
  lagged_regressors: [sensor1]
  ar_layers: [8]
  quantiles: [0.05, 0.95]
trainer:
  max_epochs: 2
geometry:
  points: 1000
  dim: 2
