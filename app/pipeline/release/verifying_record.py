"""Verify a release, and all before it, against the replies that the database holds."""

from collections.abc import Sequence
from dataclasses import replace
from io import StringIO

from sqlalchemy import Connection, Engine

from app.domain.key_points import version_parts
from app.domain.questions import ALL
from app.domain.rates import Facet, Release
from app.domain.replies import text_hash
from app.formats.release import dictionary, manifest
from app.formats.release.chain import ManifestEdition, listed_from
from app.pipeline.publish.coding import PARSER, Parser
from app.pipeline.publish.meanings import meaning_of
from app.pipeline.publish.rating import tally_of
from app.pipeline.release.exporting import Export, StoredRun
from app.pipeline.release.verifying import RunProgress, Verifier, VerifyReport
from app.pipeline.release.verifying_corrected import check_corrected
from app.pipeline.release.verifying_meaning import check_meaning, check_notes
from app.settings import SiteConfig
from app.store.published import exports
from app.store.published.release_history import releases_by_number
from app.store.record import answer_keys, codes, releases

_RELEASES_A_BATCH = 1000
_FROM_EDITION = ("release", "run_id", "series_id", "observed_at", "basis")


def verify_record(
    engine: Engine,
    release: Release,
    parser: Parser = PARSER,
    progress: RunProgress = lambda done, total: None,
) -> VerifyReport:
    export, report = Export(engine, release, SiteConfig()), VerifyReport()
    verifier = Verifier(report, parser, progress)
    verifier.start(export.manifests(), {file: export.chunks(file) for file in dictionary.DERIVED})
    _check_releases(export, verifier, release.number)
    # Rows that were altered by hand may not even load.
    with report.reading("the stored record"):
        for stored in export.stored_runs():
            if listed := verifier.run(stored.evidence):
                export.read(_check_rows, stored, listed, report)
                last = replace(stored.editions[-1], release=release.number)
                check_meaning(report, verifier.chain, export.read(meaning_of, last))
                export.read(_check_texts, stored, verifier, parser)
        verifier.end()
        export.read(check_corrected, release.number, verifier.chain, report)
        notes = b"".join(export.chunks(dictionary.NOTES)).decode()
        check_notes(report, verifier.chain, StringIO(notes, newline="\n"))
    return report


def _check_releases(export: Export, verifier: Verifier, last: int) -> None:
    """The hash and date that pages show are those of the manifest."""
    report, chain = verifier.report, verifier.chain
    report.compare("the hash chain", "its length", len(chain.hashes), last)
    computed = dict(enumerate(zip(chain.hashes, chain.times, strict=False), 1))
    for first in range(1, len(computed) + 1, _RELEASES_A_BATCH):
        numbers = range(first, min(first + _RELEASES_A_BATCH, len(computed) + 1))
        for number, release in export.read(releases_by_number, numbers).items():
            place, (digest, time) = f"release {number}", computed[number]
            report.compare(place, "its hash", release.hash, digest)
            report.compare(place, "its date", manifest.timestamp(release.published_at), time)


def _check_rows(
    connection: Connection,
    stored: StoredRun,
    listed: Sequence[ManifestEdition],
    report: VerifyReport,
) -> None:
    """The copies that pages read, which no file holds."""
    tallies = releases.tallies_of(connection, [edition.id for edition in stored.editions])
    keys = [reply.question_id for reply in stored.replies]
    wholes = [
        r for r in stored.rates if (r.figures.facet, r.figures.slice) == (Facet.CATEGORY, ALL)
    ]
    for edition, entry, own in zip(stored.editions, listed, stored.evidence.editions, strict=True):
        place = f"run {entry.run} in release {entry.release}"
        described = manifest.edition_entry(edition, stored.series, entry.rates)
        for name, *values in zip(
            ManifestEdition._fields, listed_from(edition.release, described), entry, strict=True
        ):
            report.compare(place, f"the stored {name}", *values)
        whole = [row for row in wholes if row.edition_id <= edition.id][-1].figures
        report.compare(place, "being complete", edition.complete, whole.lows is not None)
        replied = {key: counts for key, counts in tallies[edition.id].items() if any(counts)}
        coded = () if stored.series.is_traffic else stored.evidence.coded(own)
        if replied != tally_of(zip(keys, coded, strict=False)):
            report.differ(place, "the stored counts by question are not those of its replies")
        for rates in (row for row in stored.rates if row.edition_id == edition.id):
            for name in _FROM_EDITION:
                values = [getattr(rates, name), getattr(edition, name)]
                report.compare(place, f"the {name} of rates {rates.id}", *values)


def _check_texts(
    connection: Connection, stored: StoredRun, verifier: Verifier, parser: Parser
) -> None:
    """Withdrawn and private text is checked too, since it is still here."""
    report, run_id = verifier.report, stored.evidence.run
    versions = [edition.parser_version for edition in stored.editions]
    ours = next((v for v in reversed(versions) if version_parts(v)[0] == parser.version), "")
    key_version = version_parts(ours)[1]
    key = answer_keys.get_key(connection, key_version)
    report.compare(f"run {run_id}", "the hash of its key points", key.version, key_version)
    published = {reply.asked.reply_id: reply for reply in stored.replies}
    rules = exports.parser_rules(connection, run_id, ours) if ours else {}
    for batch in codes.codable_replies(connection, run_id):
        for reply in (reply for reply in batch if reply.reply_id in published):
            place, coded = f"reply {reply.reply_id}", published[reply.reply_id]
            asked = text_hash(reply.question.prompt)
            report.compare(place, "the prompt's hash", asked, coded.asked.prompt_hash)
            if reply.reading is None:
                if reply.reply_id not in exports.erased_replies(connection, run_id):
                    report.differ(place, "its text is gone, with no notice of erasure")
                report.unchecked["replies whose text was erased"] += 1
                continue
            version = ours if reply.reply_id in rules else versions[-1]
            coding = coded.codes.get(version), rules.get(reply.reply_id)
            question = replace(reply.question, key_points=key.of(reply.question.prompt))
            verifier.text(place, question, reply.reading, reply.text_hash, version, coding)
