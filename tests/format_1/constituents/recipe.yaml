format: 1
name: slots
description: A small forest on the features of four constituents
constituents:
  count: 4
  axes: 2
  leading: 3
forest:
  rounds: 4
  max_depth: 2
methods: [prune]
build:
  max_luts: 1500
