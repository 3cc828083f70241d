"""A stage runs again when, and only when, code that it runs has changed."""

from pathlib import Path

import grimp
import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
STAGES = YAML().load(ROOT / "dvc.yaml")["stages"]
MOSTLY = 0.6  # of a package, for it to be named whole; that keeps dvc.yaml short enough to read


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("dwellings", exclude_type_checking_imports=True, cache_dir=None)


def code_of(stage, graph):
    """The files and folders that hold what the stage imports."""
    root = f"dwellings.stages.{stage}"
    used = {root, *graph.find_upstream_modules(root)}

    def cover(module):
        children, path = sorted(graph.find_children(module)), f"src/{module.replace('.', '/')}"
        if not children:
            return [f"{path}.py"] if module in used else []
        inside = [each for each in graph.find_descendants(module) if not graph.find_children(each)]
        if module != "dwellings" and len(used & {*inside}) >= MOSTLY * len(inside):
            return [path]
        return [path for child in children for path in cover(child)]

    return cover("dwellings")


def stated(stage):
    return [dep for dep in STAGES[stage].get("do", STAGES[stage])["deps"] if dep.startswith("src/")]


# `register` only copies results to MLflow, and an edit should not make it do so again.
@pytest.mark.parametrize("stage", [name for name in STAGES if name != "register"])
def test_a_stage_depends_on_the_code_that_it_imports(stage, graph):
    assert stated(stage) == code_of(stage, graph)


@pytest.mark.parametrize("stage", ["train", "finetune", "tune"])
def test_no_model_depends_on_how_results_are_written_or_shown(stage):
    shown = ("outputs", "reports", "analysis", "tracking", "study", "cli")
    assert not [dep for dep in stated(stage) if dep.split("/")[2] in shown]
