description: Depth, reversal and simple samples (Table 5), scaled down to 3 x 3
settings: {recipe: mul3x3-small, max_eval_samples: 10000}
grid:
  num_hidden_layers: [1, 4]
  reverse: [false, true]
  simple: [0, 50]
