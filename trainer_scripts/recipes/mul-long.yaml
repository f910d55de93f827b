# Long products, learnt from operands of 1 to 5 digits, with a scratchpad and a window that builds in locality.
recipe: add-long
task: mul
positions: window
longest: 5
scratchpad: true
num_hidden_layers: 2
max_steps: 4000
per_device_train_batch_size: 32
