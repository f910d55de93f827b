# Sums modulo 97, learnt by heart long before they generalise. Each number is one token.
task: modadd97
radix: 97
operands: 0-96
train_fraction: 0.4
num_hidden_layers: 1
use_muon: false
learning_rate: 5e-3
weight_decay: 1.0
per_device_train_batch_size: 512
# Seeds differ severalfold in when they generalise, so a run ends when it has.
stop_at: 0.99
max_steps: 7500
warmup_steps: 10
decay_share: 0.1
eval_strategy: steps
eval_steps: 50
eval_splits: test,validation
