"""The errors that users can mend. Each message says what is wrong and what to do next."""

BAD_SETUP = 2
"""A node's exit code for what a restart cannot mend. The launch files stop on it."""


class CascadeError(Exception):
    """The base of every error that commands and nodes print without a traceback."""


class CalibrationError(CascadeError, ValueError):
    """Scores, coverages or methods that no interval can be made from."""


class ImageError(CascadeError):
    """One frame that cannot be used. The stream goes on."""


class ModelError(CascadeError):
    """A model folder that cannot be used as asked."""


class StorageError(CascadeError):
    """A file that cannot be read or written."""


class DataError(CascadeError):
    """A bag or folder that does not hold what the job needs."""


class DeviceError(ModelError):
    """A GPU that does not work. `device: auto` goes on to the next device."""
