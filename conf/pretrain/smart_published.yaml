# SMart's recurrence plots on the published TST.
extends: pretrain/tst_published
recurrence:
  weight: 1
