"""Replies in the shapes of the downloads, for the views that list them."""

from collections.abc import Sequence
from typing import Any

from fastapi import Response
from sqlalchemy import Connection, Row

from app.pipeline.release.exporting import reply_record
from app.store.record.catalogue import series_by_id
from app.views.evidence.records import PublishedReply
from app.web.attachments import csv_response


def _records(connection: Connection, rows: Sequence[Row[Any]]) -> list[dict[str, Any]]:
    known = series_by_id(connection, {row.series_id for row in rows})
    return [reply_record(row, known[row.series_id]) for row in rows]


def published(connection: Connection, rows: Sequence[Row[Any]]) -> list[PublishedReply]:
    """From rows of `select_public_replies`."""
    return [PublishedReply(**record) for record in _records(connection, rows)]


def replies_csv(connection: Connection, rows: Sequence[Row[Any]]) -> Response:
    header = list(PublishedReply.model_fields)
    cells = ([record[column] for column in header] for record in _records(connection, rows))
    return csv_response("replies.csv", header, cells)
