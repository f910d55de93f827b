# 5 x 1 digits with one layer, in seconds. All of it is ours, chosen on validation data.
dataset_config: base10_mul_stream_5x1_rev
model_name_or_path: tiny-gpt2
num_hidden_layers: 1
num_attention_heads: 3
hidden_size: 72
max_steps: 1000
per_device_train_batch_size: 64
learning_rate: 8e-3
warmup_steps: 30
decay_share: 0.7
curve_steps: 20
eval_splits: validation,test
