"""One file as a repeatable job, and batches of them, here or on a Ray cluster."""

from unveil.jobs.batch import Batch, Outcome, Summary
from unveil.jobs.calls import process_file, process_files

__all__ = ["Batch", "Outcome", "Summary", "process_file", "process_files"]
