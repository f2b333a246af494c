"""What the routes that start a run have in common."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from crewq.errors import BadInput

_MOST_NOTICES = 5


@contextmanager
def idempotency_conflicts(chosen_id: str | None = None) -> Iterator[None]:
    """Words `id_taken` as a reused key for a caller who chose no id, and so has never seen the one that is taken."""
    try:
        yield
    except BadInput as error:
        if error.code != "id_taken" or chosen_id:
            raise
        raise BadInput("This Idempotency-Key was used for another request. Send a new key.", code=error.code) from None


def first_notices(notices: Iterable[str]) -> list[str]:
    """As many as a reply carries."""
    return list(islice(notices, _MOST_NOTICES))
