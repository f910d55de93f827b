# The multiplication paper's 5 x 5 model, as its authors' public code has it. Table 6 needs 12 layers for 99.9 %.
recipe: mul5x1-paper
dataset_config: base10_mul_stream_5x5_simple45_rev
zeroed_digit_share: 0
num_hidden_layers: 4
num_attention_heads: 8
max_steps: 200000
curve_steps: 1000
