from itertools import pairwise

from app.domain.codes import CODEBOOK, CODEBOOKS, LATEST_CODEBOOK, OUTCOMES, SHOWN_OUTCOMES, Code
from app.domain.counts import Counts


def test_the_latest_codebook_is_what_the_program_counts():
    assert CODEBOOKS[LATEST_CODEBOOK].codes == tuple(Code) == Counts._fields
    assert set(CODEBOOK) == set(Code) and set(SHOWN_OUTCOMES) == set(OUTCOMES)


def test_each_codebook_only_adds_to_the_last():
    for old, new in pairwise(CODEBOOKS.values()):
        assert len(new.codes) > len(old.codes)
        assert new.codes[: len(old.codes)] == old.codes
        assert new.outcomes[: len(old.outcomes)] == old.outcomes
