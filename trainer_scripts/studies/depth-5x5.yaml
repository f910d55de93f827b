description: Depth on 5 x 5 digits (Table 6), with graded simple samples and no extra losses
settings: {recipe: mul5x5-deep}
grid:
  num_hidden_layers: [1, 2, 4, 8]
  reverse: [false, true]
  seed: [0, 1, 2]
# A cell under a verdict has two seeds, and the deepest reversed one, whose first two disagree, has three.
without:
  - {seed: 1, reverse: false, num_hidden_layers: [1, 2, 4]}
  - {seed: 2, reverse: false}
  - {seed: 2, num_hidden_layers: [1, 2, 4]}
