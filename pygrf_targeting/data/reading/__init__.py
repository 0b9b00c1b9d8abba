"""Data files as people save them, as DataFrames."""
