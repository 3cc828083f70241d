"""The U-Net's recipe, and Gao's values for it."""

from dataclasses import dataclass
from typing import Literal

from dwellings.models.recipe import Recipe

OFFSET_REACH = 2.0  # the longest offset, in half sides of the roof
GAO_OVERLAP_PX = 32
GAO = {
    "encoder": "resnet34",
    "stretch": "percentile",
    "decoder": (256, 128, 64, 32, 16),
    "batch": 32,
    "epochs": 200,
    "learning_rate": 4e-4,
    "finetune_epochs": 10,
    "finetune_learning_rate": 1e-4,
}


@dataclass(frozen=True, kw_only=True)
class UnetRecipe(Recipe):
    kind: Literal["unet"] = "unet"
    learning_rate: float = 4e-3
    finetune_learning_rate: float = 2e-3
    decoder: tuple[int, ...] = (64, 32, 16)  # channels, coarse to fine; sets the encoder's depth
    offsets: bool = True  # part roofs by where their pixels point, and not by cores alone

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start == "coco":
            raise ValueError("a U-Net starts from scratch or imagenet")

    @property
    def patch_stride_px(self) -> int:
        return self.patch_px - GAO_OVERLAP_PX or self.patch_px
