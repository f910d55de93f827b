description: When do sums modulo 97 generalise?
settings: {recipe: grokking}
target: 0.95
grid:
  seed: [0, 1, 2]
