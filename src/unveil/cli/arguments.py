"""Options that several commands share."""

from typing import Annotated

from typer import Option

from unveil.options import Device, Precision

DeviceOption = Annotated[Device, Option(help="Where to compute. auto takes a GPU that PyTorch can reach.")]
PrecisionOption = Annotated[
    Precision, Option(help="auto uses bfloat16 where the hardware has it and the pictures are 8-bit.")
]
EnsembleOption = Annotated[
    bool, Option("--ensemble", help="Average over flips: slightly better, and up to four times slower.")
]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
