description: Pythia-14m fine-tuned in each base, with extrapolation, scaled down to 1-5 digits
settings:
  model_name_or_path: EleutherAI/pythia-14m
  dataset_config: base10_add_2p16_d5
  num_train_epochs: 2
  # The choice of `fine-tune-rates` in all three bases, on addition.
  learning_rate: 3e-4
  eval_splits: test,extrapolation
  max_eval_samples: 7500
grid:
  operation: [add, mul]
  base: [10, 100, 1000]
  seed: [0, 1, 2]
