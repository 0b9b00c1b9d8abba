"""From a file to an `Experiment`: reading, roles and checks of the design."""

from pygrf_targeting.data.experiment import Experiment

__all__ = ["Experiment"]
