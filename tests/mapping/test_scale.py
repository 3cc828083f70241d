"""Several workers give what one process gives."""

import json
import threading
import time
from contextlib import suppress

import psutil
import pytest
import shapely
import tiny_project
import toy
from tiny_project import MANUAL, OBIA, run, stages_run

import dwellings
from dwellings.geodata.image import Image
from dwellings.mapping.cluster import map_on_cluster
from dwellings.mapping.mapper import Mapper, Model

pytestmark = pytest.mark.posix


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only; read on import
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    nodes.add_node(**node)
    ray.init(nodes.address, _node_ip_address="127.0.0.1", logging_level="ERROR")
    yield nodes.address
    ray.shutdown()
    nodes.shutdown()


def kill_a_busy_worker(killed):
    deadline = time.monotonic() + 60
    while not killed and time.monotonic() < deadline:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):  # it may have ended meanwhile
                if "ray::_map" in " ".join(process.cmdline()):
                    process.kill()
                    killed.append(process.pid)
                    break


def test_two_nodes_give_the_same_polygons_though_a_worker_dies(cluster, trained, tmp_path):
    image = toy.write_raster(tmp_path / "a.tif", toy.paint(toy.roofs(768), 768))
    mapper = Mapper(Model(trained("unet")), Image([image]), window_px=64)
    found, killed = map_on_cluster(mapper, cluster), []
    first = next(found)
    killer = threading.Thread(target=kill_a_busy_worker, args=[killed])
    killer.start()
    shared = mapper.finish([first, *found])
    killer.join()
    assert killed
    assert shapely.equals_exact(shared.shapes, mapper.run().shapes, 0).all()
    assert len(dwellings.predict(image, model=trained("unet"), ray=cluster)) == len(shared)


def test_many_scenes_in_one_command(trained, scene, tmp_path, cli):
    other = toy.write_raster(tmp_path / "other.tif", toy.paint(toy.roofs()[:9]))
    said = cli("predict", scene, other, "-o", "maps/{name}.gpkg", "--model", trained("unet"))
    assert (
        f"unseen.gpkg: {len(toy.roofs(seed=1))} structures" in said
        and "other.gpkg: 9 structures" in said
    )


def test_trainings_side_by_side_are_recorded_by_dvc(project):
    (project / "params.yaml").write_text(tiny_project.PARAMS.replace("steps: 100", "steps: 30"))
    ran = stages_run(run(project, "dwellings", "repro", "--jobs", 2))
    assert sorted(stage for stage in ran if stage.startswith("train")) == [
        f"train@{MANUAL}",
        f"train@{OBIA}",
    ]
    assert json.loads(run(project, "dvc", "status", "--json")) == {}
    assert stages_run(run(project, "dwellings", "repro")) == []
