description: The numeral-systems paper's search for epochs (App. F), chosen on training metrics
# The paper gives neither the epochs that it tried nor the scale and model of the search. These are ours.
settings: {recipe: numerals-paper, scale: 16, eval_splits: train}
grid:
  num_train_epochs: [1, 2, 5, 10, 20]
  base: [10, 100, 1000]
  operation: [add, mul]
  start:
    scratch: {init: scratch, learning_rate: 2e-4}
    fine-tuned: {init: pretrained, learning_rate: 2e-5}
# It takes the epochs at which the score begins to level off.
choose: {axis: num_train_epochs, within: 0.01}
