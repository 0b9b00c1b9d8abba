"""Pictures of the evaluation's tables."""
