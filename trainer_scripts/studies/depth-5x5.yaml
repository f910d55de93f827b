description: Recipe mul5x5 by depth, with its answer reversed or not (Table 6)
settings: {recipe: mul5x5}
grid:
  num_hidden_layers: [1, 2, 6]
  reverse: [false, true]
  seed: [0, 1, 2]
# No claim rests on these cells, so they have one seed.
without:
  - {seed: [1, 2], num_hidden_layers: [1, 2], reverse: false}
