# The default profile: our best recipes, each trained until validation stops gaining.
seed: 0
split:
  block_m: 64
  validation: 0.15
  test: 0.2
gao:
  targets:  # as site-season; empty for all
  finetune_pcts: [10, 20, 30, 40, 50]
  replay_pcts: [10]
  self_training_pcts: [10]
  suggest_pcts: [5]
gella:
  sites:  # empty for all, [] for no Mask R-CNN
  starts: [imagenet, scratch]
  finetune_pct: 20
unet:
  recipe: default
  steps: 100000  # at most
  patience: 200
  finetune_steps: 100000
  finetune_patience: 200
maskrcnn:
  recipe: default
  steps: 100000
  patience: 200
  finetune_steps: 100000
  finetune_patience: 200
tune:
  trials: 100
  check_precision: true
promote:
  count_bias_margin: 0.02
  site_margin: 0.02
