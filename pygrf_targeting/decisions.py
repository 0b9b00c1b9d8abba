"""The methods of `Study` that turn a comparison of rules into a decision."""

from pygrf_targeting.analysis import Analysis


class Decisions(Analysis):
    """An analysis that can be turned into policies."""
