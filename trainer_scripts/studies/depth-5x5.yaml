description: Depth on 5 x 5 digits (Table 6), with graded simple samples and no extra losses
settings: {recipe: mul5x5-plain, simple_digits: 4, thin_simple_by: 0.55}
grid:
  num_hidden_layers: [1, 2, 4, 8]
  reverse: [false, true]
  seed: [0, 1]
without: [{num_hidden_layers: 2, seed: 1}, {num_hidden_layers: [1, 4], reverse: false, seed: 1}]
