description: Attention heads on 5 x 1 (Table 3), scaled down
# 60 is a multiple of every head count, so all the models have one size.
settings: {recipe: mul5x1-fast, hidden_size: 60, curve_steps: null, eval_splits: test, max_eval_samples: 10000}
grid:
  num_attention_heads: [1, 2, 3, 4, 5, 6]
  reverse: [false, true]
  seed: [0, 1]
