description: The paper's own 1-10 digit corpus, with extrapolation, on a small model
settings: {recipe: numerals-small, learning_rate: 1e-2, dataset_config: base10_add_2p15, eval_splits: "test,extrapolation", max_eval_samples: 12500}
grid:
  operation: [add, mul]
  base: [10, 100, 1000]
  seed: [0]
# The choices of `rates`.
adjust:
  - {when: {base: 100, operation: add}, set: {learning_rate: 5e-3}}
  - {when: {base: 10, operation: mul}, set: {learning_rate: 5e-3}}
