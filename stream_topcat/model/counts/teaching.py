"""What one label does to the count tables, and how that is taken back."""

import math

from stream_topcat.jit import kernel, subroutine
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Record, Rows, f32, find, i64, mix, u64
from stream_topcat.model.counts.layout import Counts
from stream_topcat.model.counts.rows import add, for_sharing, has_room, row_of, share
from stream_topcat.model.features.extraction import (
    Extractor,
    Features,
    extract,
    extract_main,
    extract_rest,
    price_of,
)
from stream_topcat.model.features.tables import STORE, TITLE
from stream_topcat.model.labels.arrival import hidden_tables
from stream_topcat.model.labels.layout import Ledger
from stream_topcat.model.labels.sources import EDITOR
from stream_topcat.model.scoring.combiner import Examples, keep
from stream_topcat.model.scoring.evidence import EMPHASIS, TRACE, add_evidence, clear, shortlist
from stream_topcat.model.scoring.scratch import Scratch
from stream_topcat.model.scoring.shortlists import FULL, QUICK, judge, knows_store_category, leader
from stream_topcat.model.scoring.strangeness import familiarity, strangeness


@subroutine
def _stepped(feature: Record) -> bool:
    return EMPHASIS[feature.table] > 0 or feature.table == TITLE


@subroutine
def shift_title(counts: Counts, features: Features, sign: float) -> None:
    """Take out of the text tables all that this title has put in, or put it back. Its own row is that sum."""
    for cell in row_of(counts, find(counts.slots, features[-1].key)):
        counts.columns[cell.column].mass += sign * cell.count
        for feature in features:
            if feature.table < STORE:
                step = sign * cell.step if _stepped(feature) else f32(0)
                if cell.count or step:
                    add(counts, feature.key, i64(cell.column), sign * cell.count, step)


@subroutine
def count(counts: Counts, features: Features, label: Record, price: float, sign: float) -> None:
    """Put a label's counts and steps into the tables, or with a sign of -1 take them out."""
    weight, own_step, new_row = sign * label.weight, f32(0), (i64(0), i64(0), f32(0))
    for i in range(p.RIVALS):
        own_step += sign * label.steps[i]
    for feature in features:
        stepped = _stepped(feature)
        is_new = sign > 0 and stepped and find(counts.slots, feature.key).length == 0
        if is_new and new_row[1]:
            share(counts, feature.key, new_row)
            continue
        add(counts, feature.key, i64(label.column), weight, own_step if stepped else f32(0))
        for i in range(p.RIVALS):
            if stepped and label.steps[i]:
                add(counts, feature.key, i64(label.rivals[i]), f32(0), -sign * label.steps[i])
        if is_new:
            new_row = for_sharing(counts, feature.key)
    totals, column = counts.totals[0], counts.columns[label.column]
    totals.mass, column.mass = max(totals.mass + weight, 0.0), max(column.mass + weight, 0.0)
    if not label.repeats_title:
        column.title_mass += weight
        column.novelty_sum += weight * label.novelty / 255
        column.typicality_sum += weight * label.typicality / 255
    label.counted = sign > 0
    if price:
        value = price if totals.plain_prices else math.log2(price)
        column.priced_mass += weight
        column.price_sum += weight * value
        column.price_squares += weight * value * value


@subroutine
def set_counted(counts: Counts, extractor: Extractor, ledger: Ledger, row: int, counted: bool) -> None:
    if row >= 0 and ledger.labels[row].counted != counted:
        features, price = (
            extract(extractor, ledger.texts, row, i64(0))[1],
            price_of(ledger.texts, row, i64(0)),
        )
        count(counts, features, ledger.labels[row], price, f32(1 if counted else -1))


@subroutine
def repeats(counts: Counts, title: Record, column: int) -> tuple[float, float]:
    """How many labels this title has had in all, and for this column."""
    slot, same = find(counts.slots, title.key), f32(0)
    for cell in row_of(counts, slot):
        if cell.column == column:
            same = cell.count
    return slot.total / counts.totals[0].unit, same / counts.totals[0].weight


@subroutine
def note_rival(scratch: Scratch, n: int, label: Record) -> None:
    best = f32(0)
    for place in range(n):
        if scratch.candidates[place] != label.column and scratch.probabilities[place] > best:
            label.overturned, best = scratch.candidates[place], scratch.probabilities[place]


@subroutine
def finish(counts: Counts, features: Features, ledger: Ledger, row: int) -> None:
    """Count a label for the first time."""
    totals, label = counts.totals[0], ledger.labels[row]
    count(counts, features, label, price_of(ledger.texts, row, i64(0)), f32(1))
    totals.unit += (label.clock - totals.unit) * min(label.weight / totals.mass, 1.0)
    label.turn = totals.turns
    totals.turns += 1


@subroutine
def _choose_steps(counts: Counts, scratch: Scratch, features: Features, label: Record) -> None:
    """A passive-aggressive step against each of the best rivals that the truth leads by less than 1."""
    add_evidence(counts, scratch, features)
    per_score, totals = scratch.sums[0].score_scale, counts.totals[0]
    scale = label.weight / totals.weight * totals.unit * totals.unit * per_score
    own, found = per_score * scratch.tallies[label.column].score, 0
    for rival in scratch.candidates[: shortlist(counts, scratch, i64(p.RIVALS + 1))]:
        if rival != label.column and found < p.RIVALS:
            size = min(p.STEP_RATE * (1 - own + per_score * scratch.tallies[rival].score), p.LARGEST_STEP)
            if size > p.LEAST_STEP:
                own += size
                label.rivals[found], label.steps[found] = rival, size * scale
            found += 1
    clear(scratch)


@subroutine
def _dropped_tables(turn: int) -> int:
    """Each kind of optional evidence is hidden from one label in eight, to learn to do without it."""
    bits = mix(u64(turn), 1)
    return i64(bits >> u64(1) & bits >> u64(21) & bits >> u64(41))


@subroutine
def _example_place(totals: Record, label: Record) -> int:
    offered = totals.examples
    totals.examples += 1
    return offered % (p.REVIEW_PLACES if label.source == EDITOR and offered >= p.EXAMPLES else p.EXAMPLES)


@subroutine
def _answer(
    counts: Counts,
    extractor: Extractor,
    scratch: Scratch,
    ledger: Ledger,
    row: int,
    examples: tuple[Examples, Examples],
    at: int,
) -> None:
    """Note in the label what the model says of its offer, and keep that as the example at `at`, unless it is
    -1.
    """
    label, texts, totals = ledger.labels[row], ledger.texts, counts.totals[0]
    hidden = _dropped_tables(totals.turns) | hidden_tables(
        i64(label.store), i64(label.store_labels), label.store_agreed
    )
    symbols, length, main = extract_main(extractor, texts, row, hidden)
    features = extractor.features[:main]
    words, price, said, best, none = (
        extractor.words[:length],
        price_of(texts, row, hidden),
        i64(-1),
        f32(0),
        f32(1),
    )
    for which in range(FULL + 1):
        if which == FULL:
            features = extractor.features[: extract_rest(extractor, symbols, length, main, p.RARE_WORD)]
        add_evidence(counts, scratch, features[0 if which == QUICK else main :])
        n = judge(counts, scratch, length, features, price, which)
        if at >= 0:
            keep(examples[which], at, scratch, n, row, i64(label.column))
        if best < totals.quick_confidence:
            said, best, none = leader(scratch, n)
    clear(scratch)
    note_rival(scratch, n, label)
    novelty, _, typicality = familiarity(counts, words, features, i64(label.column))[:3]
    label.novelty, label.typicality = 255 * novelty, 255 * typicality
    label.said, label.confidence, label.right = said, best, said == label.column
    label.knew_store_category = knows_store_category(features[:main])
    label.strangeness = (
        strangeness(counts, words, features[:main], price, said, best, none) if said >= 0 else 0
    )


@subroutine
def _teach(
    counts: Counts,
    extractor: Extractor,
    scratch: Scratch,
    ledger: Ledger,
    row: int,
    examples: tuple[Examples, Examples],
) -> None:
    """Answer as if the title were new, then correct, then count.

    The bars hear of repeated titles too, since popular products are easier and are much of the traffic.
    The combiner does not, because the steps of later labels still show that the title was there.
    """
    label = ledger.labels[row]
    features = extract(extractor, ledger.texts, row, i64(0))[1]
    seen, same = repeats(counts, features[-1], i64(label.column))
    if seen < p.OFTEN_SEEN:
        shift_title(counts, features, f32(-1))
        at = _example_place(counts.totals[0], label) if seen < TRACE and label.sampled else -1
        _answer(counts, extractor, scratch, ledger, row, examples, i64(at))
        features = extract(extractor, ledger.texts, row, i64(0))[1]
        shift_title(counts, features, f32(1))
    label.repeats_title = same > TRACE
    label.weight /= 1 + same  # n repeats weigh about √(2n)
    _choose_steps(counts, scratch, features, label)
    finish(counts, features, ledger, row)


@subroutine
def begin(counts: Counts, extractor: Extractor, ledger: Ledger, row: int) -> None:
    """Move the tables' clock on to a label, and take out the one that it replaced."""
    label = ledger.labels[row]
    counts.totals[0].weight = max(counts.totals[0].weight, label.clock)
    set_counted(counts, extractor, ledger, i64(label.replaced), False)


@kernel
def teach(
    counts: Counts,
    extractor: Extractor,
    scratch: Scratch,
    ledger: Ledger,
    rows: Rows,
    examples: tuple[Examples, Examples],
) -> int:
    """Returns how many rows were done before the tables needed more room."""
    for done, row in enumerate(rows):
        if not has_room(counts):
            return done
        begin(counts, extractor, ledger, row)
        if ledger.labels[row].arrived_in_force:
            _teach(counts, extractor, scratch, ledger, row, examples)
    return len(rows)


@kernel
def recount(counts: Counts, extractor: Extractor, ledger: Ledger, rows: Rows, counted: bool) -> int:
    """Put these rows into the tables as they were taught, or take them out. Returns as `teach` does."""
    for done, row in enumerate(rows):
        if not has_room(counts):
            return done
        set_counted(counts, extractor, ledger, row, counted)
    return len(rows)
