# As classify/tst, with a head for quantities.
extends: classify/tst
task: regress
