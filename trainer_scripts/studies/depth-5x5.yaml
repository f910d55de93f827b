description: Depth on 5 x 5 digits (Table 6), with graded simple samples and no extra losses
settings: {recipe: mul5x5-deep}
grid:
  num_hidden_layers: [1, 2, 4, 8]
  reverse: [false, true]
  seed: [0]
