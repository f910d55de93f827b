description: When do sums modulo 97 generalise?
settings: {recipe: grokking}
grid:
  seed: [0, 1, 2, 3, 4]
