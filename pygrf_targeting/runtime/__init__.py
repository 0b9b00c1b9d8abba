"""Installs R and grf, runs them in worker processes and carries calls there.

This is the only part of the package that knows about rpy2. A call goes from `pool` through `client` and
a pipe to `worker`, as `values`. `environment` says how to start a worker, on what `installer` has set up.
"""

from pygrf_targeting.runtime.client import RObject, Worker, cancelled_by
from pygrf_targeting.runtime.diagnosis import info
from pygrf_targeting.runtime.environment import locate
from pygrf_targeting.runtime.offline import download
from pygrf_targeting.runtime.pool import borrowed_worker, main_worker, shutdown

__all__ = [
    "RObject",
    "Worker",
    "borrowed_worker",
    "cancelled_by",
    "download",
    "info",
    "locate",
    "main_worker",
    "shutdown",
]
