"""Out-of-fold predictions of the baseline, the effect and the outcome, from forests that grf grows."""
