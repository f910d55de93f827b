# Sums of any length, learnt from operands of 1 to 10 digits. Locality is built in, so `verify` can prove it right.
dataset_config: base10_add_stream_rev
positions: local
num_hidden_layers: 1
max_steps: 1500
learning_rate: 1e-2
eval_splits: validation,test
max_eval_samples: 5000
