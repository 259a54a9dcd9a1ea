# PatchTST at its published ETTh size, with its own schedule. For other data its authors use
# d_model 128, d_ff 256, 16 heads and dropout 0.2.
model:
  name: patchtst
  d_model: 16
  d_ff: 128
  heads: 4
  dropout: 0.3
optim:
  hold: 4
  decay: 0.9
  patience: 10
trainer:
  max_epochs: 100
