# The geometry paper's grid and protocol: 1,400 runs at the published sizes, for a cluster.
geometry:
  points: 500000
  neighborhood: svd
  dim: ceil
grid:
  data.horizon: [96, 192, 336, 720]
  seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
arms:
  paper:
    grid:
      conf: &models
        - forecast/autoformer
        - forecast/fedformer_as_published
        - forecast/transformer
        - forecast/informer
      data.name: [ETTh1, ETTh2, ETTm1, ETTm2, weather, electricity]
  paper_traffic:
    grid:
      conf: *models
      data.name: [traffic]
    trainer:
      max_epochs: 3
  # PatchTST was published in two sizes.
  paper_patchtst_narrow:
    conf: forecast/patchtst
    grid:
      data.name: [ETTh1, ETTh2]
  paper_patchtst_wide:
    conf: forecast/patchtst
    grid:
      data.name: [ETTm1, ETTm2, weather, electricity, traffic]
    model: {d_model: 128, d_ff: 256, heads: 16, dropout: 0.2}
