"""The package's exceptions and warnings."""

import sys
import warnings
from pathlib import Path
from types import FrameType

_PACKAGE_FOLDER = Path(__file__).parents[1]


class TargetingError(Exception):
    """Base of every error that the package raises on purpose."""


class InputError(TargetingError, ValueError):
    """The data or an argument cannot be used. The message names the cause and the remedy."""


class RuntimeUnavailableError(TargetingError, RuntimeError):
    """R and grf could not be installed or started."""


class WorkerDiedError(TargetingError, RuntimeError):
    """The process that runs R ended, and its forests with it. The next call starts a new one."""


class RError(TargetingError, RuntimeError):
    """R or grf stopped with an error."""


class TargetingWarning(UserWarning):
    """Base of the package's warnings."""


class DataWarning(TargetingWarning):
    """Something in the data deserves a look; the numbers are right for the data as given."""


class DesignWarning(TargetingWarning):
    """The experiment's design makes the answer weak or open to doubt."""


class RWarning(TargetingWarning):
    """A warning from R or grf."""


def warn(message: str, category: type[TargetingWarning]) -> None:
    """Warn, pointing at the first caller outside the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
