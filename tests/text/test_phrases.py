import pytest

from driftctl.text.phrases import prompt_title


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Fix the total\n\nIt is wrong.", "Fix the total It is wrong."),
        ("Implement the following plan:\n\n# Overdue fines\n\n## Context", "Overdue fines"),
        ("<system_instruction>\nYou work in an app.\n</system_instruction>\n\nFix the total", "Fix the total"),
        ("<system>only this</system>", "<system>only this</system>"),
    ],
)
def test_a_prompt_goes_by_the_users_own_words(text, title):
    assert prompt_title(text) == title
