description: The numeral-systems paper's corpora of 1 to 10 digits, learnt from scratch by 3 layers of width 64
settings: {recipe: numerals-42}
grid:
  scale: [13, 14, 15, 16, 17, 18, 19]
  base: [10, 100, 1000]
  task: [add, mul]
  seed: [0, 1, 2]
without: [{scale: [17, 18, 19], seed: [1, 2]}]
search: {setting: learning_rate, values: [1.25e-3, 2.5e-3, 5e-3], widen: 2, at: {scale: [14, 15, 16]}}
