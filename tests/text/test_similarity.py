import random
from collections import Counter
from itertools import pairwise

from driftctl.text.similarity import token_similarity


def test_token_similarity_is_the_share_of_pairs_whatever_start_and_end_are_shared():
    rng = random.Random(1)
    for _ in range(3000):
        start, end, *middles = (rng.choices("abc", k=rng.randrange(5)) for _ in range(4))
        first, second = ((*start, *it, *end) for it in middles)
        ours, theirs = Counter(pairwise(first)), Counter(pairwise(second))
        assert token_similarity(first, second) == 2 * (ours & theirs).total() / (ours.total() + theirs.total() or 1)
