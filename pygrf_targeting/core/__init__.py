"""What every layer shares: errors, covariate encoding, result tables and safe file writing."""
