# 5 x 5 digits on a CPU. All of it is ours, and was chosen on validation data; docs/multiplication.md has the results.
dataset_config: base10_mul_stream_5x5_simple50_rev
simple_digits: 4
model_name_or_path: tiny-gpt2
num_hidden_layers: 5
num_attention_heads: 8
hidden_size: 96
intermediate_size: 256
running_sum_loss: 1
column_loss: 1
max_steps: 16000
per_device_train_batch_size: 64
learning_rate: 4e-3
warmup_steps: 100
decay_share: 0.8
weight_decay: 0.05
