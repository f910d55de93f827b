description: Depth on 5 x 1 and 5 x 5 (Table 6), in the authors' settings
settings: {eval_splits: test}
grid:
  num_hidden_layers: [1, 2, 4, 8, 12]
  task:
    5x1: {recipe: mul5x1-paper}
    5x5: {recipe: mul5x5-paper}
  reverse: [false, true]
