# FEDformer (Fourier) at its published size.
model:
  name: fedformer
  d_model: 512
  d_ff: 2048
