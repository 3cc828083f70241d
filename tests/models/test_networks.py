"""The two networks, their graphs, and the weights that they start from."""

import pickle
import threading
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import toy
from conftest import OUR_KINDS, needs_detectron
from networks import build_network, load_network
from safetensors.torch import save_file
from torchvision.ops import nms

import dwellings
from dwellings import DwellingsError
from dwellings.geodata.image import Image
from dwellings.mapping.runtime import GraphRuntime
from dwellings.mapping.torch_runtime import TorchRuntime
from dwellings.models.card import read_card
from dwellings.models.kinds import KINDS, preset
from dwellings.models.maskrcnn.muon import _orthogonal
from dwellings.models.maskrcnn.proposals import MOST_IOU, thinned
from dwellings.models.unet.joining import folded_join, plain_join


def test_the_graph_has_run_once_before_threads_share_it(trained, monkeypatch):
    folder, calls = trained("unet"), []
    monkeypatch.setattr(GraphRuntime, "__call__", lambda *_: calls.append(threading.get_ident()))
    GraphRuntime(folder, KINDS["unet"], "fp32")
    assert calls == [threading.get_ident()]


def test_the_graph_agrees_with_torch(trained):
    folder, pixels = trained("unet"), toy.paint(toy.roofs()).transpose(1, 2, 0)[:96].copy()
    graph = GraphRuntime(folder, KINDS["unet"], "fp32")(pixels).channels
    eager = TorchRuntime(folder, read_card(folder), "fp32", "cpu")(pixels).channels
    assert np.abs(graph.astype(int) - eager).max() <= 1


@needs_detectron
def test_folding_the_batch_norms_changes_nothing(trained):
    folder = trained("maskrcnn")
    network = load_network(read_card(folder).recipe, folder / "weights.safetensors").eval()
    pixels = torch.from_numpy(toy.paint(toy.roofs())[None, :, :96, :96]).float()
    with torch.no_grad():
        before = network.boxes(pixels)[0]
        network.prepare_for_mapping()
        torch.testing.assert_close(network.boxes(pixels)[0], before, rtol=1e-3, atol=1e-3)
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in network.modules())


def random_boxes(count, size_px, longest_px):
    torch.manual_seed(count)
    middles, sides = torch.rand(count, 2) * torch.tensor(size_px), torch.rand(count, 2) * longest_px
    corners = torch.cat([middles - sides / 2, middles + sides / 2], dim=1)
    return corners.clamp(min=0).minimum(torch.tensor(size_px * 2))


@needs_detectron
@pytest.mark.parametrize("pooler", ["box_pooler", "mask_pooler"])
@pytest.mark.parametrize("counts", [(40, 0, 7), (0,)])
def test_regions_are_pooled_as_detectron_pools_them(pooler, counts):
    from detectron2.modeling import build_model
    from detectron2.structures import Boxes

    from dwellings.models.maskrcnn.config import detectron_config

    recipe = preset("maskrcnn", anchors_px=(10, 16, 24), proposals=64, channels=16)
    boxes = [Boxes(random_boxes(count, (96, 64), 50)) for count in counts]
    level = torch.randn(len(counts), 16, 16, 24, requires_grad=True)
    results = []
    for model in (build_network(recipe).net, build_model(detectron_config(recipe))):
        pooled = getattr(model.roi_heads, pooler)([level], boxes)
        results.append((pooled, torch.autograd.grad(pooled.square().sum() + level.sum(), level)))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("count", [0, 1, 8000])
def test_thinning_by_cells_keeps_what_one_suppression_would(count):
    proposals, objectness = random_boxes(count, (300, 200), 40), torch.randn(count)
    kept = nms(proposals, objectness, MOST_IOU).sort().values
    assert len(kept) < 0.9 * count or count < 2
    assert torch.equal(thinned(proposals, objectness), proposals[kept])


@pytest.mark.parametrize("kind", OUR_KINDS)
def test_the_paper_recipe_trains_and_maps(kind, scene, tmp_path):
    settings = ["encoder=resnet18", "start=scratch", "epochs=1", "batch=2", "patch_px=128"]
    settings += ["channels=16", "proposals=64"] if kind == "maskrcnn" else []
    card = dwellings.train(scene, "m", kind=kind, recipe="paper", settings=settings, trials=0)
    assert card.pixel_size_m == 0.5
    assert card.steps == {"unet": 5, "maskrcnn": 2}[kind]  # 3 × 3 overlapping patches, or 2 × 2
    # Its network and schedule are the paper's, and only the training is shortened or sped up.
    settings = [*settings, "patch_px=64", "batch=4", "epochs=null", "start=scratch"]
    settings += {
        "unet": ["decoder=[16,16,16]", "steps=80", "learning_rate=5e-3"],
        "maskrcnn": ["steps=240", "channels=32", "anchors_px=[12,16,24,32,48]", "proposals=32"],
    }[kind]
    dwellings.train(scene, "longer", kind=kind, recipe="paper", settings=settings, trials=0)
    dwellings.predict(scene, "out.gpkg", model="longer")
    assert dwellings.evaluate("out.gpkg", scene / "manual.geojson", scene)["object_f1"] > 0.7


def test_gaos_rate_decays():
    network = build_network(preset("unet", "paper", encoder="resnet18"))
    assert network.schedule(500_000, 0.9, False) == pytest.approx(0.5)


def detector(**changes):
    return preset(
        "maskrcnn", "paper", **{"encoder": "resnet50", "proposals": 100, "channels": 16} | changes
    )


@needs_detectron
def test_gellas_three_phases():
    network = build_network(detector(encoder="resnet18", start="imagenet"))
    rates = [
        np.multiply(network.schedule(0, progress, False), 0.01) for progress in (0.1, 0.5, 0.9)
    ]
    np.testing.assert_allclose(rates, [[0.01, 0, 0], [0.001, 0.001, 0], [0.0001] * 3])
    assert all(group["params"] for group in network.optimiser().param_groups)


@pytest.mark.parametrize("kind", OUR_KINDS)
@pytest.mark.parametrize("encoder", ["resnet18", "resnet50"])
def test_imagenet_weights_give_timms_own_features(kind, encoder, tmp_path):
    source = timm.create_model(encoder, zero_init_last=False).eval()
    save_file(source.state_dict(), tmp_path / "w.safetensors")
    recipe = preset("unet") if kind == "unet" else detector()
    recipe = replace(
        recipe, encoder=encoder, start="imagenet", weights=str(tmp_path / "w.safetensors")
    )
    network, pixels = build_network(recipe).eval(), torch.randn(1, 3, 64, 64)
    network.load_start()
    ours = (
        network.net.encoder(pixels)[4]
        if kind == "unet"
        else network.net.backbone.bottom_up(pixels)["res4"]
    )
    torch.testing.assert_close(
        ours, source.forward_intermediates(pixels)[1][3], rtol=1e-3, atol=1e-3
    )
    with pytest.raises(DwellingsError, match=r"resnet34"):
        build_network(replace(recipe, encoder="resnet34")).load_start()


@needs_detectron
def test_coco_weights_load_without_their_class_layers(tmp_path):
    from detectron2 import config, modeling

    stock = config.get_cfg()
    stock.merge_from_file(
        str(config.__path__[0])
        + "/../model_zoo/configs/COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_3x.yaml"
    )
    stock.MODEL.DEVICE = "cpu"
    arrays = {
        name: tensor.numpy() for name, tensor in modeling.build_model(stock).state_dict().items()
    }
    (tmp_path / "coco.pkl").write_bytes(pickle.dumps({"model": arrays}, protocol=2))
    recipe = detector(weights=str(tmp_path / "coco.pkl"), channels=256)
    network = build_network(recipe)
    network.load_start()
    loaded = network.net.state_dict()
    for name in ("backbone.bottom_up.res3.0.conv1.weight", "roi_heads.mask_head.mask_fcn4.weight"):
        np.testing.assert_array_equal(loaded[name], arrays[name])
    assert len(loaded["roi_heads.box_predictor.cls_score.bias"]) == 2
    with pytest.raises(DwellingsError, match="does not fit"):
        build_network(replace(recipe, channels=16)).load_start()


@needs_detectron
def test_a_checkpoint_cannot_run_code(tmp_path):
    (tmp_path / "coco.pkl").write_bytes(pickle.dumps({"model": print}))
    with pytest.raises(DwellingsError, match="not an array"):
        build_network(detector(encoder="resnet18", weights=str(tmp_path / "coco.pkl"))).load_start()


@needs_detectron
def test_anchors_follow_the_labels(trained):
    anchors = read_card(trained("maskrcnn")).recipe.anchors_px
    assert anchors[0] < 14 < anchors[-1] < 32  # the roofs are 9 to 14 px a side


def test_gellas_stretch_spans_five_deviations(scene):
    pixels = toy.paint(toy.roofs(seed=1), seed=1).reshape(3, -1)
    limits = Image([scene / "image.tif"]).limits("deviation")
    np.testing.assert_allclose(limits.mean(axis=1), pixels.mean(axis=1), rtol=1e-4)
    np.testing.assert_allclose(np.diff(limits)[:, 0], 5 * pixels.std(axis=1), rtol=1e-4)


def test_training_replaces_only_a_model_folder(scene, tmp_path, cli):
    (tmp_path / "notes").mkdir()
    assert "not a model folder" in cli("train", scene, "-o", "notes", "--overwrite", fails=True)
    assert "It has: manual, obia" in cli("train", scene, "-o", "m", "--labels", "osm", fails=True)
    assert "timm has no encoder" in cli(
        "train", scene, "-o", "m", "--set", "encoder=resnet18.tv_in1", fails=True
    )
    assert "unknown key 'unet.step'" in cli(
        "train", scene, "-o", "m", "--set", "step=1", fails=True
    )


@pytest.mark.parametrize(
    "encoder", ["convnext_atto", "mobilenetv3_small_050", "tf_efficientnetv2_s.in21k"]
)
def test_other_encoders_see_pixels_as_their_weights_expect(encoder):
    network = build_network(preset("unet", encoder=encoder))
    expected = timm.models.get_pretrained_cfg(encoder)
    assert network.mean.flatten().tolist() == pytest.approx(np.multiply(expected.mean, 255))
    assert network(torch.zeros(1, 3, 64, 96)).shape[2:] == (64, 96)


@pytest.mark.parametrize("shape", [(32, 288), (96, 16)])
def test_muon_evens_out_a_matrix_and_keeps_its_directions(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    uneven = left * torch.logspace(0, -1.5, min(shape)) @ right
    along = left.T @ _orthogonal(uneven) @ right.T
    assert torch.allclose(along, along.diag().diag(), atol=1e-3)
    assert along.diag().min() > 0.6 and along.diag().max() < 1.25


@pytest.mark.parametrize("skip_channels", [0, 5])
def test_the_folded_join_is_the_plain_one(skip_channels):
    convolution = torch.nn.Conv2d(4 + skip_channels, 3, 3, padding=1, bias=False).double()
    coarse = torch.randn(2, 4, 5, 6, dtype=torch.double, requires_grad=True)
    skip = torch.randn(2, skip_channels, 10, 12, dtype=torch.double) if skip_channels else None
    results = []
    for join in (plain_join, folded_join):
        joined = join(convolution, coarse, skip)
        results.append(
            [joined, *torch.autograd.grad(joined.sin().sum(), [coarse, convolution.weight])]
        )
    torch.testing.assert_close(*results)
