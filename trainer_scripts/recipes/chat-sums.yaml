# Teach a small chat model sums of 1 to 4 digits, in words. It keeps its tokenizer, and replays its own replies.
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
task: add
longest: 4
scale: stream
use_peft: true
learning_rate: 1e-3
per_device_train_batch_size: 12
max_steps: 600
logging_steps: 20
save_steps: 50
