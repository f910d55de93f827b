description: Pythia-14m fine-tuned in each base on 1 to 10 digits, with extrapolation
settings:
  model_name_or_path: EleutherAI/pythia-14m
  dataset_config: base10_add_2p19
  num_train_epochs: 1
  per_device_train_batch_size: 128
  use_muon: true
  bf16: true
  eval_splits: test,extrapolation,validation
  # The whole extrapolation split.
  max_eval_samples: 12500
grid:
  scale: [17, 19]
  base: [10, 100, 1000]
  task: [add, mul]
  seed: [0]
without: [{scale: 17, task: mul}]
adjust: [{when: {scale: 17}, set: {eval_splits: "test,validation", max_eval_samples: 5000}}]
search: {setting: learning_rate, values: [5e-4, 1e-3], widen: 2, at: {scale: 17, task: add}}
