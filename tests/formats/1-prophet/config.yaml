task: prophet
seed: 0
out: prophet
resume: false
data:
  name: synthetic
  path: null
  root: null
  time_column: null
  time_format: null
  day_first: null
  decimal: null
  max_fill: 5
  lookback: 12
  horizon: 4
  target: null
  id_column: null
  split: null
  normalize: auto
  pooled: false
  batch_size: null
  epoch_steps: 10
  min_epoch_steps: 50
model:
  name: neuralprophet
  growth: linear
  changepoints: 10
  changepoint_range: 0.8
  changepoint_dates: null
  yearly: auto
  weekly: auto
  daily: auto
  seasonalities: {}
  seasonality_mode: additive
  events:
    e:
      dates:
      - '2024-02-01'
      window:
      - 0
      - 0
      mode: additive
      penalty: 0.0
  holidays: null
  holiday_window:
  - 0
  - 0
  holiday_mode: additive
  future_regressors: {}
  lagged_regressors:
    sensor1:
      lags: null
      penalty: 0.0
  ar_layers:
  - 8
  lagged_layers: []
  local: []
  quantiles:
  - 0.05
  - 0.95
  loss: null
  recency: 2.0
  ar_penalty: 0.0
  trend_penalty: 0.0
  seasonality_penalty: 0.0
  holiday_penalty: 0.0
  local_penalty: 0.0
trainer:
  max_epochs: 1
geometry:
  enabled: false
  every: 10
  points: 1000
  layers: null
  search: auto
  dim: 2
  neighborhood: knn
  estimators: []
wandb:
  mode: disabled
  project: tsrep
  group: null
optim:
  name: adam
  lr: null
  hold: 2
  decay: 0.5
  patience: 3
  min_delta: 0.0
  plateau: null
  min_lr: 0.0
init: null
