# DLinear, at the rate of its own ETTh1 script.
model:
  name: dlinear
optim:
  lr: 5e-3
