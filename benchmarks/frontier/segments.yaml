format: 1
description: XGenT's forest settings on every column of a table, with one score per class
features: [region_centroid_col, region_centroid_row, short_line_density_5, short_line_density_2, vedge_mean, vegde_sd,
  hedge_mean, hedge_sd, intensity_mean, rawred_mean, rawblue_mean, rawgreen_mean, exred_mean, exblue_mean, exgreen_mean,
  value_mean, saturation_mean, hue_mean]
multiclass: true
forest: {rounds: 500, max_depth: 5, learning_rate: 0.1, subsample: 0.7, patience: 30}
ensemble: 4
