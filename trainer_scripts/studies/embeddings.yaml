description: Does base 10 keep its lead when numeric tokens know their values? Sums of 1-5 digits
settings:
  recipe: demo
  dataset_config: base10_add_2p13_d5
  eval_splits: test,validation
  max_eval_samples: 2500
grid:
  scale: [11, 12, 13]
  base: [10, 100, 1000]
  number_embedding: [table, fourier, digits]
  seed: [0, 1, 2]
# The one-hot digit of a one-digit token is a table.
without: [{base: 10, number_embedding: digits}]
search: {setting: learning_rate, values: [5e-3, 1e-2], widen: 2}
