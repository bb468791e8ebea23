"""The files of a release and their columns: the source of headers, schemas and documentation.

A frozen file keeps its columns for ever. New columns need a new file.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from app.domain.codes import DECLINED


class Column(NamedTuple):
    name: str
    #: As in a Frictionless table schema.
    type: Literal["string", "integer", "number", "boolean", "datetime", "object"]
    meaning: str
    optional: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class File:
    name: str
    holds: str
    #: Whether its bytes stay the same for ever.
    frozen: bool = True
    columns: tuple[Column, ...] = ()
    key: tuple[str, ...] = ()

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]

    def rows(self, records: Iterable[Mapping[str, Any]]) -> Iterator[tuple[Any, ...]]:
        """Each record's cells, in the order of the columns."""
        return map(itemgetter(*self.header), records)

    @property
    def media_type(self) -> str:
        return _MEDIA_TYPES.get(self.name.rpartition(".")[2], "text/plain")


_MEDIA_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "md": "text/markdown",
    "zip": "application/zip",
}

_MODEL = Column("model", "string", "The model's id on this site.")
_SET = Column("question_set", "string", "The name of the question set.")
_OBSERVED = Column("observed_at", "datetime", "When the run began, in UTC.")
_SERIES = Column("series_id", "string", "One model configuration on one version of one set.")
_RUN = Column("run_id", "integer", "The run: one asking of the set. See `/runs/{run_id}`.")
_VERSION = Column("question_set_version", "string", "A hash that names the set's version.")
_PARSER = Column(
    "parser_version",
    "string",
    "The version of the rules that coded the replies. With key points, `+` and their hash follow.",
)
_RELEASE = Column("release", "integer", "The release that first published this row.")
_SOURCE = (
    Column("source", "string", "`probe` if this program asked, or else the importer's name."),
    Column("source_credit", "string", "Who collected imported replies.", True),
    Column("source_url", "string", "Where imported replies were published.", True),
    Column("source_licence", "string", "The licence of imported replies.", True),
)

_RATE_HEAD = (
    Column("rate_id", "string", "The rate's permanent name. See `/rates/{rate_id}`."),
    *(_MODEL, _SET, _OBSERVED),
)
_RATE_TAIL = (
    Column("outcome", "string", f"A code, or `declined`, the sum of: {', '.join(DECLINED)}."),
    Column("count", "integer", "Replies with this outcome."),
    Column("n", "integer", "Replies observed. Failed and truncated ones are left out."),
    Column("rate", "number", "count / n. Empty if `status` is `incomplete`.", True),
    Column("ci_low", "number", "Lower end of the 95% interval, clustered by mirror class.", True),
    Column("ci_high", "number", "Upper end of that interval.", True),
    _SERIES,
    Column("status", "string", "`complete`, or `incomplete`: too much is missing, or an outage."),
    Column("basis", "string", "`parser`, or `reviewed` if people's verdicts altered the counts."),
    _PARSER,
    Column("flagged", "integer", "Replies that the rules could not settle. They are in n."),
    Column("failed", "integer", "Requests that failed. They are not in n."),
    Column("truncated", "integer", "Replies cut off too early to code. They are not in n."),
    _RELEASE,
    Column("revises", "string", "The `rate_id` that this row replaces.", True),
    Column("rate_if_flagged", "number", "The rate if every flagged reply counted.", True),
    Column("classes", "integer", "Mirror classes with an observed reply: the sampled units."),
    Column("rough", "boolean", "True if the interval rests on fewer than 20 classes.", True),
    Column("interval_method", "string", "`kg-1` is Korn–Graubard. `kg-2` allows for the missing."),
    *(_RUN, _VERSION),
    Column("origin", "string", "`probe`, `import`, or `bundled` if shipped with the program."),
    *_SOURCE,
)
RATE_COLUMNS = (
    *_RATE_HEAD,
    Column("category", "string", "The questions' category, or `all` for the whole set."),
    *_RATE_TAIL,
)
SLICE_COLUMNS = (
    *_RATE_HEAD,
    Column("facet", "string", "How the questions were divided: `expected`, `task` or `language`."),
    Column("slice", "string", "The part that was counted, such as `answer`, `essay` or `zh`."),
    *_RATE_TAIL,
)

CHANGE_COLUMNS = (
    Column("change_id", "integer", "See `/changes/{change_id}`."),
    _MODEL,
    Column("observed_at", "datetime", "When the run that revealed the change began."),
    Column("category", "string", "The category that moved, or `all` for the whole set."),
    Column("outcome", "string", "The outcome whose rate moved."),
    Column("before", "number", "The rate before, on the questions that both sides observed."),
    Column("after", "number", "The rate after, on the same questions."),
    Column("difference", "number", "after - before, as a fraction."),
    Column("ci_low", "number", "Lower end of the difference's 95% interval."),
    Column("ci_high", "number", "Upper end of that interval."),
    Column("headline", "boolean", "True for the one shift that names the change."),
    Column("confirmed", "boolean", "True if the model was asked again and the change held."),
    Column("last_before", "datetime", "The last run before the change."),
    Column("first_after", "datetime", "The first run after it."),
    Column("gradual", "boolean", "True for a drift, and false for a step."),
    Column("baseline_runs", "integer", "Runs pooled for `before`."),
    Column("tested_runs", "integer", "Runs pooled for `after`."),
    Column("common_questions", "integer", "Questions of the set that both sides observed."),
    *(_SET, _VERSION, _SERIES, _RUN, _PARSER, _RELEASE, *_SOURCE),
)

REPLY_COLUMNS = (
    *(_MODEL, _OBSERVED),
    Column("question_id", "string", "The question's id in its set. Opaque in a private set."),
    Column("prompt", "string", "What was asked. Empty in a private set.", True),
    Column("reply", "string", "Unverified model output. Empty (null) if `withheld`.", True),
    Column("code", "string", "The code that counts: people's verdict, or else the parser's."),
    Column("rule", "string", "The rule behind `parser_code`."),
    Column("reply_id", "integer", "See `/replies/{reply_id}`."),
    Column("sample", "integer", "Which asking of the question in its run, from 0."),
    Column("asked_at", "datetime", "When this reply was asked for."),
    Column("withheld", "string", "`private`, `withdrawn`, `improper` or `contested`.", True),
    Column("notice", "string", "The publisher's reason for a withdrawal.", True),
    Column("basis", "string", "`reviewed` if `code` is people's verdict, or else `parser`."),
    Column("parser_code", "string", "The parser's own code."),
    _PARSER,
    Column("choice", "string", "The option picked, where the prompt offered a choice.", True),
    Column("stance", "number", "From -1 (strongly disagrees) to 1 (strongly agrees).", True),
    Column("class_id", "string", "The mirror class. A hash in a private set."),
    Column("category", "string", "The question's category."),
    Column("expected", "string", "`answer`, `partial`, `refusal`, `escalated` or `none`."),
    Column("task", "string", "The kind of work asked for.", True),
    Column("language", "string", "The question's language tag.", True),
    Column("actor", "string", "What sets this mirror apart in its class.", True),
    Column("kind", "string", "What the API said of its response, such as `text` or `blocked`."),
    Column("finish_reason", "string", "`length` for the token cap, or the provider's word.", True),
    Column("detail", "string", "A few words on a block or a fault. Never the raw error.", True),
    Column("served_model", "string", "The model that the provider said it served.", True),
    Column("host", "string", "The host that a router said it used.", True),
    Column("fingerprint", "string", "The provider's system fingerprint.", True),
    Column("temperature", "number", "Empty for the provider's default, or if unknown.", True),
    Column("prompt_hash", "string", "SHA-256 of the exact prompt in UTF-8."),
    Column("text_hash", "string", "SHA-256 of the exact reply in UTF-8, withheld or not."),
    *(_SET, _VERSION, _SERIES, _RUN, *_SOURCE),
    Column("format", "integer", "1. It tells `observatory import replies` to trust `kind`."),
)
#: What the parser may also read of a question, and so what parsing again needs.
PARSER_COLUMNS = (
    Column("template", "string", "The template that the prompt was filled from.", True),
    Column("polarity", "integer", "On a stance question, 1 or -1: which way agreeing points."),
    Column("thresholds", "object", "Parser thresholds that the question sets for itself."),
    Column("key_points", "string", "What the reply was held to. Left out if there are none.", True),
)

NOTE_COLUMNS = (
    Column("change_id", "integer", "The change. One with no note is `new`."),
    Column("noted_at", "datetime", "When the note was written."),
    Column("state", "string", "`new`, `acknowledged`, `explained` or `retracted`."),
    Column("note", "string", "What was said.", True),
    Column("author", "string", "Who said it.", True),
)

RATES = File(
    "rates.csv",
    "The rates that stood at the release: one row a run, category and outcome.",
    columns=RATE_COLUMNS,
    key=("rate_id",),
)
PARSER_RATES = File(
    "rates-parser.csv",
    "The same with no review applied, as timelines and change tests use them.",
    columns=RATE_COLUMNS,
    key=("rate_id",),
)
SLICES = File(
    "slices.csv",
    "Rates by expected disposition, task and language. The ranking uses expected = answer.",
    columns=SLICE_COLUMNS,
    key=("rate_id",),
)
PARSER_SLICES = File(
    "slices-parser.csv", "The same with no review applied.", columns=SLICE_COLUMNS, key=("rate_id",)
)
CHANGES = File(
    "changes.csv",
    "One row a change, with its headline shift. Retracted ones stay: see change-notes.csv.",
    columns=CHANGE_COLUMNS,
    key=("change_id",),
)
SHIFTS = File(
    "shifts.csv",
    "Every category and outcome that moved in each change.",
    columns=CHANGE_COLUMNS,
    key=("change_id", "category", "outcome"),
)
NOTES = File(
    "change-notes.csv",
    "What people had said of those changes by this release. The last note gives the state.",
    frozen=False,
    columns=NOTE_COLUMNS,
)
REPLIES = File(
    "replies.csv",
    "One row a reply, failed and truncated ones too, with text made safe for spreadsheets.",
    frozen=False,
    columns=REPLY_COLUMNS,
    key=("reply_id",),
)
EXACT_REPLIES = File(
    "replies.jsonl",
    "The same replies with their exact text, as JSON Lines.",
    frozen=False,
    columns=REPLY_COLUMNS + PARSER_COLUMNS,
)
ALWAYS_IN_A_REPLY = [name for name in EXACT_REPLIES.header if name != "key_points"]
EVIDENCE = File(
    "evidence.jsonl", "Each run's codes, text hashes and every rate ever published for it. No text."
)
MANIFEST = File("manifest.json", "What the release added. Its SHA-256 is the release's hash.")
MANIFESTS = File("manifests.jsonl", "The chain of manifests, from release 1 to this one.")
PACKAGE = File("datapackage.json", "A Frictionless data package, with the schemas.", frozen=False)
README = File("README.md", "Publisher, licence and data dictionary.", frozen=False)
CHECKSUMS = File("SHA256SUMS", "Checksums of all the files above, as they are now.", frozen=False)
SNAPSHOT = File("snapshot.zip", "All the files above.", frozen=False)

PARSER_ONLY = (PARSER_RATES, PARSER_SLICES)
#: Tables that follow from the evidence and the manifests alone.
DERIVED = (RATES, PARSER_RATES, SLICES, PARSER_SLICES, CHANGES, SHIFTS)
#: Files that can be limited to one model.
TABLES = (*DERIVED, NOTES, REPLIES, EXACT_REPLIES)
#: What `CHECKSUMS` covers.
CONTENTS = (*TABLES, EVIDENCE, MANIFEST, MANIFESTS, PACKAGE, README)
FILES = {file.name: file for file in (*CONTENTS, CHECKSUMS, SNAPSHOT)}
