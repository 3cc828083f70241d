"""Detectron2's Mask R-CNN, behind the interface that the U-Net has."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.layers import Conv2d
from detectron2.modeling import build_model
from detectron2.structures import BitMasks, Boxes, ImageList, Instances
from detectron2.utils.events import EventStorage
from torch import Tensor
from torch.nn.utils import fuse_conv_bn_weights
from torchvision.ops import clip_boxes_to_image

from dwellings.errors import DwellingsError
from dwellings.models.maskrcnn.config import detectron_config
from dwellings.models.maskrcnn.muon import Muon
from dwellings.models.maskrcnn.pooling import GridPooler
from dwellings.models.maskrcnn.proposals import thinned
from dwellings.models.maskrcnn.recipe import MaskRcnnRecipe
from dwellings.models.maskrcnn.suppression import select
from dwellings.models.network import WEIGHT_DECAY, Network, class_loss
from dwellings.models.weights import imagenet_weights, load_strictly, zoo_weights

CLASS_LAYERS = ("roi_heads.box_predictor.", "roi_heads.mask_head.predictor.")
ZOO = "https://dl.fbaipublicfiles.com/detectron2/COCO-InstanceSegmentation"
COCO_FILES = {
    "resnet50": "mask_rcnn_R_50_FPN_3x/137849600/model_final_f10217.pkl",
    "resnet101": "mask_rcnn_R_101_FPN_3x/138205316/model_final_a3ec72.pkl",
}
LOWEST_OBJECTNESS = -1.5  # a logit. Proposals are chosen by it, not by rank, so none is capped.
REGIONS_AT_ONCE = 256  # with more, the allocator gives each tensor fresh pages, which is slow
SMALLEST_INSTANCE_PX = 6
PRETRAINED_LR_SCALE = 0.3  # of the learning rate, so that the backbone keeps what it knows

logging.getLogger("iopath").setLevel(logging.CRITICAL)  # a traceback about absent telemetry


class MaskRcnn(Network):
    recipe: MaskRcnnRecipe
    max_gradient_norm = 5.0

    def __init__(self, recipe: MaskRcnnRecipe):
        super().__init__()
        self.recipe = recipe
        self.net = build_model(detectron_config(recipe))
        # Apart from Detectron2's own, so that a roof of unknown class is still learned as a roof.
        width, count = self.net.roi_heads.box_head.output_shape.channels, len(recipe.classes)
        self.class_head = torch.nn.Linear(width, count) if count else None
        if not recipe.follows_paper:
            self.net.backbone.top_block = None  # its level serves objects larger than any roof
            self.net.backbone._out_features.pop()
            heads = self.net.roi_heads
            stride_px = self.net.backbone.output_shape()[heads.box_in_features[0]].stride
            heads.box_pooler = GridPooler(heads.box_pooler.output_size[0], stride_px)
            heads.mask_pooler = GridPooler(heads.mask_pooler.output_size[0], stride_px)
            if recipe.start == "imagenet":  # edges and colours are alike everywhere, and dear
                for stage in (self.net.backbone.bottom_up.stem, self.net.backbone.bottom_up.res2):
                    stage.requires_grad_(False)

    def _features(self, pixels: Tensor) -> dict[str, Tensor]:
        ordered = pixels.flip(1) if self.recipe.start == "coco" else pixels
        standard = (ordered - self.net.pixel_mean) / self.net.pixel_std
        return self.net.backbone(standard.contiguous(memory_format=torch.channels_last))

    def _for_pooling(self, features: dict[str, Tensor]) -> dict[str, Tensor]:
        """As the poolers read them, or they would convert every level again for each call."""
        layout = torch.contiguous_format if self.recipe.follows_paper else torch.channels_last
        return {
            name: each.float().contiguous(memory_format=layout) for name, each in features.items()
        }

    def loss(self, pixels: Tensor, ids: Tensor) -> Tensor:
        return torch.stack(list(self._losses(pixels, ids).values())).sum()

    def validation_loss(self, pixels: Tensor, ids: Tensor) -> Tensor:
        """Without the box head's, which grow as better proposals give it more roofs to judge."""
        losses = self._losses(pixels, ids)
        return losses["loss_rpn_cls"] + losses["loss_rpn_loc"] + losses["loss_mask"]

    def _losses(self, pixels: Tensor, ids: Tensor) -> dict[str, Tensor]:
        # A detector cannot be told to ignore ground, so it is not shown the unlabelled part.
        pixels = pixels * (ids >= 0)[:, None]
        features = self._features(pixels)
        images = ImageList(pixels, [tuple(ids.shape[1:])] * len(ids))
        truth = [_instances(patch) for patch in ids]
        with EventStorage():
            proposals, losses = self.net.proposal_generator(images, features, truth)
            pooled_from = self._for_pooling(features)
            losses |= self.net.roi_heads(images, pooled_from, proposals, truth)[1]
        if self.class_head:
            levels = [pooled_from[name] for name in self.net.roi_heads.box_in_features]
            logits = self._class_logits(levels, [each.gt_boxes for each in truth])
            losses["class"] = class_loss(logits, torch.cat([each.ids for each in truth]))
        return {name: loss.float() for name, loss in losses.items()}

    def prepare_for_mapping(self) -> None:
        """Each batch norm becomes part of its convolution, which saves a pass."""
        for layer in self.modules():
            if isinstance(layer, Conv2d) and (norm := layer.norm) is not None:
                statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
                layer.weight, layer.bias = fuse_conv_bn_weights(
                    layer.weight, layer.bias, *statistics
                )
                layer.norm = None

    def predict(self, pixels: Tensor, thresholds: Sequence[Any]) -> Sequence[np.ndarray]:
        features, *candidates = self.boxes(pixels.permute(0, 3, 1, 2).float())
        boxes, scores = (tensor.cpu().numpy() for tensor in candidates)
        # A box that is suppressed never suppresses another, so dropping it changes nothing.
        kept = np.unique(
            np.concatenate(
                [select(boxes, scores, each.confidence, each.nms) for each in thresholds]
            )
        )
        masks = self.masks(features, torch.from_numpy(boxes[kept]).to(pixels.device))
        found = [boxes[kept], scores[kept], masks.cpu().numpy()]
        if self.class_head:
            regions = [Boxes(torch.from_numpy(boxes[kept]).to(pixels.device))]
            found.append(self._class_logits(features, regions).argmax(dim=1).cpu().numpy())
        return found

    def _class_logits(self, features: list[Tensor], boxes: list[Boxes]) -> Tensor:
        assert self.class_head
        heads = self.net.roi_heads
        return self.class_head(heads.box_head(heads.box_pooler(features, boxes)))

    def boxes(self, pixels: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        """For one image: its features, and every candidate's (x0, y0, x1, y1) and score."""
        rpn, heads, size = self.net.proposal_generator, self.net.roi_heads, pixels.shape[2:]
        features = self._features(pixels)
        levels = [features[name] for name in rpn.in_features]
        logits, deltas = rpn.rpn_head(levels)
        objectness = torch.cat([level.permute(0, 2, 3, 1).flatten() for level in logits]).float()
        shifts = torch.cat([level.permute(0, 2, 3, 1).reshape(-1, 4) for level in deltas])
        anchors = Boxes.cat(rpn.anchor_generator(levels)).tensor
        likely = objectness > LOWEST_OBJECTNESS
        proposals = rpn.box2box_transform.apply_deltas(shifts[likely], anchors[likely])
        proposals = clip_boxes_to_image(proposals, size)
        proposals = thinned(proposals, objectness[likely])

        pooled_from = list(
            self._for_pooling({name: features[name] for name in heads.box_in_features}).values()
        )
        boxes, scores = [], []
        for some in proposals.split(REGIONS_AT_ONCE):
            regions = heads.box_head(heads.box_pooler(pooled_from, [Boxes(some)]))
            classes, refinements = heads.box_predictor(regions)
            boxes.append(heads.box_predictor.box2box_transform.apply_deltas(refinements, some))
            scores.append(classes.float().softmax(dim=1)[:, 0])
        return pooled_from, clip_boxes_to_image(torch.cat(boxes), size), torch.cat(scores)

    def masks(self, features: list[Tensor], boxes: Tensor) -> Tensor:
        """Each box's roof probabilities, on a small square grid that spans the box."""
        heads = self.net.roi_heads
        logits = [
            heads.mask_head.layers(heads.mask_pooler(features, [Boxes(some)]))
            for some in boxes.split(REGIONS_AT_ONCE)
        ]
        return torch.cat(logits)[:, 0].float().sigmoid()

    def optimiser(self) -> torch.optim.Optimizer:
        heads: list[Tensor] = []
        upper: list[Tensor] = []
        lower: list[Tensor] = []
        for name, parameter in self.named_parameters():
            if not name.startswith("net.backbone.bottom_up."):
                heads.append(parameter)
            else:
                (upper if re.search(r"\.res[45]\.", name) else lower).append(parameter)
        if not self.recipe.follows_paper:
            share = 1 if self.recipe.start == "scratch" else PRETRAINED_LR_SCALE
            return Muon([(heads, 1), (upper + lower, share)], WEIGHT_DECAY)
        groups = [{"params": group} for group in (heads, upper, lower)]
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=1e-4, fused=True)

    def schedule(self, step: int, progress: float, finetune: bool) -> float | list[float]:
        """Gella's has three phases: the heads, then the upper stages too, then all layers."""
        if not self.recipe.follows_paper:
            return super().schedule(step, progress, finetune)
        if finetune:
            return 1.0
        phase = min(int(progress * 3), 2)
        has_weights_to_spare = self.recipe.start != "scratch"
        return [0.0 if group > phase and has_weights_to_spare else 0.1**phase for group in range(3)]

    def load_start(self) -> None:
        recipe = self.recipe
        if recipe.start == "imagenet":
            weights = imagenet_weights(recipe.encoder, recipe.weights)
            renamed = {_detectron_name(name): tensor for name, tensor in weights.items()}
            load_strictly(self.net.backbone.bottom_up, renamed, recipe.encoder)
        elif recipe.start == "coco":
            file = Path(recipe.weights) if recipe.weights else _download_coco(recipe.architecture)
            load_strictly(self.net, zoo_weights(file), str(file), fresh=CLASS_LAYERS)


def _instances(ids: Tensor) -> Instances:
    numbers, sizes = ids.unique(return_counts=True)
    numbers = numbers[(numbers > 0) & (sizes >= SMALLEST_INSTANCE_PX)]
    masks = BitMasks(ids == numbers[:, None, None])
    columns, rows = masks.tensor.any(dim=1).byte(), masks.tensor.any(dim=2).byte()
    edges = [lines.argmax(dim=1) for lines in (columns, rows)]
    edges += [lines.shape[1] - lines.flip(1).argmax(dim=1) for lines in (columns, rows)]
    return Instances(
        tuple(ids.shape),
        gt_boxes=Boxes(torch.stack(edges, dim=1).float()),
        gt_masks=masks,
        ids=numbers,
        gt_classes=ids.new_zeros(len(masks), dtype=torch.long),
    )


def _detectron_name(timm_name: str) -> str:
    name = re.sub(r"^layer(\d)", lambda stage: f"res{int(stage[1]) + 1}", timm_name)
    name = re.sub(r"\bbn(\d)", r"conv\1.norm", name)
    name = name.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")
    return f"stem.{name}" if name.startswith("conv1") else name


def _download_coco(encoder: str) -> Path:
    if encoder not in COCO_FILES:
        raise DwellingsError("COCO weights exist for resnet50 and resnet101 in the paper recipe.")
    url = f"{ZOO}/{COCO_FILES[encoder]}"
    file = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    try:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(file))
    except OSError as error:
        raise DwellingsError(
            f"Could not download {url}: {error}\nSet 'weights' to a local copy of that file."
        ) from error
    return file
