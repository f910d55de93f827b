description: Does a larger model close the gap between bases? Scaled down to 1-5 digits
settings: {recipe: numerals-small}
grid:
  model:
    3 x 64: {}
    4 x 128: {num_hidden_layers: 4, hidden_size: 128}
  base: [10, 100, 1000]
  operation: [add, mul]
  seed: [0, 1, 2]
