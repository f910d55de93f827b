description: The same search for a learning rate in every base, on validation data, scaled down
settings: {recipe: numerals-small, eval_splits: validation}
grid:
  learning_rate: [2.5e-3, 5e-3, 1e-2, 2e-2]
  base: [10, 100, 1000]
  operation: [add, mul]
choose: {axis: learning_rate}
