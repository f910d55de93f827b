description: A one-layer 5 x 5 model tested on 5 x 1, scaled down
extends: masks
by_place: false
also_test_on:
  5x1: {mask: "0000d"}
# The model with the mask 0000d has learnt 5 x 1 alone, and is the control.
grid:
  mask: ["0000d", ddddd]
  reverse: [false, true]
