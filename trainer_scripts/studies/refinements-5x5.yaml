description: Recipe mul5x5 with the paper's simple samples or no easy ones, and its answer reversed or not (Table 5)
settings: {recipe: mul5x5}
grid:
  easy_samples:
    none: {curriculum: none}
    the paper's: {curriculum: none, simple: 45}
    our curriculum: {}
  reverse: [false, true]
  seed: [0, 1, 2]
without:
  - {easy_samples: the paper's, reverse: false}
  # No claim rests on this cell, so it has one seed.
  - {seed: [1, 2], reverse: false, easy_samples: none}
