format: 1
description: Generic anti-QCD tagger from a jet's 32 hardest constituents, with its features computed on the chip
constituents:
  count: 32
  axes: 3
  leading: 16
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
  max_luts: 43000
