description: The numeral-systems paper's search for learning rates (App. F), chosen on training metrics
# The paper does not give the scale of the search. This one is ours.
settings: {recipe: numerals-paper, scale: 16, eval_splits: train}
grid:
  learning_rate: [2e-7, 2e-6, 2e-5, 2e-4, 2e-3]
  base: [10, 100, 1000]
  operation: [add, mul]
  model_name_or_path:
    [EleutherAI/pythia-70m, EleutherAI/pythia-410m, EleutherAI/pythia-1.4b, EleutherAI/pythia-6.9b, EleutherAI/pythia-12b]
  start:
    scratch: {init: scratch, num_train_epochs: 10}
    fine-tuned: {init: pretrained, num_train_epochs: 2}
choose: {axis: learning_rate}
fsdp_for: {model_name_or_path: [EleutherAI/pythia-6.9b, EleutherAI/pythia-12b]}
