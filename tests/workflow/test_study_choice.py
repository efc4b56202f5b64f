import warnings

import pandas as pd
import pytest

from invsobol.study.jobs.sweep import choose


def notes_and_choice(scores, converged):
    fits = pd.DataFrame({"n_components": [1, 5, 10], "held_out_log_likelihood": scores, "converged": converged})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        chosen = choose(fits).query("chosen").n_components.item()
    return " ".join(str(warning.message) for warning in caught), chosen


def test_a_clear_winner_needs_no_note():
    assert notes_and_choice([1.0, 3.0, 2.0], True) == ("", 5)


@pytest.mark.parametrize(
    ("scores", "converged", "note"),
    [
        ([1.0, 2.0, 3.0], True, "The best K, 10, is the largest tried"),
        ([1.0, 3.0, 2.0], [True, False, True], "1 of 3 fits did not converge, the chosen one among them"),
        ([1.0, 3.0, 2.0], [True, True, False], "1 of 3 fits did not converge; the chosen one did"),
    ],
)
def test_doubts_are_told(scores, converged, note):
    assert note in notes_and_choice(scores, converged)[0]
