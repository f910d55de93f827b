description: 5 x 5 digits with the plain loss and an adaptive curriculum, in five seeds
settings: {recipe: mul5x5}
target: 0.999
grid:
  seed: [0, 1, 2, 3, 4]
