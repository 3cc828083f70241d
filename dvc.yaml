# study.yaml names the trainings. It follows from the scenes in data/ and from params.yaml.
vars:
  - study.yaml

stages:
  prepare:
    cmd: dwellings stage prepare
    deps:
      - data
      - study.yaml
      - src/dwellings/errors.py
      - src/dwellings/geodata
      - src/dwellings/labels/alignment.py
      - src/dwellings/labels/completeness.py
      - src/dwellings/labels/points.py
      - src/dwellings/labels/pseudo.py
      - src/dwellings/mapping/mapper.py
      - src/dwellings/mapping/outlines.py
      - src/dwellings/mapping/runtime.py
      - src/dwellings/mapping/stitch.py
      - src/dwellings/mapping/torch_runtime.py
      - src/dwellings/mapping/windows.py
      - src/dwellings/models
      - src/dwellings/project/params.py
      - src/dwellings/project/project.py
      - src/dwellings/scoring/matching.py
      - src/dwellings/stages/prepare.py
      - src/dwellings/storage
      - src/dwellings/study/base.py
      - src/dwellings/study/gao.py
      - src/dwellings/study/gella.py
      - src/dwellings/study/plan.py
      - src/dwellings/study/runs.py
      - src/dwellings/study/stage_list.py
      - src/dwellings/training/array_files.py
      - src/dwellings/training/atlas.py
      - src/dwellings/training/job.py
      - src/dwellings/training/prepare.py
    params: [seed, split, gao, gella, unet, maskrcnn]
    outs: [work/prepared]
  train:
    foreach: ${trainings}
    do:
      cmd: dwellings stage train ${item}
      deps:
        - work/prepared/jobs/${item}.json
        - src/dwellings/errors.py
        - src/dwellings/geodata
        - src/dwellings/labels/alignment.py
        - src/dwellings/labels/completeness.py
        - src/dwellings/labels/points.py
        - src/dwellings/labels/pseudo.py
        - src/dwellings/mapping/mapper.py
        - src/dwellings/mapping/outlines.py
        - src/dwellings/mapping/runtime.py
        - src/dwellings/mapping/stitch.py
        - src/dwellings/mapping/torch_runtime.py
        - src/dwellings/mapping/windows.py
        - src/dwellings/models
        - src/dwellings/project/params.py
        - src/dwellings/project/project.py
        - src/dwellings/scoring/matching.py
        - src/dwellings/stages/arrays.py
        - src/dwellings/stages/train.py
        - src/dwellings/storage
        - src/dwellings/training/array_files.py
        - src/dwellings/training/atlas.py
        - src/dwellings/training/fit.py
        - src/dwellings/training/job.py
        - src/dwellings/training/prepare.py
      outs: ["work/trained/${item}"]
  finetune:
    foreach: ${finetunes}
    do:
      cmd: dwellings stage finetune ${item}
      deps:
        - work/prepared/jobs/${item}_finetuned.json
        - work/trained/${item}
        - src/dwellings/errors.py
        - src/dwellings/geodata
        - src/dwellings/labels
        - src/dwellings/mapping/mapper.py
        - src/dwellings/mapping/outlines.py
        - src/dwellings/mapping/runtime.py
        - src/dwellings/mapping/stitch.py
        - src/dwellings/mapping/torch_runtime.py
        - src/dwellings/mapping/windows.py
        - src/dwellings/models
        - src/dwellings/project/params.py
        - src/dwellings/project/project.py
        - src/dwellings/scoring/matching.py
        - src/dwellings/stages/arrays.py
        - src/dwellings/stages/finetune.py
        - src/dwellings/storage
        - src/dwellings/training/arms.py
        - src/dwellings/training/array_files.py
        - src/dwellings/training/atlas.py
        - src/dwellings/training/fit.py
        - src/dwellings/training/job.py
        - src/dwellings/training/prepare.py
      outs: ["work/trained/${item}_finetuned"]
  tune:
    foreach: ${tunings}
    do:
      cmd: dwellings stage tune ${item}
      deps:
        - work/trained/${item}
        - src/dwellings/errors.py
        - src/dwellings/geodata
        - src/dwellings/labels/alignment.py
        - src/dwellings/labels/completeness.py
        - src/dwellings/labels/points.py
        - src/dwellings/labels/pseudo.py
        - src/dwellings/mapping/mapper.py
        - src/dwellings/mapping/outlines.py
        - src/dwellings/mapping/runtime.py
        - src/dwellings/mapping/stitch.py
        - src/dwellings/mapping/torch_runtime.py
        - src/dwellings/mapping/windows.py
        - src/dwellings/models
        - src/dwellings/project/params.py
        - src/dwellings/project/project.py
        - src/dwellings/scoring/matching.py
        - src/dwellings/scoring/metrics.py
        - src/dwellings/scoring/tally.py
        - src/dwellings/stages/tune.py
        - src/dwellings/storage
        - src/dwellings/training
      params: [tune]
      outs: ["results/models/${item}"]
  evaluate:
    cmd: dwellings stage evaluate
    deps:
      - data
      - work/prepared/runs.json
      - results/models
      - src/dwellings/errors.py
      - src/dwellings/geodata
      - src/dwellings/mapping/mapper.py
      - src/dwellings/mapping/outlines.py
      - src/dwellings/mapping/runtime.py
      - src/dwellings/mapping/stitch.py
      - src/dwellings/mapping/torch_runtime.py
      - src/dwellings/mapping/windows.py
      - src/dwellings/models
      - src/dwellings/outputs
      - src/dwellings/project/params.py
      - src/dwellings/project/project.py
      - src/dwellings/reports/error_maps.py
      - src/dwellings/reports/pictures.py
      - src/dwellings/scoring/matching.py
      - src/dwellings/scoring/metrics.py
      - src/dwellings/scoring/tally.py
      - src/dwellings/stages/evaluate.py
      - src/dwellings/storage
      - src/dwellings/study/evaluator.py
      - src/dwellings/study/results.py
      - src/dwellings/study/runs.py
    outs: [results/evaluation, results/shares.csv]
    metrics: [results/metrics.json]
  report:
    cmd: dwellings stage report
    deps:
      - results/evaluation
      - src/dwellings/errors.py
      - src/dwellings/geodata
      - src/dwellings/models
      - src/dwellings/project/params.py
      - src/dwellings/project/project.py
      - src/dwellings/reports/charts.py
      - src/dwellings/reports/error_maps.py
      - src/dwellings/reports/page.py
      - src/dwellings/reports/pictures.py
      - src/dwellings/reports/study.py
      - src/dwellings/reports/tables.py
      - src/dwellings/scoring/matching.py
      - src/dwellings/scoring/metrics.py
      - src/dwellings/scoring/tally.py
      - src/dwellings/stages/report.py
      - src/dwellings/storage
      - src/dwellings/study/comparisons.py
      - src/dwellings/study/results.py
      - src/dwellings/study/runs.py
      - src/dwellings/study/verdicts.py
    outs: [results/report]
  register:
    cmd: dwellings stage register
    deps: [results/evaluation, results/models]
    outs:
      - results/registered.json: {cache: false}

plots:
  - results/shares.csv: {template: scatter, x: manual_pct, y: iou, title: Pixel IoU by share of manual labels}
