description: The paper's own 1-10 digit corpus, with extrapolation, on a small model
# For its recipe and learning rates.
extends: scale
settings: {dataset_config: base10_add_2p15, eval_splits: "test,extrapolation", max_eval_samples: 12500}
grid:
  operation: [add, mul]
  base: [10, 100, 1000]
  seed: [0]
