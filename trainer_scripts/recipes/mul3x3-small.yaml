# The model of the scaled-down multiplication studies. It has none of our extra losses, so that they test the paper's claims.
dataset_config: base10_mul_stream_3x3_simple50_rev
model_name_or_path: tiny-gpt2
num_hidden_layers: 4
num_attention_heads: 8
hidden_size: 96
intermediate_size: 256
max_steps: 6000
per_device_train_batch_size: 64
learning_rate: 3e-3
warmup_steps: 100
weight_decay: 0.05
