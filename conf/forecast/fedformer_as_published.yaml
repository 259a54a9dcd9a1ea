# FEDformer with its released code's faults, which is the model that the geometry paper measured.
extends: forecast/fedformer
model:
  as_published: true
