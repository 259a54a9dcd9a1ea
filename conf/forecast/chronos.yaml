# A pretrained Chronos, briefly fine-tuned. trainer.max_epochs=0 runs it zero-shot.
model:
  name: chronos
data:
  lookback: 512
optim:
  lr: 1e-5
  hold: 1
trainer:
  max_epochs: 3
  limit_train_batches: 50
  gradient_clip_val: 1
geometry:
  points: 20000
