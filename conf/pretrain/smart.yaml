# TST's pretraining, with SMart's recurrence plots recovered from every layer.
extends: pretrain/tst
recurrence:
  weight: 1
