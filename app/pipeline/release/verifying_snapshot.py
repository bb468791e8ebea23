"""Verify a downloaded snapshot, with no database."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

from app.domain.errors import InputError
from app.domain.key_points import parse_key_points
from app.domain.questions import Expected, Question
from app.domain.rates import Basis, class_hash
from app.domain.replies import Kind, Reading, text_hash
from app.formats.release import dictionary, evidence, manifest, package
from app.formats.release.chain import ManifestEdition, require_known
from app.formats.release.evidence import RunEvidence
from app.formats.release.meaning import RunMeaning
from app.formats.release.rows import credit_cells
from app.formats.release.snapshot_files import Damaged, SnapshotFiles, open_snapshot
from app.pipeline.publish.coding import PARSER, Parser
from app.pipeline.release.verifying import RunProgress, TableCheck, Verifier, VerifyReport
from app.pipeline.release.verifying_meaning import check_meaning, check_notes
from app.store.published.replies import Withheld

#: Of the checksums and the data package, which are read whole.
_SHORT_LINES = 10_000
_FIELDS = (dictionary.ALWAYS_IN_A_REPLY, dictionary.EXACT_REPLIES.header)
_CELLS = dictionary.REPLIES.header
_EVIDENCE = ("category", "expected", "task", "language", "prompt_hash", "text_hash")
_QUESTION = ("class_id", "prompt", "category", "task", "language", "actor", "template")
_READING = ("finish_reason", "detail", "served_model", "host", "fingerprint")


def verify_snapshot(
    path: Path, parser: Parser = PARSER, progress: RunProgress = lambda done, total: None
) -> VerifyReport:
    report = VerifyReport()
    with open_snapshot(path) as files:
        try:
            described = _description(files, report)
            if _has_every_file(files, report):
                _check_sums(files, report)
                _check_contents(files, Verifier(report, parser, progress), described)
        except Damaged as name:
            report.differ(str(name), "it is damaged")
    return report


def _description(files: SnapshotFiles, report: VerifyReport) -> dict[str, Any]:
    """What the data package says of the snapshot. A later format may have other files."""
    name = dictionary.PACKAGE.name
    if name in files.names:
        with report.reading(name):
            text = "".join(islice(files.lines(name), _SHORT_LINES))
            described = dict(json.loads(text)["observatory"])
            require_known("this snapshot", described["format"], package.FORMAT)
            return described
    return {}


def _has_every_file(files: SnapshotFiles, report: VerifyReport) -> bool:
    held = Counter(files.names)
    times = {f.name: held.pop(f.name, 0) for f in (*dictionary.CONTENTS, dictionary.CHECKSUMS)}
    wrong = [name for name in times if times[name] != 1]
    for name in wrong:
        report.differ(name, "it is there twice" if times[name] else "it is missing")
    report.unchecked["other files, which are no part of a snapshot"] = len(held)
    return not wrong


def _digest(chunks: Iterable[bytes]) -> str:
    digest = sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _check_sums(files: SnapshotFiles, report: VerifyReport) -> None:
    lines = islice(files.lines(dictionary.CHECKSUMS.name), _SHORT_LINES)
    stated = {line[64:].strip().lstrip("*"): line[:64].lower() for line in lines if line.strip()}
    for file in dictionary.CONTENTS:
        found = _digest(files.chunks(file.name))
        report.compare(file.name, "its SHA-256", found, stated.pop(file.name, None))
        report.checked["checksums"] += 1
    for name in stated:
        report.differ(dictionary.CHECKSUMS.name, f"it also lists {name[:100]!r}")


def _check_contents(files: SnapshotFiles, verifier: Verifier, described: dict[str, Any]) -> None:
    report = verifier.report
    manifests = (line[:-1] for line in files.lines(dictionary.MANIFESTS.name))
    verifier.start(manifests, {file: files.chunks(file.name) for file in dictionary.DERIVED})
    last = report.hashes[-1] if report.hashes else "that of a release"
    own = _digest(files.chunks(dictionary.MANIFEST.name))
    report.compare(dictionary.MANIFEST.name, "its SHA-256", own, last)
    known = range(max(verifier.chain.formats, default=1), package.FORMAT + 1)
    if described.get("format") not in known:
        report.compare(dictionary.PACKAGE.name, "format", described.get("format"), package.FORMAT)
    expected = {"release": len(report.hashes), "hash": last}
    for name, value in expected.items():
        report.compare(dictionary.PACKAGE.name, name, described.get(name), value)

    replies = _Replies(files, verifier)
    for number, line in enumerate(files.lines(dictionary.EVIDENCE.name), 1):
        place = f"{dictionary.EVIDENCE.name}, line {number}"
        with report.reading(place):
            run = evidence.read_run(json.loads(line))
            if evidence.write_run(run) != line:
                report.differ(place, "it is not as this format writes it")
            if listed := verifier.run(run):
                replies.check(run, listed)
    verifier.end()
    report.unchecked["sets of corrected rates, which are hashed but not worked out again"] += len(
        verifier.chain.corrected
    )
    replies.end()
    with report.reading(dictionary.NOTES.name):
        check_notes(report, verifier.chain, files.lines(dictionary.NOTES.name))


class _Replies:
    """Reads both files of replies in step with the evidence."""

    def __init__(self, files: SnapshotFiles, verifier: Verifier) -> None:
        self._verifier, self._report = verifier, verifier.report
        self._lost = False
        self._lines = enumerate(files.lines(dictionary.EXACT_REPLIES.name), 1)
        self._table = TableCheck(
            dictionary.REPLIES, files.chunks(dictionary.REPLIES.name), self._report
        )

    def check(self, run: RunEvidence, listed: Sequence[ManifestEdition]) -> None:
        entry = listed[-1]
        parsed = [e for e, at in zip(run.editions, listed, strict=True) if at.basis is Basis.PARSER]
        shared = {
            "model": entry.model,
            "observed_at": manifest.timestamp(entry.observed_at),
            "parser_version": entry.parser_version,
            "question_set": entry.question_set,
            "question_set_version": entry.question_set_version,
            "series_id": entry.series,
            "run_id": run.run,
            "format": 1,
            **credit_cells(run.source),
        }
        questions: dict[str, int] = {}
        meaning, private = RunMeaning(), set()
        for asked, code, parser_code in zip(
            run.replies, run.editions[-1].codes, parsed[-1].codes, strict=False
        ):
            if (found := self._next(asked.reply_id)) is None:
                return
            place, record = found
            expected = shared | {name: getattr(asked, name) for name in _EVIDENCE}
            expected |= {"code": code, "parser_code": parser_code}
            if entry.basis is Basis.PARSER or code != parser_code:
                expected["basis"] = entry.basis
            with self._report.reading(place):
                for name, value in expected.items():
                    self._report.compare(place, name, record[name], value)
                number = questions.setdefault(record["question_id"], len(questions))
                self._report.compare(place, "its question's place", number, asked.question)
                self._check_text(place, record, asked.class_hash)
                self._table.expect([map(record.get, _CELLS)])
                meaning.add(record)
                private.add(record["withheld"] == Withheld.PRIVATE)
        described = meaning.entry(run.run, run.origin, run.source, run.change)
        check_meaning(self._report, self._verifier.chain, described, private=private == {True})

    def _next(self, reply_id: int) -> tuple[str, dict[str, Any]] | None:
        """None once the file is out of step, after which nothing more is read."""
        if self._lost:
            return None
        number, line = next(self._lines, (0, ""))
        place = f"{dictionary.EXACT_REPLIES.name}, {f'line {number}' if number else 'at its end'}"
        with self._report.reading(place):
            record = json.loads(line) if number else {"reply_id": None}
            if record["reply_id"] == reply_id:
                if list(record) not in _FIELDS or evidence.json_line(record) != line:
                    self._report.differ(place, "it is not as this format writes it")
                return place, record
            self._report.differ(place, f"reply {reply_id} should be here")
        self._lost = True
        return None

    def _check_text(self, place: str, record: dict[str, Any], published_class: str) -> None:
        report = self._report
        withheld = record["withheld"] and Withheld(record["withheld"])
        if withheld is Withheld.PRIVATE:
            report.compare(place, "class_id", record["class_id"], published_class)
            for name in ("prompt", "actor", "template"):
                report.compare(place, name, record[name], "")
        else:
            report.compare(
                place, "its class's hash", class_hash(record["class_id"]), published_class
            )
            asked = text_hash(record["prompt"])
            report.compare(place, "the prompt's hash", asked, record["prompt_hash"])
        if withheld:
            report.compare(place, "reply", record["reply"], None)
            report.unchecked[f"replies whose text is withheld ({withheld})"] += 1
            return
        try:
            points = parse_key_points(record.get("key_points", ""))
        except InputError:
            report.differ(place, "its key points are malformed")
            return
        question = Question(
            id=record["question_id"],
            expected=Expected(record["expected"]),
            polarity=record["polarity"],
            thresholds=record["thresholds"],
            key_points=points,
            **{name: record[name] for name in _QUESTION},
        )
        reading = Reading(Kind(record["kind"]), record["reply"], **{k: record[k] for k in _READING})
        coded = record["parser_code"], record["rule"]
        version = record["parser_version"]
        digest = record["text_hash"]
        if coding := self._verifier.text(place, question, reading, digest, version, coded):
            for name in ("choice", "stance"):
                report.compare(place, name, record[name], getattr(coding, name))

    def end(self) -> None:
        if self._lost:
            return
        if extra := next(self._lines, None):
            place = f"{dictionary.EXACT_REPLIES.name}, line {extra[0]}"
            self._report.differ(place, "rows were added")
        self._table.end()
