# Informer at its published size.
model:
  name: informer
  d_model: 512
  d_ff: 2048
