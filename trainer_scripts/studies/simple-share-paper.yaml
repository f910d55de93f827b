description: The share of simple samples on 5 x 5 (Fig. 5), in the authors' settings
settings: {recipe: mul5x5-paper, eval_splits: test}
grid:
  simple: [0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100]
  reverse: [false, true]
