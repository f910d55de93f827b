# 5 x 5 digits with a stock GPT-2, the plain loss and no scratchpad, within 5e13 FLOPs. Its only help is the curriculum.
dataset_config: base10_mul_stream_5x5_rev
curriculum: adaptive
model_name_or_path: tiny-gpt2
num_hidden_layers: 6
num_attention_heads: 8
hidden_size: 80
intermediate_size: 192
max_steps: 10900
per_device_train_batch_size: 96
learning_rate: 8.5e-3
warmup_steps: 200
# Most late errors come from the optimizer's noise, so the rate is low for a long time.
lr_scheduler_type: polynomial
lr_scheduler_kwargs: {power: 2}
weight_decay: 0.1
eval_splits: test,validation
max_eval_samples: 100000
