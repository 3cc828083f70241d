"""Where networks run, and in which precision."""

import logging
from functools import cache

import torch

from dwellings.errors import DwellingsError


def choose_device(wanted: str = "auto") -> str:
    if wanted == "cpu":
        return wanted
    fault = _cuda_fault() if torch.cuda.is_available() else "torch finds no CUDA device."
    if fault and wanted == "cuda":
        raise DwellingsError(f"{fault} Use --device cpu.")
    if fault and torch.cuda.is_available():
        logging.getLogger(__name__).warning(f"{fault} The CPU is used.")
    return "cpu" if fault else "cuda"


@cache
def _cuda_fault() -> str | None:
    """A card is available even if this build of torch has no kernels for it."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        return f"This build of torch cannot run on the GPU ({str(error).splitlines()[0]})."
    return None


def has_fast_bf16(device: str) -> bool:
    """Elsewhere bf16 is emulated, and slower than fp32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    is_native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return is_native and torch.backends.cpu.get_cpu_capability() == "AVX512"  # unless held below it
