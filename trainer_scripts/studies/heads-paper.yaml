description: Attention heads on 5 x 1 (Table 3), in the authors' settings
settings: {recipe: mul5x1-paper, eval_splits: test}
grid:
  num_attention_heads: [1, 2, 3, 4, 5, 6]
  reverse: [false, true]
