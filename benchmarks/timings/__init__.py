"""The sections of speed.py. Each is a function of the command's options that yields the rows of a table."""
