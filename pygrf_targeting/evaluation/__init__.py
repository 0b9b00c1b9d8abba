"""Estimators on cross-fitted scores and priorities. Arrays go in and results come out; nothing here needs R.

Each takes one `Evidence` per repeat of the cross-fitting, and reports the median over them.
"""
