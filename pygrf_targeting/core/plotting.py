"""The look that all figures share: safe for colour-blind readers, and legible in grey."""

SIZE = (6.5, 4.2)  # inches: the width of a journal's text
