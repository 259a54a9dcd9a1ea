# The Transformer at its published size.
model:
  name: transformer
  d_model: 512
  d_ff: 2048
