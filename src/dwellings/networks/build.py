"""From a recipe to a network, and between a network and its weights file."""

from importlib.util import find_spec
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from dwellings.errors import DwellingsError
from dwellings.networks.base import Network
from dwellings.networks.weights import load_strictly
from dwellings.recipes import NO_DETECTRON, Recipe


def build_network(recipe: Recipe) -> Network:
    """With random weights. Each kind's library is imported only when that kind is asked for."""
    if recipe.kind == "maskrcnn":
        if not find_spec("detectron2"):
            raise DwellingsError(NO_DETECTRON)
        from dwellings.networks.maskrcnn import MaskRcnn

        return MaskRcnn(recipe)
    from dwellings.networks.unet import Unet

    return Unet(recipe)


def load_network(recipe: Recipe, weights: Path) -> Network:
    network = build_network(recipe)
    try:
        load_strictly(network, load_file(weights), str(weights))
    except (OSError, SafetensorError) as error:
        raise DwellingsError(f"{weights} is missing or damaged: {error}") from error
    return network


def save_network(network: Network, weights: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    weights.write_bytes(save(tensors))  # by Python, so that a full disk is an OSError
