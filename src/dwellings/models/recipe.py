"""What every kind's recipe says of how its network is built and trained."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

Start = Literal["scratch", "imagenet", "coco"]
WARM_UP, COOL_DOWN = 0.05, 0.7  # shares of the schedule


@dataclass(frozen=True, kw_only=True)
class Recipe:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    kind: str
    # 'paper' also fixes the loss, optimiser and schedule, and cuts patches on a grid, unaugmented.
    recipe: Literal["default", "paper"] = "default"
    encoder: str = "resnet18.tv_in1k"  # a timm name; after the dot, which of its weights
    start: Start = "imagenet"
    weights: str | None = None  # a local file in place of the start's download
    pixel_size_m: float | None = None  # None: from the imagery and the size of the labels
    stretch: Literal["textured", "percentile", "deviation"] = "textured"
    classes: tuple[str, ...] = ()  # from the labels, if their scene names a column of them
    shelters: int | None = None  # the percentage of patches on which made-up ones are painted
    patch_px: int = 128
    batch: int = 8
    epochs: int | None = None  # passes over the patch grid; if set, `steps` is not used
    steps: int = 6000
    patience: int | None = None  # steps without a gain on validation ground, to stop sooner
    learning_rate: float = 2e-3
    finetune_epochs: int | None = None
    finetune_steps: int = 300
    finetune_patience: int | None = None
    finetune_learning_rate: float = 1e-3
    compile: bool = False  # torch.compile with CUDA graphs; only on a GPU

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if (
                field.name != "shelters"
                and type(value) in (int, float)
                and not 0 < value < float("inf")
            ):
                raise ValueError(f"{field.name} must be above 0")
        if self.patch_px % 32:
            raise ValueError("patch_px must be a multiple of 32")
        if self.follows_paper and (self.patience or self.finetune_patience):
            raise ValueError("a paper's recipe has a fixed length, and takes no patience")

    def setting(self, name: str, finetune: bool) -> Any:
        return getattr(self, f"finetune_{name}" if finetune else name)

    @property
    def architecture(self) -> str:
        return self.encoder.partition(".")[0]

    @property
    def follows_paper(self) -> bool:
        return self.recipe == "paper"

    @property
    def augments(self) -> bool:
        """Whether patches are cut at random and augmented, and not taken from a grid."""
        return not self.follows_paper

    @property
    def patch_stride_px(self) -> int:
        return self.patch_px

    def for_finetuning(self) -> Self:
        return replace(self, shelters=None)

    def with_finetuning_of(self, other: "Recipe") -> Self:
        names = [field.name for field in fields(Recipe) if field.name.startswith("finetune_")]
        return replace(self, **{name: getattr(other, name) for name in names})
