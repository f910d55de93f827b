description: Recipe mul5x5 with fewer layers, without reversal, or without its curriculum (Tables 5 and 6)
settings: {recipe: mul5x5}
grid:
  num_hidden_layers: [1, 2, 6]
  reverse: [false, true]
  curriculum: [adaptive, none]
  seed: [0, 1, 2]
without:
  - {curriculum: none, num_hidden_layers: [1, 2]}
  - {curriculum: none, reverse: false}
  - {seed: [1, 2], num_hidden_layers: 1}
  - {seed: [1, 2], reverse: false}
  - {seed: [1, 2], curriculum: none}
