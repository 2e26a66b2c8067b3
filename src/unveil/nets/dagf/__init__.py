"""The Deep Atrous Guided Filter (Sundar et al. 2020), one part a file."""

from unveil.nets.dagf.network import DAGF

__all__ = ["DAGF"]
