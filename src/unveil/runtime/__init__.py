"""Run a model on pixels: back ends, tiles, the self-ensemble and a display's linear stage."""

from unveil.runtime.processor import Processor

__all__ = ["Processor"]
