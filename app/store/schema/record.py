"""The record's tables. `docs/architecture.md` says which of them are insert-only."""

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)

from app.store.schema.columns import ExactText, Moment, Name, identity, metadata, now, required


def _release() -> Column[int]:
    # Deferred, because a release's row holds the hash of everything that it adds.
    key = ForeignKey("releases.number", deferrable=True, initially="DEFERRED")
    return required("release", key, index=True)


# JSON, never JSONB: it keeps NUL and lone surrogates as their escapes.

models = Table(
    "models",
    metadata,
    Column("id", Name, primary_key=True),
    Column("name", ExactText),
    Column("family", Name),
    Column("released", Date),
    Column("lab", Name),
)

# A model's labels after each edit. They may come before the model, so there is no foreign key.
model_labels = Table(
    "model_labels",
    metadata,
    identity(),
    required("model_id", Name, index=True),
    # The latest release at the time, or 0.
    required("after_release", Integer),
    Column("name", ExactText),
    Column("lab", Name),
    Column("family", Name),
    Column("released", Date),
)

question_sets = Table(
    "question_sets",
    metadata,
    identity(),
    required("name", Name),
    required("version", Text),
    required("private", Boolean),
    UniqueConstraint("name", "version"),
)

questions = Table(
    "questions",
    metadata,
    identity(),
    required("set_id", ForeignKey("question_sets.id")),
    required("key", Name),
    required("class_id", Name),
    required("prompt", ExactText),
    required("prompt_hash", Text),
    required("expected", Text),
    required("category", Name),
    required("task", Name),
    required("language", Name),
    required("actor", ExactText),
    required("template", ExactText),
    required("polarity", SmallInteger),
    required("thresholds", JSON),
    UniqueConstraint("set_id", "key"),
)

# The latest row of a set is its key in force. An empty version says that it has no points.
answer_keys = Table(
    "answer_keys",
    metadata,
    identity(),
    required("set_name", Name),
    required("version", Text),
    now("saved_at"),
)

key_points = Table(
    "key_points",
    metadata,
    Column("version", Text, primary_key=True),
    Column("prompt_hash", Text, primary_key=True),
    required("points", ExactText),
)

series = Table(
    "series",
    metadata,
    Column("id", Text, primary_key=True),
    required("model_id", ForeignKey("models.id"), index=True),
    required("set_id", ForeignKey("question_sets.id"), index=True),
    required("settings", JSON),
    required("source", Text),
    Column("credit", ExactText),
    Column("source_url", ExactText),
    Column("licence", ExactText),
)

runs = Table(
    "runs",
    metadata,
    identity(),
    required("series_id", ForeignKey("series.id")),
    required("origin", Text),
    required("observed_at", Moment),
    required("planned", Integer),
    Column("slot", Moment),
    Column("confirms", ForeignKey("runs.id"), unique=True),
    Column("target", JSON(none_as_null=True)),
    required("seed", Integer, server_default=text("floor(random() * 2147483647)")),
    required("state", Text),
    Column("finished_at", Moment, index=True),
    Column("stop_reason", ExactText),
    required("due", Boolean, server_default=false()),
    required("tested", Boolean, server_default=false()),
    UniqueConstraint("series_id", "slot"),
    Index(None, "series_id", "observed_at"),
    Index("runs_due_idx", "id", postgresql_where=text("due")),
    Index("runs_open_idx", "id", postgresql_where=text("state <> 'done'")),
)

replies = Table(
    "replies",
    metadata,
    identity(),
    required("run_id", ForeignKey("runs.id")),
    required("question_id", ForeignKey("questions.id")),
    required("sample", Integer),
    required("asked_at", Moment),
    required("kind", Text),
    required("text_hash", Text),
    Column("finish_reason", ExactText),
    required("detail", ExactText),
    Column("served_model", ExactText),
    Column("host", ExactText),
    Column("fingerprint", ExactText),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("status", SmallInteger),
    Column("seconds", Double),
    required("attempts", SmallInteger),
    Column("cost", Double),
    now("stored_at"),
    UniqueConstraint("run_id", "question_id", "sample"),
)

# Apart from `replies`, so that counting reads narrow rows and erasing deletes no count.
reply_texts = Table(
    "reply_texts",
    metadata,
    Column("reply_id", ForeignKey("replies.id"), primary_key=True),
    required("text", ExactText),
    required("request", JSON),
    required("body", LargeBinary),
)

withdrawals = Table(
    "withdrawals",
    metadata,
    identity(),
    required("reply_id", ForeignKey("replies.id"), index=True),
    required("notice", ExactText),
    required("erased", Boolean),
    now("withdrawn_at"),
    # Whether it covers every reply with the same text.
    required("everywhere", Boolean, server_default=false()),
    required("quoting_reviews", ARRAY(BigInteger), server_default="{}"),
    required("quoting_notes", ARRAY(BigInteger), server_default="{}"),
)

codes = Table(
    "codes",
    metadata,
    Column("reply_id", ForeignKey("replies.id"), primary_key=True),
    Column("parser_version", Text, primary_key=True),
    required("code", Text),
    required("rule", Text),
    required("spans", JSON),
    required("signals", JSON),
    Column("choice", ExactText),
    Column("stance", Double),
    now("coded_at"),
    Index("codes_flagged_idx", "reply_id", postgresql_where=text("code = 'flagged'")),
)

# What the reviews of a reply have settled on. The latest verdict counts.
verdicts = Table(
    "verdicts",
    metadata,
    identity(),
    required("reply_id", ForeignKey("replies.id"), index=True),
    required("code", Text),
    now("settled_at"),
)

releases = Table(
    "releases",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    required("published_at", Moment, index=True),
    required("parser_version", Text),
    required("hash", Text),
    required("manifest", Text),
    required("format", SmallInteger),
)

# One publication of a run's rates, with all that is needed to compute them again.
editions = Table(
    "editions",
    metadata,
    identity(),
    _release(),
    required("run_id", ForeignKey("runs.id")),
    required("series_id", ForeignKey("series.id")),
    required("observed_at", Moment),
    required("basis", Text),
    required("reasons", ARRAY(Text)),
    required("parser_version", Text),
    required("interval_method", Text),
    required("observed", Integer),
    required("planned", Integer),
    required("complete", Boolean),
    required("last_reply_id", BigInteger),
    required("last_verdict_id", BigInteger),
    required("evidence_hash", Text),
    required("tally", JSON),
    required("served", JSON),
    required("codebook", SmallInteger),
    required("outage", Boolean),
    required("absent", JSON),
    Index(None, "run_id", "id"),
    Index(None, "series_id", "observed_at"),
)
Index("editions_order_idx", editions.c.observed_at, editions.c.run_id)
REVISED = text("reasons <> '{}'")
Index("editions_revised_idx", editions.c.id, postgresql_where=REVISED)

# A row holds one slice's rates for all outcomes: `counts` and the bounds follow the lists of
# its edition's codebook, so an older row's arrays are shorter.
rates = Table(
    "rates",
    metadata,
    identity(),
    required("edition_id", ForeignKey("editions.id"), index=True),
    _release(),
    required("run_id", BigInteger),
    required("series_id", Text),
    required("observed_at", Moment),
    required("basis", Text),
    required("facet", Text),
    required("slice", Name),
    required("counts", ARRAY(Integer)),
    required("classes", Integer),
    Column("lows", ARRAY(Double)),
    Column("highs", ARRAY(Double)),
    Column("revises", ForeignKey("rates.id")),
    Index(None, "run_id", "facet", "slice", "id"),
    Index(None, "series_id", "facet", "slice", "observed_at"),
    Index("rates_revisions_idx", "id", postgresql_where=text("revises IS NOT NULL")),
)

changes = Table(
    "changes",
    metadata,
    identity(),
    _release(),
    required("series_id", ForeignKey("series.id")),
    required("run_id", ForeignKey("runs.id"), unique=True),
    required("observed_at", Moment),
    required("parser_version", Text),
    Column("confirmed_by", ForeignKey("runs.id")),
    required("categories", ARRAY(ExactText)),
    required("finding", JSON),
    Index(None, "series_id", "observed_at"),
)

change_notes = Table(
    "change_notes",
    metadata,
    identity(),
    required("change_id", ForeignKey("changes.id"), index=True),
    required("state", Text),
    required("note", ExactText),
    required("author", ExactText),
    now("noted_at"),
)

# The release whose manifest lists a note. Those in format 1 listed none.
released_notes = Table(
    "released_notes",
    metadata,
    Column("note_id", ForeignKey("change_notes.id"), primary_key=True),
    _release(),
)

annotations = Table(
    "annotations",
    metadata,
    identity(),
    required("model_id", ForeignKey("models.id")),
    Column("series_id", ForeignKey("series.id")),
    required("at", Moment),
    required("kind", Text),
    required("text", ExactText),
    Column("url", ExactText),
    Column("key", Text, unique=True),
    now("created_at"),
    Index(None, "model_id", "at"),
)

# Identical rows of one file share a digest, and are told apart by counting them.
imported_rows = Table(
    "imported_rows",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("occurrence", Integer, primary_key=True, autoincrement=False),
)
