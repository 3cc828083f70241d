# The paper profile: both experiments at the papers' settings. It needs a GPU and large scenes.
seed: 0
split:
  block_m: 128
  validation: 0.2
  test: 0.2
gao:
  targets:  # empty for all
  finetune_pcts: [10, 20, 30, 40, 50]
gella:
  sites:  # empty for all
  starts: [coco, imagenet, scratch]
  finetune_pct: 20
unet:
  recipe: paper
  encoder: resnet34
  epochs: 200
  finetune_epochs: 10
maskrcnn:
  recipe: paper
  encoder: resnet101
  epochs: 60
  finetune_epochs: 10
tune:
  trials: 100
  check_precision: true
promote:
  count_bias_margin: 0.02
  site_margin: 0.02
