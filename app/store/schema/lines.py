"""What has become of each model id."""

from sqlalchemy import Column, Date, ForeignKey, Integer, Table

from app.store.schema.columns import identity, metadata, required

model_states = Table(
    "model_states",
    metadata,
    identity(),
    required("model_id", ForeignKey("models.id")),
    Column("renamed_to", ForeignKey("models.id")),
    Column("retired", Date),
    # The latest release when the row was written, so that it and earlier ones stay as they were.
    required("after_release", Integer),
)
