"""The failures that a user can cause and mend. Each message is one line: file, cause, way out."""


class UnveilError(Exception):
    """The base of every error that unveil raises on purpose."""


class UsageError(UnveilError, ValueError):
    """An option or argument is wrong."""


class ImageError(UnveilError, ValueError):
    """A picture is missing, damaged or cannot be processed."""


class UnsupportedFormatError(ImageError):
    """A file is not in a format that unveil reads."""


class ImageTooLargeError(ImageError):
    """A picture is past the pixel limit."""


class OutputError(UnveilError):
    """A result cannot be written where it was asked for."""


class ModelError(UnveilError):
    """A model is missing, damaged, too new or made for the other task."""


class UnknownModelError(ModelError, UsageError):
    """A name is neither a built-in model nor a file."""


class DeviceError(UnveilError):
    """The chosen device is not there."""


class DataError(UnveilError):
    """Pairs, a burst or a profile cannot be used."""


class RecipeError(UnveilError):
    """A recipe is wrong, or does not belong to the run folder."""


class TrainingError(UnveilError):
    """A run had to stop."""


class MissingExtraError(UnveilError, ImportError):
    """A feature needs packages that the plain install leaves out."""


class UnveilWarning(UserWarning):
    """The work was done, but with a loss or an assumption that the caller should know of."""
