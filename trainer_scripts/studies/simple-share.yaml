description: The share of simple samples (Fig. 5), scaled down to 3 x 3
settings: {recipe: mul3x3-small, max_eval_samples: 10000}
grid:
  simple: [0, 25, 50, 90]
  reverse: [false, true]
