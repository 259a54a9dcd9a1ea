# The geometry paper's three findings, at a size for two cores. Start it with `tsrep sweep`.
data:
  name: ETTh1
model:
  d_model: 32
  d_ff: 128
optim:
  lr: 1e-3
  patience: 10
sweep:
  jobs: 2
grid:
  seed: [0, 1, 2]
arms:
  capped:
    grid:
      conf: [forecast/autoformer, forecast/fedformer]
      data.horizon: &horizons [720, 336, 192, 96]
    trainer: &capped
      max_epochs: 5
      limit_train_batches: 200
  full:
    grid:
      conf: [forecast/autoformer, forecast/fedformer]
    trainer:
      max_epochs: 10
  published:
    conf: forecast/fedformer_as_published
    grid:
      data.horizon: *horizons
    trainer: *capped
  # The usual schedule halves the rate at every epoch, which would make anything settle.
  constant:
    grid:
      conf: [forecast/autoformer, forecast/fedformer]
    optim:
      decay: 1
    trainer:
      max_epochs: 10
