extends: classify/tst
task: regress
