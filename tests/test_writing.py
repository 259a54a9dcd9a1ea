import pandas as pd
import pytest

from tsrep.utils.writing import as_csv


@pytest.mark.parametrize("text", ["-1", "+1", "-0.5", "+.5", "-2.", "-1e-3", "a-1"])
def test_a_label_that_is_a_number_is_written_as_it_is(text):
    assert as_csv(pd.DataFrame({text: [text]})) == f"{text}\n{text}\n"


@pytest.mark.parametrize("text", ["-1+1", "=1", "+A1", "-", "@1", "-1e", "-1 ", "-inf"])
def test_anything_else_that_starts_like_a_formula_is_guarded(text):
    assert as_csv(pd.DataFrame({text: [text]})) == f"'{text}\n'{text}\n"
