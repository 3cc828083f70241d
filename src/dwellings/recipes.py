"""How each kind of network is built and trained: our best way, and its paper's."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from dwellings.errors import DwellingsError

Kind = Literal["unet", "maskrcnn"]
Start = Literal["scratch", "imagenet", "coco"]
OFFSET_REACH = 2.0  # a U-Net's longest offset, in half sides of the roof
NO_DETECTRON = (
    "Mask R-CNN is left out, as Detectron2 is not installed. To add it, use a conda environment "
    "on x86 Linux or macOS: conda install -c conda-forge detectron2"
)


@dataclass(frozen=True, kw_only=True)
class BaseRecipe:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    # 'paper' also fixes the loss, optimiser and schedule, and cuts patches on a grid, unaugmented.
    recipe: Literal["default", "paper"] = "default"
    encoder: str = "resnet18.tv_in1k"  # a timm name; after the dot, which of its weights
    start: Start = "imagenet"
    weights: str | None = None  # a local file in place of the start's download
    pixel_size_m: float | None = None  # None: from the imagery and the size of the labels
    stretch: Literal["percentile", "deviation"] = "percentile"
    patch_px: int = 128
    batch: int = 8
    epochs: int | None = None  # passes over the patch grid; if set, `steps` is not used
    steps: int = 6000
    learning_rate: float = 2e-3
    finetune_epochs: int | None = None
    finetune_steps: int = 300
    finetune_learning_rate: float = 1e-3
    compile: bool = False  # torch.compile with CUDA graphs; only on a GPU

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) in (int, float) and not 0 < value < float("inf"):
                raise ValueError(f"{field.name} must be above 0")
        if self.patch_px % 32:
            raise ValueError("patch_px must be a multiple of 32")

    @property
    def architecture(self) -> str:
        return self.encoder.partition(".")[0]

    @property
    def follows_paper(self) -> bool:
        return self.recipe == "paper"


@dataclass(frozen=True, kw_only=True)
class UnetRecipe(BaseRecipe):
    kind: Literal["unet"] = "unet"
    decoder: tuple[int, ...] = (64, 32, 16)  # channels, coarse to fine; sets the encoder's depth
    offsets: bool = True  # part roofs by where their pixels point, and not by cores alone
    noisy_labels: bool = False  # align the labels to the image, and doubt their gaps

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start == "coco":
            raise ValueError("a U-Net starts from scratch or imagenet")


@dataclass(frozen=True, kw_only=True)
class MaskRcnnRecipe(BaseRecipe):
    kind: Literal["maskrcnn"] = "maskrcnn"
    steps: int = 2500
    learning_rate: float = 3e-3
    finetune_steps: int = 150
    channels: int = 64  # of the feature pyramid and the mask head
    anchors_px: tuple[int, ...] | None = None  # None: from the labels
    proposals: int | None = None  # for each training patch; None: from the labels


Recipe = UnetRecipe | MaskRcnnRecipe

PAPER: dict[str, dict[str, Any]] = {
    "unet": {
        "encoder": "resnet34",
        "decoder": (256, 128, 64, 32, 16),
        "batch": 32,
        "epochs": 200,
        "learning_rate": 4e-4,
        "finetune_epochs": 10,
        "finetune_learning_rate": 1e-4,
    },
    "maskrcnn": {
        "encoder": "resnet101",
        "start": "coco",
        "stretch": "deviation",
        "patch_px": 256,
        "batch": 2,
        "channels": 256,
        "anchors_px": (4, 8, 16, 32, 64),
        "epochs": 60,
        "learning_rate": 1e-2,
        "finetune_epochs": 10,
        "finetune_learning_rate": 1e-4,
    },
}


def finetuning(base: Recipe) -> Recipe:
    """The labels of a fine-tune are trusted, even if its base's were not."""
    return replace(base, noisy_labels=False) if base.kind == "unet" else base


def preset(kind: str, name: str = "default", **changes: Any) -> Recipe:
    if kind not in PAPER or name not in ("default", "paper"):
        raise DwellingsError("The kinds are unet and maskrcnn, the recipes default and paper.")
    values = {"recipe": name, **(PAPER[kind] if name == "paper" else {}), **changes}
    return UnetRecipe(**values) if kind == "unet" else MaskRcnnRecipe(**values)
