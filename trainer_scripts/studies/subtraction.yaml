description: Does subtraction follow addition (App. B)? Scaled down to 1-5 digits
settings: {recipe: numerals-small}
grid:
  operation: [add, sub]
  base: [10, 100, 1000]
  seed: [0, 1, 2]
