"""What one label does to the tables, and how that is taken back."""

import math

import numpy as np

from stream_topcat.jit import kernel, step
from stream_topcat.model.combiner import keep
from stream_topcat.model.decay import advance, update_unit
from stream_topcat.model.evidence import EMPHASIS, TRACE, clear, shortlist, tally, weigh
from stream_topcat.model.features import extract, price_of
from stream_topcat.model.ledger import EDITOR, IMPORT, Ledger, enter, in_force
from stream_topcat.model.machine import Array, Record, f32, i64, mix, u64
from stream_topcat.model.scoring import assess
from stream_topcat.model.state import FOUNDERS, RIVALS, STORE, TITLE, State, Work
from stream_topcat.model.tables import add, find, has_room, row_of

EXAMPLES = 32_768
"""The combiner's store of examples."""
_REVIEW_PLACES = EXAMPLES // 4
"""Once it is full, editors' labels replace only this part, so hard cases cannot crowd out the rest."""
_STEP_RATE, _LEAST_STEP, _LARGEST_STEP = 0.4, 0.08, 0.5
_OFTEN_SEEN = 8.0
_OVERDUE_LABELS = 3.0
_SMALL_IMPORT = 200
"""So few labels are more likely corrections than a department."""


@step
def _stepped(feature: Record) -> bool:
    return EMPHASIS[feature.table] > 0 or feature.table == TITLE


@step
def _shift_title(state: State, features: Array, sign: float) -> None:
    """Take out of the text tables all that this title has put in, or put it back. Its own row is that sum."""
    for cell in row_of(state, find(state.slots, features[-1].key)):
        state.columns[cell.column].mass += sign * cell.count
        for feature in features:
            if feature.table < STORE:
                step = sign * cell.step if _stepped(feature) else f32(0)
                if cell.count or step:
                    add(state, feature.key, i64(cell.column), sign * cell.count, step)


@step
def _count(state: State, features: Array, label: Record, price: float, sign: float) -> None:
    """Put a label's counts and steps into the tables, or with a sign of -1 take them out."""
    weight, own_step = sign * label.weight, f32(0)
    for i in range(RIVALS):
        own_step += sign * label.steps[i]
    for feature in features:
        stepped = _stepped(feature)
        add(state, feature.key, i64(label.column), weight, own_step if stepped else f32(0))
        for i in range(RIVALS):
            if stepped and label.steps[i]:
                add(state, feature.key, i64(label.rivals[i]), f32(0), -sign * label.steps[i])
    column = state.columns[label.column]
    state.meter[0].mass = max(state.meter[0].mass + weight, 0.0)
    column.mass = max(column.mass + weight, 0.0)
    column.title_mass += 0 if label.repeats_title else weight
    column.changes += 1
    state.columns[label.category].labels += np.int32(sign)
    label.counted = sign > 0
    if price:
        value = price if state.recipe[0].paper else math.log2(price)
        column.priced_mass += weight
        column.price_sum += weight * value
        column.price_squares += weight * value * value


@step
def _set_counted(state: State, work: Work, ledger: Ledger, row: int, counted: bool) -> None:
    if row >= 0 and ledger.labels[row].category >= 0 and ledger.labels[row].counted != counted:
        features = extract(state, work, ledger.texts, row, i64(0))[1]
        price = price_of(ledger.texts, row, i64(0))
        _count(state, features, ledger.labels[row], price, f32(1 if counted else -1))


@step
def _absent(state: State, label: Record, row: int, number: int) -> bool:
    """Whether an import seems to have none of this column, which by now should have had a few labels.

    A file of one department says nothing against the others, and must not teach that they always lose.
    """
    column = state.columns[number]
    silence = row - column.last_row
    expected = silence * column.mass / state.meter[0].unit / (column.last_row + 1)
    return label.source == IMPORT and silence > _SMALL_IMPORT and expected > _OVERDUE_LABELS


@step
def _choose_steps(state: State, work: Work, features: Array, label: Record, row: int) -> None:
    """A passive-aggressive step against each of the two best rivals that the truth leads by less than 1."""
    scale = label.weight / state.meter[0].weight * state.meter[0].unit / weigh(state, features)
    touched = work.touched[: tally(state, work, features)]
    n = shortlist(state, work, touched)
    own, found = work.tallies[label.column].score, 0
    for rival in work.candidates[:n]:
        if rival != label.column and found < RIVALS and not _absent(state, label, row, i64(rival)):
            size = min(_STEP_RATE * (1 - own + work.tallies[rival].score), _LARGEST_STEP)
            if size > _LEAST_STEP:
                own += size
                label.rivals[found], label.steps[found] = rival, size * scale
            found += 1
    clear(work, touched)


@step
def _hidden_tables(row: int) -> int:
    """Each kind of optional evidence is hidden from one label in eight, to learn to do without it."""
    bits = mix(u64(row), 1)
    return i64(bits >> u64(1) & bits >> u64(21) & bits >> u64(41))


@step
def _repeats(state: State, title: Record, column: int) -> tuple[float, float]:
    """How many labels this title has had in all, and for this column."""
    slot, same = find(state.slots, title.key), f32(0)
    for cell in row_of(state, slot):
        if cell.column == column:
            same = cell.count
    return slot.total / state.meter[0].unit, same / state.meter[0].weight


@step
def _note_answer(work: Work, n: int, label: Record) -> None:
    """Note what the model said, for the threshold and for finding splits."""
    truth, best, rival_probability = -1, 0, f32(0)
    for place in range(n):
        if work.probabilities[place] > work.probabilities[best]:
            best = place
        if work.candidates[place] == label.column:
            truth = place
        elif work.probabilities[place] > rival_probability:
            label.overturned, rival_probability = work.candidates[place], work.probabilities[place]
    if n and not label.audited:
        label.confidence, label.right = work.probabilities[best], best == truth


@step
def _keep_example(state: State, work: Work, n: int, label: Record, row: int, examples: Array) -> None:
    offered = state.meter[0].examples
    state.meter[0].examples += 1
    example = examples[
        offered % (_REVIEW_PLACES if label.source == EDITOR and offered >= EXAMPLES else EXAMPLES)
    ]
    example.row, example.candidates, example.truth = row, 0, -1
    for place, number in enumerate(work.candidates[:n]):
        if number == label.column:
            example.truth = example.candidates
        if not _absent(state, label, row, i64(number)):
            keep(work.inputs[place], example)


@step
def _teach(state: State, work: Work, ledger: Ledger, row: int, examples: Array) -> None:
    """Answer as if the title were new, then correct, then count.

    The threshold hears of repeated titles too, since popular products are easier and are much of the traffic.
    The combiner does not, because the steps of later labels still show that the title was there.
    """
    label, paper = ledger.labels[row], state.recipe[0].paper
    features = extract(state, work, ledger.texts, row, i64(0))[1]
    seen, same = _repeats(state, features[-1], i64(label.column))
    if seen < _OFTEN_SEEN:
        _shift_title(state, features, f32(-1))
        n, _ = assess(state, work, ledger.texts, row, 0 if paper else _hidden_tables(row))
        _note_answer(work, n, label)
        if n and seen < TRACE and not paper and not _absent(state, label, row, i64(label.column)):
            _keep_example(state, work, n, label, row, examples)
        features = extract(state, work, ledger.texts, row, i64(0))[1]
        _shift_title(state, features, f32(1))
    if not paper:
        label.repeats_title = same > TRACE
        label.weight /= 1 + same  # n repeats weigh about √(2n)
        _choose_steps(state, work, features, label, row)
    _count(state, features, label, price_of(ledger.texts, row, i64(0)), f32(1))
    update_unit(state, label.weight)


@step
def _note_arrival(state: State, column: Record, row: int) -> None:
    column.newest_weight = state.meter[0].weight
    column.last_row = row
    if column.founders == 0:
        column.first_row = row
    if column.founders < FOUNDERS:
        column.founded_row = row
        column.founders += 1


@kernel
def learn(state: State, work: Work, ledger: Ledger, examples: Array, row: int, stop: int) -> int:
    """Fold in new rows of the ledger. Returns early if the tables need more room or a halving."""
    while row < stop and has_room(state) and state.meter[0].weight < 2:
        label = ledger.labels[row]
        advance(state, label.time)
        label.weight *= state.meter[0].weight
        replaced = in_force(ledger, row)
        enter(ledger, row)
        if label.category >= 0:
            label.column = state.columns[label.category].host
        if in_force(ledger, row) == row:
            _set_counted(state, work, ledger, -1 if replaced == row else replaced, False)
            if label.category >= 0:
                _teach(state, work, ledger, row, examples)
        if label.category >= 0:
            _note_arrival(state, state.columns[label.column], row)
        row += 1
    return row


@kernel
def recount(state: State, work: Work, ledger: Ledger, rows: Array, restore: bool) -> int:
    """Take these rows out of the tables, or put back whichever label is in force for each one's offer.

    Returns how many were done before the tables needed more room.
    """
    for done, row in enumerate(rows):
        if not has_room(state):
            return done
        _set_counted(state, work, ledger, in_force(ledger, row) if restore else row, restore)
    return len(rows)
