"""Fine-tunes whose labels depend on the model that they start from."""

from collections.abc import Mapping
from pathlib import Path

from dwellings.geodata.ground import Ground
from dwellings.geodata.layer import polygonal
from dwellings.geodata.scene import Scene
from dwellings.labels.pseudo import corrected_obia, own_outlines
from dwellings.labels.suggest import suggested_sources
from dwellings.mapping.mapper import Model
from dwellings.training.job import Job
from dwellings.training.prepare import Preparer


def needs_its_start(job: Job) -> bool:
    return bool(job.arm or job.suggest_pct or any(each.has_points for each in job.datasets))


def prepared_with_start(
    job: Job, start: Path, scenes: Mapping[str, Scene], ground: Ground, folder: Path
) -> Job:
    """Again, now that the start can suggest cells, outline points, and label the other ground."""
    model, own = Model(start), [scenes[each.scene] for each in job.datasets]
    sources = job.sources
    if job.suggest_pct:
        sources = suggested_sources(model, own, ground, sources[0].labels, job.suggest_pct)
    preparer = Preparer(own, ground, job.seed, folder, model)
    prepared = preparer.job(job.name, job.recipe, sources)
    if job.arm:
        teacher = Model(start, flips=model.card.kind.can_flip)
        for scene, dataset in zip(own, prepared.datasets, strict=True):
            rest = polygonal(
                ground.visible(scene, "train") - preparer.area(dataset.source, "train")
            )
            is_replayed = job.arm == "replay" and "obia" in scene.label_sets
            labels = (corrected_obia if is_replayed else own_outlines)(teacher, scene, rest)
            prepared.arrays.append(preparer.pseudo_arrays(dataset, prepared.recipe, labels))
    return prepared
