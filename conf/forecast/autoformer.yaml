# Autoformer at its published size.
model:
  name: autoformer
  d_model: 512
  d_ff: 2048
