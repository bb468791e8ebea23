"""Reviews as labelled replies, in the JSON Lines that `observatory validate` reads."""

import json
from collections import Counter
from collections.abc import Iterator

from sqlalchemy import Engine

from app.settings import SiteConfig
from app.store.review.reviews import labelled_replies


def review_chunks(
    engine: Engine,
    site: SiteConfig,
    model_id: str | None,
    include_withheld: bool,
    withheld: Counter[str],
) -> Iterator[bytes]:
    """A line for each settled item, released or not. `withheld` counts those left out, by cause."""
    with engine.connect() as connection:
        for row in labelled_replies(
            connection,
            show_improper=include_withheld or site.show_improper_replies,
            show_private=include_withheld,
            model_id=model_id,
        ):
            if row.withheld:
                withheld[row.withheld] += 1
                continue
            record = {
                "format": 1,
                "id": row.id,
                "source": "reviews",
                "model": row.model_id,
                "language": row.language,
                "task": row.task,
                "thresholds": row.thresholds,
                "prompt": row.prompt,
                "reply": row.text,
                "finish_reason": row.finish_reason,
                "kind": row.kind,
                "label": row.label,
                "reviewer": row.reviewer,
                "reviewed_at": row.reviewed_at.isoformat(),
                "reason": row.reason,
            }
            yield json.dumps(record).encode() + b"\n"
