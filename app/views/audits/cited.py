"""A corrected rate at its permanent address, with the sample behind it."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection

from app.domain.audits import AuditStratum, Corrected
from app.domain.codes import Code
from app.domain.counts import Counts
from app.domain.errors import NotFound
from app.domain.questions import RANKED
from app.domain.rates import Release, parse_rate_id, rate_id
from app.domain.runs import Series
from app.formats.words import corrected_wording, quoted
from app.formats.words.citations import Citation
from app.pipeline.review.correcting import frame_behind
from app.pipeline.review.sampling import Frame
from app.settings import SiteConfig
from app.store.published.corrected import corrected_of_run, get_corrected
from app.store.published.evidence import count_improper
from app.store.published.models import Model, models_by_id
from app.store.record import catalogue, releases
from app.store.review.audits import FrameRow
from app.views.audits.standing import AuditedRun, CorrectedFigure
from app.views.evidence.releases import cite
from app.views.series_words import quoted_name


@dataclass(frozen=True, slots=True)
class CitedCorrection:
    figure: CorrectedFigure
    #: As the figure's own release had it.
    run: AuditedRun
    series: Series
    model: Model
    release: Release
    title: str
    sentence: str
    #: The reviewed replies of the figure's questions, with their strata.
    sample: list[tuple[AuditStratum, FrameRow]]
    #: The run as it stands, if a later release revised it.
    revision: AuditedRun | None

    @property
    def revised_figure(self) -> CorrectedFigure | None:
        expected = self.figure.published.figures.expected
        return self.revision.figure(expected, self.figure.outcome) if self.revision else None

    @property
    def pairs(self) -> Counter[tuple[Code, Code | None]]:
        """By (parser's code, reviewer's code)."""
        return Counter((row.code, row.verdict) for _, row in self.sample)

    @property
    def codes(self) -> list[Code]:
        pairs = self.pairs
        return [code for code in Code if any(code in pair for pair in pairs)]

    @property
    def differing(self) -> list[FrameRow]:
        return [row for _, row in self.sample if row.code not in (row.verdict, Code.FLAGGED)]

    def citation(self, site: SiteConfig, root: str) -> Citation:
        key = f"corrected-{rate_id(self.figure.published.id, self.figure.outcome)}"
        return cite(site, self.release, key, self.title, root + self.figure.path)


def corrected_figure(connection: Connection, name: str) -> CorrectedFigure:
    """By the last step of its path."""
    number, outcome = parse_rate_id(name) or (0, "")
    published = get_corrected(connection, number)
    if published is None or outcome not in published.figures.rates:
        raise NotFound(f"There is no corrected rate '{name[:80]}'.")
    return CorrectedFigure(published, outcome)


def cited_correction(connection: Connection, figure: CorrectedFigure) -> CitedCorrection:
    own, outcome = figure.published, figure.outcome
    series = catalogue.get_series(connection, own.series_id)
    release = releases.get_release(connection, own.release)
    assert release is not None
    name = quoted_name(connection, series, release)
    frame, edition = frame_behind(connection, own)
    frame = frame.only_ranked() if own.figures.expected else frame
    more = quoted.left_out(Counts.total(frame.classes(reviewed=True)))
    if own.figures.expected not in RANKED:
        more += quoted.should_decline(*count_improper(connection, edition, {}))
    current = AuditedRun(corrected_of_run(connection, own.run_id))
    return CitedCorrection(
        figure=figure,
        run=AuditedRun(corrected_of_run(connection, own.run_id, own.release)),
        series=series,
        model=models_by_id(connection, [series.model_id])[series.model_id],
        release=release,
        title=corrected_wording.corrected_title(name, own, series, outcome),
        sentence=corrected_wording.corrected_sentence(name, own, series, outcome, more),
        sample=_sample(frame),
        revision=current if current.whole.release > own.release else None,
    )


def sample_behind(
    connection: Connection, corrected: Corrected
) -> list[tuple[AuditStratum, FrameRow]]:
    """The whole run's reviewed replies."""
    return _sample(frame_behind(connection, corrected)[0])


def _sample(frame: Frame) -> list[tuple[AuditStratum, FrameRow]]:
    return [(part.stratum, row) for part in frame.parts for row in part.sample]
