format: 1
description: XGenT's forest settings on every column of a table, with one score per class
features: [xbox, ybox, width, high, onpix, xbar, ybar, x2bar, y2bar, xybar, x2ybr, xy2br, xege, xegvy, yege, yegvx]
multiclass: true
forest: {rounds: 500, max_depth: 5, learning_rate: 0.1, subsample: 0.7, patience: 30}
ensemble: 4
