import re
import string

import numpy as np
import pandas as pd
import pytest

from pygrf_targeting.core.latex import latex_text
from pygrf_targeting.core.result import Result


def test_any_text_compiles(pdflatex):
    codes = [*range(0x250), *range(0x300, 0x460), *range(0x1E00, 0x1F00), *range(0x2000, 0x2070), 0x1F600]
    labels = [f"{character}x{character}" for character in string.punctuation + "≤≥≠±≈€"]
    labels += ["".join(map(chr, codes[start : start + 8])) for start in range(0, len(codes), 8)]
    title = r"Ærø ą 北 \input{x} 5% #1"
    text = pdflatex(Result(title, pd.DataFrame({"[a]\n\nb": labels}), [title]).to_latex())
    assert all(f"{character}x{character}" in text for character in "#%&<>[]*=|{}\\")
    assert r"\input{x} 5% #1" in text


@pytest.mark.parametrize("size", [10, 11, 12])
def test_a_wide_and_long_table_fits_and_loses_no_cell(pdflatex, size):
    numbers = np.arange(70 * 14).reshape(70, 14) + 1_000_000
    table = pd.DataFrame(numbers, columns=[f"p_value_difference_adjusted_{n}" for n in range(14)])
    table.insert(0, "covariate", ["HOW MANY WOMEN WORK AT HOME (WAVE 2)", "x" * 70] * 35)
    text = pdflatex(Result("Wide", table, ["A note. " * 40]).to_latex(), size)
    assert sorted(map(int, re.findall(r"\d{7}", text))) == numbers.ravel().tolist()
    assert set(re.findall(r"Table (\d+)", text)) == {"1"}


def test_accents_and_symbols_become_commands():
    assert latex_text("Bogota\u0301 ≥ β--1") == r"Bogot\'{a} $\ge$ $\beta$-{}-1"
