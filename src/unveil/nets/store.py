"""Between a PyTorch network and a model file."""

import copy
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic import TypeAdapter

from unveil.errors import ModelError
from unveil.models import Card, Model, load_model
from unveil.nets.base import Network, for_inference
from unveil.nets.build import build
from unveil.nets.config import Architecture
from unveil.nets.export import measure_margin, to_onnx


def to_model(network: Network, config: Architecture, inverse: bytes | None = None, **card: Any) -> Model:
    """Export `network`. `card` holds the fields of the card that cannot be read off the network."""
    network = copy.deepcopy(network).to("cpu", torch.float32).eval()
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    described = Card(
        architecture=config.model_dump(mode="json"),
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        stride=network.stride,
        margin=measure_margin(network),
        **card,
    )
    return Model(
        described, to_onnx(for_inference(network), network.stride), safetensors.torch.save(weights), inverse
    )


def architecture(model: Model) -> Architecture:
    return TypeAdapter(Architecture).validate_python(model.card.architecture)


def load_network(model: Model | str | Path) -> Network:
    """The network of a model, on the CPU and in evaluation mode."""
    loaded = model if isinstance(model, Model) else load_model(model)
    try:
        network = build(architecture(loaded))
        network.load_state_dict(safetensors.torch.load(loaded.weights))
    except (ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise ModelError(f"{loaded.card.name}: its weights do not fit its card. Copy it again.") from error
    return network.eval()
