# Products by one digit, learnt from 1 to 10 digits, with locality built in. It sees no product by 0 until it is given
# the counterexamples of `verify`.
recipe: add-long
task: muldigit
max_steps: 2000
