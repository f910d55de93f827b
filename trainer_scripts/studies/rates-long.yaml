description: The search of `rates` again at 2^15 rows, where a run has four times the steps
settings: {recipe: numerals-small, dataset_config: base10_add_2p15_d5, eval_splits: validation}
grid:
  operation: [add, mul]
  base: [10, 100, 1000]
  learning_rate: [0.0025, 0.005, 0.01]
choose: {axis: learning_rate}
