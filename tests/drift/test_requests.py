"""Reading from a prompt whether a removal or a revert was asked for."""

import pytest

from driftctl.drift.heuristics.requests import Action, Request, Subject

CACHE = Subject("shop/cache.py", text="def memoize(function): try caching the prices", is_recent=True)
EXAMPLE = Subject("examples/first.py")


def asks(text, subject, previous=""):
    return Request(1, 1, text, previous).asks_to(Action.DISCARD, subject)


@pytest.mark.parametrize(
    "text",
    [
        "undo that",
        "I changed my mind. Please revert that.",
        "Parallel runs are fine, can you revert that? They are cheap",
        "Go back to the simple version",
        "Put it back the way it was",
        "Let's completely remove the cache",
        "Delete `shop/cache.py`",
        "We don't need memoize any more",
        "The cache should be removed",
        "Drop the logging and the cache",
        "Don't forget to remove the cache",
        "Don't touch the theme, but revert the caching",
        "Scrap it and start over",
        "The tabs were useful, please revert issue #7 change.",
    ],
)
def test_these_ask_for_the_removal(text):
    assert asks(text, CACHE)


@pytest.mark.parametrize(
    "text",
    [
        "Do not revert anything",
        "Don\N{RIGHT SINGLE QUOTATION MARK}t revert or delete the cache",
        "Speed it up without removing the cache",
        "Never, ever undo that",
        "I don't want you to remove it",
        "Why did you delete the cache?",
        "You removed the cache",
        "Add a password reset",
        "Add an undo button to the cache page",
        "Revert the dark theme",
        "Revert shop/theme.py",
        "Delete the branch shop/<name>",
        "Revert the changes to theme.py",
        "Remove the banner and fix the cache",
        "Revert everything except the cache",
        "Undo that, but keep the cache",
    ],
)
def test_these_do_not(text):
    assert not asks(text, CACHE)


def test_a_bare_undo_covers_only_the_latest_work():
    assert not asks("undo that", EXAMPLE) and not asks("Clean up", EXAMPLE)
    assert asks("Remove the not so useful examples", EXAMPLE)
    assert asks("Delete the examples folder", EXAMPLE) and asks("Discard all local changes", EXAMPLE)


def test_yes_takes_up_the_agents_proposal():
    proposal = "The examples are out of date. Want me to remove the examples?"
    assert asks("yes please", EXAMPLE, proposal)
    assert not asks("no, update them", EXAMPLE, proposal)


def test_what_a_plan_says_the_program_should_do_is_no_request():
    filler = "".join(f"Step {n} shows the next page of prices to the customer.\n" for n in range(20))
    assert not asks(
        f"{filler}If it has expired, delete it.\nDrop the stale cache entries.\nClean up the cache keys.\n{filler}",
        CACHE,
    )
    assert asks(f"{filler}Delete shop/cache.py.\n{filler}", CACHE)
