description: The same search for a fine-tuning rate in every base, on validation data
settings: {model_name_or_path: EleutherAI/pythia-14m, dataset_config: base10_add_2p13_d5, eval_splits: validation}
grid:
  learning_rate: [1e-4, 3e-4, 1e-3, 3e-3]
  base: [10, 100, 1000]
choose: {axis: learning_rate}
