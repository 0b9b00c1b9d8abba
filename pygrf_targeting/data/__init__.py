"""From a file to an `Experiment`: reading, roles and checks of the design."""

from pygrf_targeting.data.datasets import load_dataset
from pygrf_targeting.data.experiment import Experiment
from pygrf_targeting.data.reading.reader import read_data
from pygrf_targeting.data.simulation import fafsa_stand_in

__all__ = ["Experiment", "fafsa_stand_in", "load_dataset", "read_data"]
