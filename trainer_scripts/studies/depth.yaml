description: Depth (Table 6), scaled down, with 3 x 3 in place of 5 x 5
settings: {max_eval_samples: 10000}
grid:
  num_hidden_layers: [1, 2, 4, 8]
  task:
    5x1: {recipe: mul5x1-fast, hidden_size: 60, curve_steps: null, eval_splits: test, seed: 0}
    3x3: {recipe: mul3x3-small}
  reverse: [false, true]
