"""The photos that are open on the page. They are held in memory only, so none outlives the process."""

import secrets
import threading
from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np

from unveil.errors import ImageError, ImageTooLargeError, UsageError
from unveil.images import Encoded, Photo, encode_photo, naming, output_format
from unveil.images.convert import trim
from unveil.images.formats import RAW, TIFF, WRITABLE
from unveil.jobs.photos import process_photo
from unveil.jobs.targets import ENDINGS
from unveil.models import installed, load_model
from unveil.options import Device, Options
from unveil.runtime import Processor
from unveil.web.preview import Place, Preview, View

MAX_OPEN_PIXELS = 600_000_000
_USUAL_VIEW = (1200, 1000, 3)


class Entry:
    def __init__(self, name: str, suffix: str, photo: Photo) -> None:
        self.name, self.photo, self.preview = name, photo, Preview(photo.frames[0])
        self.share = 0.0
        """How much of the export is done."""
        self.closed = False
        self._suffix = suffix

    def after(self, processor: Processor, place: Place, view: View, shrink: int) -> tuple[bytes, list[str]]:
        with naming(self.name):
            picture = self.preview.after(processor, place, view, shrink)
            return picture, processor.notes(*self.photo.frames[0].pixels.shape[:2])

    def export(self, processor: Processor, format_name: str) -> tuple[str, bytes, tuple[str, ...]]:
        """The name, content and notes of the file that the commands would write."""
        suffix = f".{format_name}" if format_name else self._suffix
        format, self.share = output_format(suffix), 0
        with naming(self.name):
            data, notes = encode_photo(
                process_photo(trim(self.photo, format), processor, self._advance), format
            )
        return f"{PureWindowsPath(self.name).stem}{ENDINGS[processor.options.task]}{suffix}", data, notes

    def _advance(self, share: float) -> None:
        if self.closed:
            raise ImageError("was closed before it was done. Add it again.")
        self.share = share


class Album:
    def __init__(self, own_models: Sequence[str], device: Device) -> None:
        self.models = list(dict.fromkeys([*own_models, *installed()]))
        self.cards = [load_model(model).card for model in self.models]
        self._device = device
        self._entries: dict[str, Entry] = {}
        self._adding = threading.Lock()
        first = self.processor(0)  # a wrong device is reported now
        if first.model.card.task == "denoise":
            first(np.zeros(_USUAL_VIEW, np.uint8))  # so the first photo waits for no compiler or memory

    def processor(self, model: int, strength: float = 1, grain: float = 0) -> Processor:
        """Models go by their place in `cards`, so that the page cannot name a file."""
        if model >= len(self.models):
            raise UsageError(f"There is no model {model}. Reload the page.")
        return Processor(
            Options(self.cards[model].task, self.models[model], strength, grain, device=self._device)
        )

    def add(self, name: str, data: bytes) -> tuple[str, Entry]:
        path = PureWindowsPath(name)  # which takes either kind of slash for the end of a folder
        with self._adding, naming(path.name):
            encoded = Encoded.of(data, path.suffix)
            sizes = [encoded.size, *(entry.preview.size for entry in list(self._entries.values()))]
            if sum(height * width for height, width in sizes) > MAX_OPEN_PIXELS:
                raise ImageTooLargeError("there is no room for it beside the open photos. Close some.")
            own = (TIFF if encoded.format is RAW else encoded.format).suffixes[0]
            entry = Entry(
                path.name, path.suffix if path.suffix.lower() in WRITABLE else own, encoded.decode()
            )
            self._entries[key := secrets.token_urlsafe(16)] = entry
        return key, entry

    def get(self, key: str) -> Entry | None:
        return self._entries.get(key)

    def remove(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            entry.closed = True
            entry.preview.close()

    def close(self) -> None:
        for key in list(self._entries):
            self.remove(key)
