# 8 x 8 digits with a stock GPT-2 and no scratchpad. Its help is the residue loss, and an even mix of easy and hard digits.
dataset_config: base10_mul_stream_8x8_rev
residue_loss: 1
# An adaptive curriculum waits for whole answers, while the loss can teach from large digits at once.
curriculum: even
model_name_or_path: tiny-gpt2
num_hidden_layers: 4
# The first block fetches all of a column's digits, so it needs a head for each.
num_attention_heads: 16
hidden_size: 128
intermediate_size: 256
max_steps: 5000
per_device_train_batch_size: 64
learning_rate: 8.5e-3
warmup_steps: 100
lr_scheduler_type: polynomial
lr_scheduler_kwargs: {power: 2}
weight_decay: 0.1
eval_splits: test,validation
max_eval_samples: 20000
