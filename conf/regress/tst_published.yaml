# As classify/tst_published, with a head for quantities.
extends: classify/tst_published
task: regress
