# 5 x 5 digits with extra losses and a fixed mix of graded simple samples. Recipe mul5x5 needs neither, and is faster.
dataset_config: base10_mul_stream_5x5_simple50_rev
simple_digits: 4
thin_simple_by: 0.55
# Without these rows, the last errors are nearly all on operands full of 7, 8 and 9.
large_digit_share: 0.3
model_name_or_path: tiny-gpt2
num_hidden_layers: 5
num_attention_heads: 8
hidden_size: 96
intermediate_size: 256
running_sum_loss: 1
column_loss: 1
max_steps: 12000
per_device_train_batch_size: 128
learning_rate: 3.5e-3
warmup_steps: 100
# Late errors come from the optimizer's noise, so the run ends with a long stretch at a low rate.
decay_share: 0.9
lr_scheduler_kwargs: {decay_type: cosine}
weight_decay: 0.05
curve_steps: 200
eval_splits: validation,test
