"""Every tuned number of the model and of its trust, each with its reason.

They were chosen on validation parts of the public sets' training rows. Kernels compile them in, and a
saved model whose numbers differ is learned again from its entries.
"""

from stream_topcat.model.features import tables as t

# Features

MAX_CHARS, MAX_WORDS = 512, 96
"""Longer titles are lists of keywords, whose tail says nothing new."""
SEGMENT_WORDS = 2
"""The length of a title's first two segments, which the TopCat paper found best of 1 to 4."""
PREFIX_LETTERS = 5
"""Enough to tell stems apart, and few enough to drop most endings."""
PAIRED_WORDS = 7
"""Pairs grow with the square of this, and later words seldom name the product."""

# Reading the count tables

CELLS_READ = {t.GRAM: 12, t.PRIOR: 8, t.SHAPE: 16, t.PREFIX: 24, t.FIRST: 16, t.SECOND: 16, t.THIRD: 16}
MOST_CELLS_READ = 32
"""How many cells of a row are read, by table and for the others. Long flat rows cost most and say least."""
EMPHASIS = {t.GRAM: 0.6, t.PAIR: 0.6, t.CLAUSE: 2, t.STORE: 2, t.PRICE: 5}
EMPHASIS |= dict.fromkeys((t.FIRST, t.SECOND, t.THIRD, t.TITLE), 0)
"""A table's weight in the score, where it is not 1. Tables with many features for one offer get less, so that
they do not drown those with one. Those at 0 repeat the words, and only count."""
RARE_WORD = 5.0
"""Runs of characters are read only in words with at most so many labels. Others speak for themselves."""
SMOOTHING = 0.3
"""Added to a feature's total, so that one label is not taken for certainty."""
VOTE_WEIGHT = 10.0
"""Brings the mean vote to the score's scale, for choosing candidates."""
IMPURE_IDF = 0.3
"""The share of its idf that a feature keeps if it is spread over many categories."""
CANDIDATES = 8
"""The truth is among so many nearly as often as among twice as many."""
QUICK_CANDIDATES = 3
"""The quick pass only has to recognise a clear leader."""
QUICK_CONFIDENCE = 0.9
"""The quick pass settles an offer from here on. Below it, the other features change too many answers."""
QUICK_EXAMPLES = 500
"""Until its network has been fitted on so many, the quick pass settles nothing."""

# Learning from a label

RIVALS = 2
"""A label corrects against so many wrong categories. A third gained nothing."""
STEP_RATE, LEAST_STEP, LARGEST_STEP = 0.4, 0.08, 0.5
"""A step closes part of the margin, as labels are noisy. Tiny steps only fill the tables."""
STEP_RANK = 5.0
"""A step of 1 places a cell in its row as a count of this does."""
OFTEN_SEEN = 8.0
"""A title with so many labels is not answered again before it is counted: its answer is known."""
FULL_WEIGHT_LABELS = 20
"""The k-th label of one action weighs this over k, at most 1, so that an action cannot swamp the tables."""
POPULARITY_WEIGHT, MOST_POPULARITY = 0.7, 3.0
"""The network is fitted on new titles, but in traffic a title counts as often as it is offered."""

# The combiner

HIDDEN = 16
"""Twice as many units add under a tenth of a point."""
EXAMPLES = 32_768
"""The network has 1,500 weights, and gains nothing from more examples."""
REVIEW_PLACES = EXAMPLES // 4
"""Once the store is full, editors' labels replace only this part, so hard cases cannot crowd out the rest."""
FIRST_FIT, FIT_GROWTH, MOST_BETWEEN_FITS = 64, 1.3, 100_000
"""Fits fall at these counts of labels, so that together they cost a few times the last one."""
FIT_BATCH, FIT_PASSES, FIT_RATE = 64, 5, 0.02
"""The shortest schedule that reached the loss of long ones."""
FIT_PULL = 5.0
"""Towards the starting weights, which keeps a fit on a few dozen examples sane."""

# Imports that did not come shuffled

LEAST_STRETCH, STRETCH_SHARE = 32, 0.01
"""A stretch of imports. Less than one is ever taught in the order that it came, which does little harm."""
STRETCH_PRIOR = 50
"""A stretch's own frequencies count as much as all imports' after so many labels."""
SKEW_LOG_ODDS = 20.0
"""A shuffled stretch passes this about once in a billion."""
CATEGORY_EXCESS = 2.0
"""In such imports a category counts up to this many times its fair number of labels."""

# Stores

EARLY_STORES, EARLY_STORE_LABELS = 10, 20
"""The first stores are evidence only with so many labels: the combiner has yet to learn how little a few say.
"""
LEAST_AGREEMENTS, AGREEING_SHARE = 3, 0.3
"""Two labels with one store category agree about half the time if stores share a taxonomy, and else hardly
ever.
"""

# Time

NEAR_DAYS, STRAYS_TO_FOLLOW = 30, 16
"""A time further from the clock is a mistake, unless so many labels in a row have one."""
MOST_HALF_LIVES = 1 / 16
"""One label moves the clock by at most this, and by at most a day, so a holiday erases nothing."""
IDLE_WEIGHT = 0.25
"""A category whose newest label has faded to this stops decaying: easy ones get no review labels."""
FADED = 2.0**-8
"""A cell is dropped when it has faded to this share of a new label."""

# Splits

DIVIDER_LABELS = 500
"""Labels read for each heir, and old titles read for the family. More cost time and change little."""
DIVIDER_RIDGE, DIVIDER_ITERATIONS, DIVIDER_SHARPNESS = 0.75, 15, 6.0
"""Strong shrinkage suits ten labels, and the sharpness turns its outputs back into calibrated shares."""
DIVIDER_EMPHASIS = {t.PAIR: 0.3, t.CLOSING: 1.5, t.CLAUSE: 1.5, t.PRICE: 1.5}
DIVIDER_EMPHASIS |= dict.fromkeys((t.FIRST, t.SECOND, t.THIRD, t.BIGRAM, t.SHAPE), 0.6)
"""With few labels, the words that name the product carry over better than combinations do."""
DIVIDER_IDF_POWER = 0.25
"""Low, because a rare word in ten labels is seldom seen again: the common ones carry over."""
NAME_WEIGHT, OLD_TITLES_WEIGHT, CONTRAST_WEIGHT = 2.0, 0.5, 3.0
"""An heir's name is worth two labels, old titles only hint, and often one word decides a split."""
UNLABELLED_BIAS = -1.0
"""For an heir that has only its name, while others have ten labels."""
OLDER_LABELS = 25
"""An heir that existed before the split lends this many of its earlier labels, so as not to outweigh new
heirs.
"""
SETTLING_LABELS, GROWN_LABELS = 5, 100
"""With fewer than the first, an heir's best guess can be worse than chance.

From the second it is ordinary.
"""
POOLED_ODDS = 1.6
"""Unannounced heirs were corrected against each other before the split was seen, which lowered their sum."""
NEGLIGIBLE = 0.01
"""A family this unlikely is divided evenly, to save time."""

# Splits that nobody announced

FOUNDERS = 25
"""A new category is judged by so many of its first labels."""
LEAST_FOUNDERS, LEAST_OLD_LABELS = 5, 10
"""Fewer cannot be told from chance."""
BURST_CHANCE = 1e-6
"""Thousands of categories are tested, so late and close first labels must be this unlikely by chance."""
OVERTURNING = 0.4
"""The share of its first labels that must have overturned one old category."""
COMPARED_TITLES, ALIKE = 200, 0.7
"""Titles are drawn from others if their words are known there at least this share as well as the others' own.
"""
COMMON_WORD, MISSING_WORD = 0.25, 0.015
"""And if no word that this share of them has is all but missing there."""

# Meanings that move

LEAST_CORRECTIONS, LATEST_CORRECTIONS = 5, 100
"""A word has moved only if so many of the latest corrections to a category have it."""
LEAST_OVERTURNED, OTHER_CORRECTION = 3, 0.4
"""So many must have overturned the old category. The others count for less: a hard word's errors scatter."""
MOVE_CHANCE = 1e-4
"""How unlikely those corrections must be, if offers with the word were still filed as they used to be."""

# Category names as knowledge

NAME_GRAMS = (3, 4, 5)
"""Runs of these many characters match across endings and compounds, in any language."""
NAME_PARENT_WEIGHT = 0.5
"""A parent's name is shared by its children, and says less than their own."""
NAME_SHARPNESS = 10.0
"""Turns the cosine between a title and a name into log-odds."""
NAME_LABELS = 20.0
"""With so many labels, a category leans on its name half as much as with none."""
NAME_POPULARITY = 0.5
"""A category that a few labels have reached is likelier than one that they have missed."""
NAME_SIBLINGS = 5.0
"""A young model often finds the right branch before the right leaf, so names count for more there."""
NAME_ODDS = 0.6
"""Names get this share of "none of these", as the best match is wrong about half of the time."""
NAME_SHRINKAGE, NAME_NO_MATCH = 20.0, 20.0
"""Added to a title's squared norm, so that one shared run is no perfect match; and the odds that no name
fits.
"""
UNSEEN_PER_SINGLETON, MOST_UNSEEN = 1.5, 0.8
"""The share of offers in categories that labels have not taught, by Good and Turing's estimate from those
that have one label. It is raised as one label teaches little."""
UNSEEN_POWER = 1.3
"""The more is unseen, the less the model's weak candidates mean: they are raised to 1 + this times that
share.
"""
NAME_LEAST_DOUBT = 0.2
"""With less than this left to them, names could not change the best category."""
NAMED_SHARE = 0.05
"""Names are consulted while this share of the categories has no label, or of the offers is unseen."""

# Strangeness

STRANGENESS = (
    0.54, 0.71, -2.02, 0.56, 1.29, 0.65, -0.37, 0.09, 0.02,
    -1.62, 0.0, -0.86, 0.76, 1.44, 0.12, -0.7, 0.77, -1.39,
)  # fmt: skip
"""The weights of the signs in `scoring/strangeness.py`, as `benchmarks.strangeness` fits them."""

# Trust

SAMPLE_IMPORTS, SAMPLE_AUDITS = 26_000, 2_000
"""The latest of each that the bars are set from. So many audits measure precision to half a point."""
FEW_IMPORTS = 200
"""The earlier half of the imports met a younger model and is left out, but not below this many."""
LEAST_ANSWERS = 30
"""No bar rests on fewer."""
SPARE_ERRORS = 0.5
"""In standard errors, how far a sample must clear the target."""
LEAST_EXAMPLES = 3
"""Labels that a category needs before it is `auto`."""
KNOWN_WORDS = 0.5
"""A title with a smaller share of known words must reach the target by its own confidence."""
FLOOR_DOUBT, PROBATION_DOUBT = 6.0, 4.0
"""No `auto` answer may doubt itself more than this many times the allowed error, for a trusted store and for
one on probation. Else easy offers would pay for coin flips."""
LEAST_BAR = 0.5
"""Whatever the target, `auto` is likelier right than wrong."""
HELD_SHARE, LEAST_STRANGE_SHARE, MOST_STRANGE_SHARE = 0.044, 0.01, 0.1
"""The floor and strangeness together hold back the first share of ordinary traffic. Strangeness takes between
the other two shares of what would be `auto`."""
EASY_HELD_SHARE = 0.016
"""So much more is held where the target needs no bar. There the noise of a bar takes no share of its own."""
LEAST_STRANGENESS, MOST_STRANGENESS = -3.5, 1.5
"""An offer below the first is ordinary however easy the others are, and one above the second never is."""
PROBATION_ERRORS, PROBATION_HELD_SHARE = 0.6, 0.06
"""Until new stores' own answers are known, their bar allows this share of the errors, and holds back more."""
TRUSTED_IMPORTS, TRUSTED_AUDITS = 20, 60
"""A store with so many of either is trusted. Sixty right of sixty support a target of 0.95."""
POOLED_IMPORTS = 200
"""With so many sampled imports from stores that were new, history shows how new stores fare."""
BAD_ERRORS = 4.0
"""Refutation tests the allowed error against this many times as much."""
REFUTING_ODDS = {"probation": 2.5, "trusted": 5.0, "category": 4.0}
"""The log-odds that refute. A new store is often bad, so two close errors do; a trusted one needs four."""
WAY_BACK_ODDS = 5.0
"""The log-odds never pass this, so 30 right audits in a row always end a refutation at a target of 0.95."""
EXCUSING_AUDITS = 20
"""So many good answers outside the refuted categories show that those, and not the store, are at fault."""
LEAST_ERRORS = 4
"""Fewer mistakes than this are bad luck, and raise no bar."""
NEAR_DOUBT = 4.0
"""Audits with up to this many times the bar's doubt show whether traffic has become harder than history."""
SHORT_ERRORS, SHAPE_AUDITS, POOL_AUDITS = 1.0, 300, 400
"""Audits this many standard errors short raise the bar. The sample's shape counts as so many audits, and the
latest so many are read."""
STATUS_MARGIN, DOUBT_MARGIN, STRANGENESS_MARGIN = 0.02, 0.15, 0.3
"""How far past a bar a published `auto` answer may drift before it goes to review, so that it does not flap:
in confidence, but at most this share of the bar's doubt, and in strangeness."""

# Audits

FIRST_AUDITS, LEAST_AUDITS_WANTED, MOST_OPEN_AUDITS = 150, 10, 400
"""History is checked against so many audits of real traffic. A store on probation always wants a few. No more
than the last are open beyond the base rate, which is a few hours of one editor."""
BASE_AUDIT_RATE, ENOUGH_BASE_AUDITS = 0.01, 100
"""Offers with a lot below the default audit rate are a fair sample of all.

So many give precision to 4 points.
"""
