"""Many files as one run: what to do, what to skip, and what came of it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from unveil.atomic import discard, partial_path, writing
from unveil.errors import OutputError, UnveilError
from unveil.jobs.inputs import find
from unveil.jobs.job import Job, Result
from unveil.jobs.local import Results, run_locally
from unveil.jobs.records import Records
from unveil.jobs.targets import ENDINGS, Destination, choose_targets
from unveil.options import Options
from unveil.runtime import Processor

Status = Literal["done", "skipped", "failed"]


@dataclass(frozen=True)
class Outcome:
    source: Path
    target: Path | None
    status: Status
    notes: tuple[str, ...] = ()
    """Losses and assumptions, each a line that names the file."""
    error: UnveilError | None = None


@dataclass
class Summary:
    outcomes: list[Outcome] = field(default_factory=list)
    earlier_outputs: int = 0
    other_files: int = 0

    def count(self, status: Status) -> int:
        return sum(outcome.status == status for outcome in self.outcomes)

    def __str__(self) -> str:
        line = f"{self.count('done')} done, {self.count('skipped')} skipped, {self.count('failed')} failed."
        ignored = (("Earlier outputs", self.earlier_outputs), ("Other files", self.other_files))
        return line + "".join(f" {kind} left alone: {count}." for kind, count in ignored if count)


class Batch:
    """A planned run. Making one checks the options and loads the model, but writes nothing."""

    def __init__(
        self,
        inputs: Sequence[str | Path],
        output: str | Path | None = None,
        *,
        options: Options,
        format: str | None = None,
        overwrite: bool = False,
        ray: str | None = None,
    ) -> None:
        paths, ending = [Path(one) for one in inputs], ENDINGS[options.task]
        destination = Destination.parse(paths, output, format)
        self._options, self._overwrite, self._ray = options, overwrite, ray
        self._processor = Processor(options if ray is None else replace(options, device="cpu"))
        with closing(Records(options.task)) as records:
            found = find(paths, destination.folder, ending, records)
        targets = choose_targets(found.inputs, destination, ending)
        self._input_files = {_identity(one.path) for one in found.inputs} - {None}
        # An unknown file in a folder may have just the name of another's output. It is neither
        # replaced nor processed: it could be an original, or an output whose record is lost.
        beside = set(targets) if output is None else set()
        pairs = zip(found.inputs, targets, strict=True)
        self._pairs = [(one.path, target) for one, target in pairs if one.named or one.path not in beside]
        self._faults = [Outcome(path, None, "failed", error=error) for path, error in found.faults]
        self.summary = Summary([], found.earlier_outputs, found.other_files)

    def __len__(self) -> int:
        return len(self._pairs) + len(self._faults)

    def run(
        self,
        report: Callable[[Outcome], None] = lambda outcome: None,
        progress: Callable[[float], None] = lambda files: None,
    ) -> Summary:
        """`report` hears of each file as it ends, and `progress`, on any thread, how many are done."""
        shares: dict[Job, float] = {}  # of the jobs under way

        def advance(job: Job, share: float) -> None:
            shares[job] = share
            progress(len(self.summary.outcomes) + sum(list(shares.values())))

        def end(outcome: Outcome) -> None:
            self.summary.outcomes.append(outcome)
            report(outcome)
            progress(len(self.summary.outcomes) + sum(list(shares.values())))

        def jobs() -> Iterator[Job]:
            for source, target in self._pairs:
                if outcome := self._without_work(source, target, records):
                    end(outcome)
                else:
                    shares[job := Job(source, target, partial_path(target))] = 0
                    yield job

        for outcome in self._faults:
            end(outcome)
        try:
            with (
                closing(Records(self._options.task)) as records,
                closing(self._start(jobs(), advance)) as results,
            ):
                for job, result in results:
                    outcome = self._finish(job, result, records)
                    del shares[job]
                    end(outcome)
        finally:
            for job in list(shares):
                discard(job.partial)
        return self.summary

    def _start(self, jobs: Iterator[Job], advance: Callable[[Job, float], None]) -> Results:
        if self._ray is None:
            return run_locally(jobs, self._processor, advance)
        from unveil.jobs.cluster import run_on_ray

        return run_on_ray(jobs, self._options, self._processor.fingerprint, self._ray)

    def _settings(self, target: Path) -> str:
        return f"{self._processor.fingerprint}{target.suffix.lower()}"

    def _without_work(self, source: Path, target: Path, records: Records) -> Outcome | None:
        """The outcome for a file that is finished, or whose output may not be written."""
        if not os.path.lexists(target) or _identity(source) is None:
            return None
        if _identity(target) in self._input_files:
            fault = "is an input, and inputs are never overwritten. Choose another output, or move it away."
        elif not os.path.isfile(target):  # noqa: PTH113
            fault = "exists and is not a file. Choose another output."
        elif self._overwrite:
            return None
        elif records.is_finished(source, target, self._settings(target)):
            return Outcome(source, target, "skipped")
        else:
            fault = f"exists, and is not from {source} with these settings. Use --overwrite to replace it."
        return Outcome(source, target, "failed", error=OutputError(f"{target}: {fault}"))

    def _finish(self, job: Job, result: Result | UnveilError, records: Records) -> Outcome:
        """Record the result and then name it, so that no kill leaves an output without its record."""
        try:
            if isinstance(result, UnveilError):
                raise result
            if not self._overwrite and os.path.lexists(job.target):
                raise OutputError(f"{job.target}: appeared during this run. Use --overwrite to replace it.")
            fault = records.fault
            records.add(
                job.source, job.target, self._settings(job.target), result.source_digest, result.target_digest
            )
            with writing(job.target):
                job.partial.replace(job.target)
        except UnveilError as error:
            discard(job.partial)
            return Outcome(job.source, job.target, "failed", error=error)
        notes = [f"{job.source}: {note}" for note in result.notes]
        return Outcome(
            job.source, job.target, "done", (*notes, *([records.fault] if records.fault != fault else []))
        )


def _identity(path: Path) -> tuple[int, int] | None:
    """What is the same for a file under any name: a link's, or one in another case."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
