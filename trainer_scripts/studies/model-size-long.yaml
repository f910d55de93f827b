description: Does a larger model close the gap between bases? Three sizes on 2^16 sums of 1 to 10 digits
settings: {recipe: numerals-42}
grid:
  # Rates are in inverse proportion to the width, and the same for every base. 3 x 64 shares its runs with numerals-42.
  model:
    2 x 32: {num_hidden_layers: 2, hidden_size: 32, learning_rate: 1e-2}
    3 x 64: {learning_rate: 5e-3}
    6 x 128: {num_hidden_layers: 6, hidden_size: 128, learning_rate: 2.5e-3}
  base: [10, 100, 1000]
  seed: [0]
adjust: [{when: {model: [2 x 32, 6 x 128]}, set: {max_eval_samples: 10000, eval_splits: "test,validation,train"}}]
