# iTransformer at its published ETTh1 size; for ETTh2 both widths are 128.
model:
  name: itransformer
  d_model: 256
  d_ff: 256
