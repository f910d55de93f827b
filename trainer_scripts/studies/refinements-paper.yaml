description: Depth, reversal and simple samples on 5 x 5 (Table 5), in the authors' settings
settings: {recipe: mul5x5-paper, eval_splits: test}
grid:
  num_hidden_layers: [1, 12]
  reverse: [false, true]
  simple: [0, 45]
