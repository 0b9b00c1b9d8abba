"""From a file to an `Experiment`: reading, roles and checks of the design."""

from pygrf_targeting.data.datasets import load_dataset
from pygrf_targeting.data.experiment import Experiment
from pygrf_targeting.data.reading.reader import read_data

__all__ = ["Experiment", "load_dataset", "read_data"]
