description: The same search for a learning rate in every base, on validation data, scaled down
settings: {recipe: numerals-small, eval_splits: validation}
grid:
  task: [add, mul]
  base: [10, 100, 1000]
search: {setting: learning_rate, values: [0.0025, 0.005, 0.01, 0.02]}
