"""The library's file-level calls."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from unveil.errors import ImageError, UnveilWarning
from unveil.jobs.batch import Batch, Summary
from unveil.options import Options


def process_file(
    source: str | Path,
    target: str | Path | None = None,
    *,
    options: Options,
    format: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Process one file as the commands do, and return its output. Each loss is an `UnveilWarning`."""
    if os.path.isdir(source):  # noqa: PTH112
        raise ImageError(f"{source}: is a folder. Name a picture, or use `unveil.jobs.process_files`.")
    (outcome,) = _warned(
        Batch([source], target, options=options, format=format, overwrite=overwrite).run()
    ).outcomes
    if outcome.error:
        raise outcome.error
    assert outcome.target
    return outcome.target


def process_files(
    inputs: str | Path | Sequence[str | Path],
    output: str | Path | None = None,
    *,
    options: Options,
    format: str | None = None,
    overwrite: bool = False,
    ray: str | None = None,
) -> Summary:
    """Process files and folders as the commands do. A file's failure is in its outcome, not raised."""
    paths = [inputs] if isinstance(inputs, str | Path) else inputs
    return _warned(Batch(paths, output, options=options, format=format, overwrite=overwrite, ray=ray).run())


def _warned(summary: Summary) -> Summary:
    for outcome in summary.outcomes:
        for note in outcome.notes:
            warnings.warn(note, UnveilWarning, stacklevel=3)
    return summary
