description: Does the radix decide which common divisors a model learns?
settings:
  task: gcd
  widths: 6x6
  scale: stream
  num_hidden_layers: 2
  max_steps: 1500
  per_device_train_batch_size: 128
  max_eval_samples: 20000
grid:
  radix: [2, 7, 10, 30]
  seed: [0, 1, 2]
