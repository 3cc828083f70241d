"""The peers at their defaults, on our weights. speed.py runs each in a process of its own."""

import sys
from pathlib import Path


def export(folder: str) -> None:
    """Our ResNet-34 U-Net as torch weights, and as the two-class graph that GeoDeep takes."""
    import onnx
    import torch

    from dwellings.models.card import WEIGHTS, read_card
    from dwellings.models.weights_file import load_weights

    card = read_card(Path(folder))
    network = load_weights(card.kind.network(card.recipe), Path(folder, WEIGHTS)).eval()
    torch.save(network.net.state_dict(), "peer.pt")

    class TwoClasses(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            roof = self.network(pixels * 255).sigmoid()
            return torch.cat([1 - roof, roof], dim=1)

    torch.onnx.export(
        TwoClasses().eval(), (torch.zeros(1, 3, 512, 512),), "peer.onnx", dynamo=False
    )
    graph = onnx.load("peer.onnx")
    onnx.helper.set_model_props(
        graph, {"model_type": '"Segmentor"', "resolution": "30", "seg_small_segment": "0"}
    )
    onnx.save(graph, "peer.onnx")


def geodeep(image: str) -> None:
    from geodeep import segment

    segment(image, str(Path("peer.onnx").absolute()))


def geoai(image: str) -> None:
    import segmentation_models_pytorch as smp
    import torch
    from geoai.inference import predict_geotiff

    network = smp.Unet("tu-resnet34", encoder_weights=None)
    network.load_state_dict(torch.load("peer.pt"))
    predict_geotiff(network, image, "geoai.tif")


def detectron(image: str, folder: str) -> None:
    """Detectron2's own inference in fp32 over 256 px tiles, on the pixels that we map."""
    import torch
    from detectron2.modeling import build_roi_heads

    from dwellings.geodata.image import Image
    from dwellings.models.card import WEIGHTS, read_card
    from dwellings.models.maskrcnn.config import detectron_config
    from dwellings.models.weights_file import load_weights

    card, scene = read_card(Path(folder)), Image([Path(image)])
    network = load_weights(card.kind.network(card.recipe), Path(folder, WEIGHTS)).net.eval()
    own = build_roi_heads(detectron_config(card.recipe), network.backbone.output_shape())
    network.roi_heads.box_pooler, network.roi_heads.mask_pooler = own.box_pooler, own.mask_pooler
    network.roi_heads.box_predictor.test_score_thresh = card.thresholds.confidence
    grid = scene.grid(card.pixel_size_m)
    pixels = torch.from_numpy(scene.read(grid, grid.window)[0]).permute(2, 0, 1)
    with torch.no_grad():
        for tile in grid.window.split(256):
            network([{"image": pixels[:, *tile.slices].float()}])


if __name__ == "__main__":
    {job.__name__: job for job in (export, geodeep, geoai, detectron)}[sys.argv[1]](*sys.argv[2:])
