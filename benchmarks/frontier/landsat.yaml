format: 1
description: XGenT's forest settings on every column of a table, with one score per class
features: [x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15, x16, x17, x18,
           x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30, x31, x32, x33, x34, x35, x36]
multiclass: true
forest: {rounds: 500, max_depth: 5, learning_rate: 0.1, subsample: 0.7, patience: 30}
ensemble: 4
