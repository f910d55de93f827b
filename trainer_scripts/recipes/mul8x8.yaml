# 8 x 8 digits with a stock GPT-2 and no scratchpad. Its help is the residue loss, and a mix of easy and hard digits.
dataset_config: base10_mul_stream_8x8_rev
residue_loss: 1
# An adaptive curriculum waits for whole answers, while the loss can teach from large digits at once.
curriculum: even
model_name_or_path: tiny-gpt2
num_hidden_layers: 4
# The first block fetches all 16 digits of the fullest column. With 16 heads and width 128, that column can lag.
num_attention_heads: 20
hidden_size: 160
intermediate_size: 384
max_steps: 5000
per_device_train_batch_size: 64
learning_rate: 8.5e-3
warmup_steps: 100
lr_scheduler_type: polynomial
lr_scheduler_kwargs: {power: 2}
weight_decay: 0.1
eval_splits: test,validation
max_eval_samples: 10000
