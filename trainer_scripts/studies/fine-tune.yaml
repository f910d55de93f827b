description: Pythia-14m fine-tuned and from scratch, with extrapolation, scaled down to 1-5 digits
settings:
  model_name_or_path: EleutherAI/pythia-14m
  dataset_config: base10_add_2p15_d5
  num_train_epochs: 2
  learning_rate: 1e-3
  eval_splits: test,extrapolation
  max_eval_samples: 7500
grid:
  start:
    scratch: {init: scratch}
    fine-tuned: {init: pretrained}
  base: [10, 100, 1000]
  seed: [0, 1, 2]
