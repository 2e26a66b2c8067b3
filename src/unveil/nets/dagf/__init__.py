"""The Deep Atrous Guided Filter, one part a file."""

from unveil.nets.dagf.network import DAGF

__all__ = ["DAGF"]
