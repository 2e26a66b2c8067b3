"""Optional dependencies: name the install command instead of failing on an import."""

from importlib.util import find_spec

from unveil.errors import MissingExtraError

_MODULES = {
    "train": ("torch", "lightning_fabric", "onnx", "cv2", "matplotlib", "safetensors", "huggingface_hub"),
    "gpu": ("torch", "safetensors"),
    "ui": ("starlette", "uvicorn"),
    "ray": ("ray",),
}


def has_extra(extra: str) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def require_extra(extra: str, feature: str) -> None:
    if not has_extra(extra):
        raise MissingExtraError(
            f"{feature} needs the '{extra}' extra. In unveil's source folder, run: pip install \".[{extra}]\""
        )
