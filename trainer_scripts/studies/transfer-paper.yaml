description: A one-layer 5 x 5 model tested on 5 x 1, in the authors' settings
settings: {recipe: mul5x1-paper, widths: 5x5, zeroed_digit_share: 0, eval_splits: test}
also_test_on:
  5x1: {mask: "0000d"}
# The model with the mask 0000d has learnt 5 x 1 alone, and is the control.
grid:
  mask: ["0000d", ddddd]
  reverse: [false, true]
