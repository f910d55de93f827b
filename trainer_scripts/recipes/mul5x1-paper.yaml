# The multiplication paper's 5 x 1 model. The paper gives only the steps and the batch size; the rest is as its authors'
# public code has it. That code uses AdamW at 8e-5, where the paper says Adam at 1e-4.
dataset_config: base10_mul_stream_5x1_rev
zeroed_digit_share: 0.1
model_name_or_path: tiny-gpt2
num_hidden_layers: 1
num_attention_heads: 3
hidden_size: 512
hidden_act: relu
# 0.8 / sqrt(width). Stock GPT-2 also divides this by sqrt(2 x layers) for the two projections back into the residual.
initializer_range: 0.0354
embedding_std: 0.0354
use_muon: false
max_steps: 2000
per_device_train_batch_size: 64
learning_rate: 8e-5
lr_scheduler_type: constant_with_warmup
warmup_steps: 10
weight_decay: 0.1
# Our reading: we know of no clipping there.
max_grad_norm: 0
curve_steps: 50
eval_splits: validation,test
