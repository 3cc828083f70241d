# As environment.yml, for a machine with an NVIDIA GPU.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - detectron2=0.6=cuda129*
  - pytorch=2.12
  - torchvision
  - pip
  - nvidia-ml-py  # for the GPU's load in MLflow
