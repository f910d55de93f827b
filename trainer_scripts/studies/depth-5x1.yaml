description: Depth on 5 x 1 (Table 6), scaled down
settings: {recipe: mul5x1-fast, hidden_size: 60, curve_steps: null, eval_splits: test, max_eval_samples: 10000, seed: 0}
grid:
  num_hidden_layers: [1, 2, 4, 8]
  reverse: [false, true]
