"""How a picture is to be processed: the one set of options behind the library, the CLI and the page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from unveil.errors import UsageError

Task = Literal["denoise", "restore"]
Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32"]


@dataclass(frozen=True)
class Options:
    task: Task
    model: str | Path
    """A built-in model's name, or a model file."""
    strength: float = 1.0
    """The share of the model's correction that is applied."""
    grain: float = 0.0
    """The share of the luminance noise that is kept. Colour noise goes all the same."""
    ensemble: bool = False
    device: Device = "auto"
    precision: Precision = "auto"
    tile: int | None = None
    """The largest side of a tile, without its overlap. The default suits the processor."""

    def __post_init__(self) -> None:
        for name in ("strength", "grain"):
            if not 0 <= getattr(self, name) <= 1:
                raise UsageError(f"{name} is {getattr(self, name)}, but must be from 0 to 1.")
        for name, kind in (("task", Task), ("device", Device), ("precision", Precision)):
            if getattr(self, name) not in get_args(kind):
                choices = ", ".join(get_args(kind))
                raise UsageError(f"{name} is {getattr(self, name)!r}, but must be one of {choices}.")
        if self.tile is not None and self.tile < 1:
            raise UsageError(f"tile is {self.tile}, but must be at least 1.")
