format: 1
description: Generic Level-1 seed from a jet's 32 PUPPI candidates, with its features computed on the chip
sample: the jets of your own Level-1 trigger, or of `tagforge simulate level1`
constituents:
  count: 32
  axes: 2
  words: puppi
  precision: lean
forest:
  rounds: 500
  max_depth: 5
  learning_rate: 0.1
  subsample: 0.7
  min_child_weight: 10
  l2: 10
  patience: 30
ensemble: 4
methods: [distil]
build:
  max_luts: 7000
  budget_ns: 75
