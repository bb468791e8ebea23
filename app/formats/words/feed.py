"""The RSS feed: an item for each change, for each retraction, and for each new version."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape
from operator import itemgetter

from feedgen.entry import FeedEntry
from feedgen.feed import FeedGenerator

from app.domain.changes import Change, ChangeNote, ChangeState, Shift
from app.domain.questions import ALL
from app.domain.rates import Release
from app.domain.runs import PROBE, Source
from app.formats.release.package import CAVEAT
from app.formats.words import wording
from app.formats.words.quoted import credit_line
from app.formats.words.wording import harmless
from app.settings import SiteConfig

_SHIFTS_LISTED = 60


@dataclass(frozen=True, slots=True)
class ChangeNews:
    change: Change
    title: str
    sentence: str
    source: Source
    release: Release
    #: Oldest first.
    notes: Sequence[ChangeNote]
    url: str

    @property
    def state(self) -> ChangeState:
        return self.notes[-1].state if self.notes else ChangeState.NEW

    @property
    def updated(self) -> datetime:
        return self.notes[-1].noted_at if self.notes else self.release.published_at

    @property
    def turns(self) -> list[tuple[int, ChangeNote]]:
        """The notes that retract it or undo a retraction, each with its place from 1."""
        retracted = [False, *(note.state is ChangeState.RETRACTED for note in self.notes)]
        return [
            (n, note) for n, note in enumerate(self.notes, 1) if retracted[n] != retracted[n - 1]
        ]


@dataclass(frozen=True, slots=True)
class VersionNews:
    """Another version behind a model's name, whether or not a rate moved."""

    model_id: str
    series_id: str
    title: str
    text: str
    #: The date of the first run that it served.
    at: datetime
    published_at: datetime
    url: str


def _plain(text: str) -> str:
    """RSS does not say whether a title is text or HTML, so it must be harmless as either."""
    return re.sub(r"<(?=[A-Za-z/!?])", "‹", harmless(text))


def _shift(shift: Shift) -> str:
    return (
        f"{'Whole set' if shift.category == ALL else shift.category}, {shift.outcome}: "
        f"{wording.percent(shift.before)} to {wording.percent(shift.after)} "
        f"({wording.shift_size(shift)})"
    )


def _tagged(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(harmless(text), quote=False)}</{tag}>" for text in texts)


def _description(item: ChangeNews) -> str:
    change, finding, source = item.change, item.change.finding, item.source
    lead = [
        *(["This change was retracted, and should not be cited."] * (item.state == "retracted")),
        item.sentence,
        *(wording.DIRECTIONS[direction] for direction in finding.directions),
    ]
    others = _tagged("li", [_shift(shift) for shift in finding.others[:_SHIFTS_LISTED]])
    facts = [
        f"{'Confirmed by asking again' if change.confirmed_by else 'Unconfirmed'}. Measured on "
        f"{wording.plural(finding.common_questions, 'question')} in the set “{change.set_name}”, "
        f"and published in release {change.release}. {CAVEAT}"
    ]
    if finding.traffic_since:
        facts = [
            f"Measured on real users’ requests in the log “{change.set_name}”, and published in "
            f"release {change.release}. It may lie in the system or in what people asked of it."
        ]
    if source.name != PROBE and source.credit:
        facts.append(credit_line(source))
    said = (f"{wording.day(n.noted_at)}, {n.state} by {n.author}. {n.note}" for n in item.notes)
    notes = [paragraph for note in said for paragraph in note.split("\n") if paragraph.strip()]
    return (
        _tagged("p", lead)
        + (f"<p>Also moved:</p><ul>{others}</ul>" if others else "")
        + _tagged("p", [*facts, f"State: {item.state}.", *notes])
    )


def _entries(item: ChangeNews) -> Iterator[tuple[datetime, FeedEntry]]:
    """Each with its date.

    Many readers never show an item again, so a retraction is an item of its own.
    """
    change = item.change
    # The hash tells observatories apart, and survives a restore or a new address.
    guid = f"urn:refusal-observatory:{item.release.hash[:16]}:change:{change.id}"
    # An import publishes years of changes at one moment.
    dated = item.release.published_at if item.source.name == PROBE else change.observed_at
    state = "" if item.state is ChangeState.NEW else f"{item.state.capitalize()}: "
    heads = [(guid, state, dated)]
    for place, note in item.turns[-1:]:
        turn = "Retracted: " if note.state is ChangeState.RETRACTED else "Reinstated: "
        heads.append((f"{guid}:note:{place}", turn, note.noted_at))
    for name, prefix, published in heads:
        entry = FeedEntry()
        entry.guid(name)
        entry.title(_plain(f"{prefix}{item.title} {wording.change_period(change.finding)}"))
        entry.link(href=harmless(item.url))
        entry.published(published)
        entry.description(_description(item))
        moved = set(change.finding.categories) - {ALL}
        entry.category([{"term": _plain(term)} for term in (change.model_id, *sorted(moved))])
        yield published, entry


def write_feed(
    title: str,
    items: Sequence[ChangeNews],
    site: SiteConfig,
    page: str,
    own: str,
    versions: Sequence[VersionNews] = (),
) -> bytes:
    """`page` is the address of the same list as a page, and `own` that of the feed."""
    feed = FeedGenerator()
    feed.title(_plain(title))
    contact = f" Corrections: {site.contact}" if site.contact else ""
    feed.description(
        _plain(f"Changes in how often language models decline, from {site.publisher}.{contact}")
    )
    # The last link given becomes the channel's own.
    feed.link([{"href": harmless(own), "rel": "self"}, {"href": harmless(page)}])
    feed.language("en")
    feed.rights(_plain(f"{site.publisher}. Data licence: {site.licence}"))
    # Never the time of writing, or an unchanged feed would keep getting new ETags.
    dates = [*(item.updated for item in items), *(news.published_at for news in versions)]
    if dates:
        feed.updated(max(dates))
    entries = [dated for item in items for dated in _entries(item)]
    for news in versions:
        entries.append((news.published_at, entry := FeedEntry()))
        entry.guid(f"urn:refusal-observatory:{news.series_id}:version:{news.at.timestamp():.6f}")
        entry.title(_plain(news.title))
        entry.link(href=harmless(news.url))
        entry.published(news.published_at)
        entry.description(_tagged("p", [news.text, CAVEAT]))
        entry.category([{"term": _plain(news.model_id)}])
    for _, entry in sorted(entries, key=itemgetter(0), reverse=True):
        feed.add_entry(entry, order="append")
    written: bytes = feed.rss_str(pretty=True)
    # feedgen always writes a date, and an empty feed has none to give.
    return written if dates else re.sub(rb" *<lastBuildDate>.*\n", b"", written)
