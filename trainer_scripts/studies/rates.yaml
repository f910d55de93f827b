description: The same search for a learning rate in every base, on validation data, scaled down
settings: {recipe: numerals-small, eval_splits: validation}
grid:
  learning_rate: [0.0025, 0.005, 0.01, 0.02]
  base: [10, 100, 1000]
  operation: [add, mul]
choose: {axis: learning_rate}
