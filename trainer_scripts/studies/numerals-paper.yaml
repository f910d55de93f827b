description: The 420 runs of the numeral-systems paper (Figs. 2 to 8 and 10), as published
settings: {recipe: numerals-paper}
grid:
  scale: [13, 14, 15, 16, 17, 18, 19]
  base: [10, 100, 1000]
  task: [add, mul]
  size:
    70m: {model_name_or_path: EleutherAI/pythia-70m}
    410m: {model_name_or_path: EleutherAI/pythia-410m}
    1.4b: {model_name_or_path: EleutherAI/pythia-1.4b}
    6.9b: {model_name_or_path: EleutherAI/pythia-6.9b}
    12b: {model_name_or_path: EleutherAI/pythia-12b}
  start:
    scratch: {init: scratch, num_train_epochs: 10, learning_rate: 2e-5}
    fine-tuned: {init: pretrained, num_train_epochs: 2, learning_rate: 2e-5}
# Table 4, and the one difference for addition that App. F gives.
adjust:
  - {when: {size: [70m, 410m], start: scratch}, set: {learning_rate: 2e-4}}
  - {when: {size: 410m, start: fine-tuned, task: mul}, set: {learning_rate: 3e-5}}
# With their gradients and optimizer, these take 110 and 190 GB.
fsdp_for: {size: [6.9b, 12b]}
