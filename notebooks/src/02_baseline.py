# %% [markdown]
# # 02 · A baseline you can trust
#
# > *"A colleague's model has a wonderful test score. Can we switch it on? If not, what is the best
# > we can do without a graph network?"*
#
# A GNN must beat a good simpler model, on a test that you can believe. This lesson builds that
# test, and that model: the **baseline**.
#
# After this lesson you will be able to:
#
# - train XGBoost, and measure it in precision and money;
# - find three leaks that inflate a score;
# - build history features that use only what was known at the time.
#
# **Before you start:** [lesson 01](01_preprocessing.ipynb), for target encoding, ROC AUC and
# Polars. To run this on your own table, set `data` to its path and `columns` to its
# [mapping](../docs/reading-files.md).
# **Time:** 75 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 300_000
seed = 0
device = "auto"

# %%
import numpy as np
import polars as pl
from sklearn.metrics import precision_recall_curve, roc_auc_score
from xgboost import XGBClassifier

from fraudlab import evaluation, plots
from fraudlab.course import check
from fraudlab.features import history_features, row_features
from fraudlab.hardware import describe_hardware
from fraudlab_support.payments import dealt_at_random, load_payments

payments = load_payments(data, columns, rows, seed)
table, schedule = payments.table, payments.schedule
payer, delay = table.entities[0], table.mapping.delay  # on the bank, "card" and a week in seconds
print(describe_hardware(device))

# %% [markdown]
# ## Train, validate, test
#
# We split by time. The first quarter of the rows, the **initial window**, only supplies history.
# The **training set** follows, then a **validation set** on which to choose settings, and last the
# **test set**.
#
# Most fraud labels come from **chargebacks**: the cardholder disputes a payment, days or weeks
# later. A model cannot learn from labels that have yet to arrive, so a gap of one label delay
# precedes validation and the test.
#
# Fraud is rare, which is called **class imbalance**. For speed, the first two sets keep every fraud
# but only a sample of the legitimate payments, each weighted to stand for those left out.
#
# | Name | Is |
# |---|---|
# | `table.clock` | Each row's time as a number: seconds, for a date |
# | `split.at` | The positions of the rows kept |
# | `split.training`, `.validation`, `.test` | Slices that pick each set out of those |
# | `split.part(x, one_set)` | That set's features, labels and weights |

# %%
split = payments.split(seed)
sets = {"training": split.training, "validation": split.validation, "test": split.test}
for name, part in sets.items():
    kept = table.rows[split.at[part]]
    period = f"{kept['time'].min()} to {kept['time'].max()}"
    print(f"{name:<11}{period} {len(kept):>8,} payments {kept['label'].sum():>5} frauds")
test, fraud = split.test_rows, split.labels[split.test]

# %% [markdown]
# **XGBoost** adds up small decision trees, each correcting those before it. With **early
# stopping**, it stops adding them when the error on the validation set stops falling.
#
# ### Exercise: train XGBoost (8 minutes)
# `training` and `validation` are each a tuple of features, labels and row weights. Return a fitted
# `XGBClassifier(**settings)`. Its `fit` takes the training features and labels, `sample_weight`, a
# list of `(features, labels)` pairs to stop on as `eval_set`, and a list of their weights as
# `sample_weight_eval_set`. `verbose=False` keeps it quiet.


# %% tags=["exercise"]
def fit_booster(settings, training, validation):
    # HINT: Unpack each tuple into three names. Each list has one item. `fit` returns the model.
    # BEGIN SOLUTION
    x, y, weights = training
    x_later, y_later, weights_later = validation
    return XGBClassifier(**settings).fit(
        x,
        y,
        sample_weight=weights,
        eval_set=[(x_later, y_later)],
        sample_weight_eval_set=[weights_later],
        verbose=False,
    )
    # END SOLUTION


fit_booster = check(fit_booster)

# %% [markdown]
# The course fixes the settings, with shallow trees, so that no model wins by tuning. Our first
# model reads the **row only**: a payment's own columns, with each category as its fraud rate so
# far. Later lessons use one call, `split.test_scores(features)`.

# %%
from fraudlab.models.xgboost import PARAMETERS

settings = PARAMETERS | {"n_estimators": 600, "early_stopping_rounds": 25, "random_state": seed}


def test_scores(features, split):
    x = features.to_numpy()
    model = fit_booster(settings, split.part(x, split.training), split.part(x, split.validation))
    return model.predict_proba(x[split.test])[:, 1]


row_only = row_features(table, split.at)
scores = {"row only": test_scores(row_only, split)}

# %% [markdown]
# ## How good is a score?
#
# An alert on a legitimate payment is a **false positive**. **Precision** is the share of alerts
# that are fraud, and **recall** is the share of frauds that raise an alert. Alerting at a lower
# score, or **threshold**, trades precision for recall. **Average precision** (AP, or PR-AUC) sums
# up that trade:
#
# $$\text{AP} = \operatorname*{mean}_{\text{frauds } i}
# \frac{\text{frauds ranked down to } i}{\text{payments ranked down to } i}$$
#
# ### Exercise: average precision (5 minutes)
# Walk down the payments from the highest score, and at each fraud note the precision so far. Return
# the mean of those notes. For the order fraud, legitimate, fraud it is (1/1 + 2/3) / 2. Both
# arguments are NumPy arrays, the labels are 1 or 0, and no scores tie.


# %% tags=["exercise"]
def average_precision_by_hand(labels, scores):
    # HINT: Order the labels with `np.argsort(-scores)`. Their `cumsum` counts the frauds so far.
    # BEGIN SOLUTION
    ranked = labels[np.argsort(-scores)]
    precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return precision[ranked == 1].mean()
    # END SOLUTION


average_precision_by_hand = check(average_precision_by_hand)

# %% [markdown]
# The package's version handles ties and row weights. Weights can mimic fraud ten times rarer.

# %%
measured = []
for rarer in (1, 10):
    weights = np.where(fraud == 1, 1, rarer)
    rate = np.average(fraud, weights=weights)
    auc = roc_auc_score(fraud, scores["row only"], sample_weight=weights)
    precision = evaluation.average_precision(fraud, scores["row only"], weights)
    measured.append((auc, precision))
    print(f"Fraud rate {rate:.3%}: ROC AUC {auc:.3f}, AP {precision:.3f}.", end=" ")
    print(f"Never raising an alert is right {1 - rate:.2%} of the time.")

# %% [markdown]
# Accuracy rewards doing nothing. ROC AUC does not move, although the analysts now meet ten times
# the false positives for each fraud. AP falls, as it should. A random ranking's AP is about the
# fraud rate, so never compare AP between data sets.

# %% tags=["claims"]
assert fraud.mean() < 0.01
assert measured[0][0] > 0.68 and abs(measured[0][0] - measured[1][0]) < 1e-4
assert measured[1][1] < 0.6 * measured[0][1]
assert np.isclose(average_precision_by_hand(np.array([1, 0, 1]), np.array([3, 2, 1])), 5 / 6)

# %% [markdown]
# ## The wonderful score
#
# Your colleague gave XGBoost the amount, a target encoding of each id and category, and the number
# of recent frauds on the card and at the merchant. That recipe holds three **leaks**, clues that
# production will not offer:
#
# 1. **Whole-table encoding.** Fraud rates are taken before the table is split, so each
#    payment's own label is inside its features, even in the test set.
# 2. **Instant labels.** "Recent frauds" counts frauds that nobody has reported yet.
# 3. **A random split.** The model is trained on payments from the very days that it is tested on.
#
# The first two have one cure: compute each feature **as of** the payment, from what was known then.

# %%
day_paid, was_fraud = np.array([1, 3, 6, 11, 14, 15, 16, 19]), np.array([0, 1, 0, 0, 1, 1, 1, 0])
canvas, axes = plots.figure("A payment is known at once, but its label only a week later", 1, 2.1)
axes.axvspan(0, 9, color=plots.CARD, alpha=0.15, linewidth=0)
axes.axvspan(9, 16, color=plots.CARD, alpha=0.05, linewidth=0)
for x, text in {4.5: "payment and label known", 12.5: "payment known", 18.5: "future"}.items():
    axes.text(x, 0.65, text, ha="center")
axes.scatter(day_paid, 0 * day_paid, 70, np.where(was_fraud, plots.FRAUD, plots.LEGITIMATE))
axes.annotate("being scored", (16, -0.12), (16, -0.8), ha="center", arrowprops={"arrowstyle": "->"})
axes.set(xlim=(0, 21), ylim=(-1, 1), yticks=[], xlabel="Day (frauds in orange)")
axes.set_xticks([*day_paid, 9])
plots.show(canvas, "One card's timeline. On day 16, only labels up to day 9 are known.")

# %% [markdown]
# ### Exercise: frauds known at the time (7 minutes)
# For each of one card's payments, count its frauds that were known by then: those at least `delay`
# old. In the drawing, the payment on day 16 follows three frauds and knows of one.
#
# `times` and `labels` are NumPy arrays in time order, and `delay` is above zero. Return an array
# with one count per payment. A loop will do. To go without one, `np.searchsorted(times, t,
# "right")` counts the times up to and including `t`, which may be an array.


# %% tags=["exercise"]
def frauds_known_then(times, labels, delay):
    # HINT: `np.searchsorted(times, times - delay, "right")` counts the payments old enough.
    # HINT: Look that count up in a running total of the labels that starts with 0.
    # BEGIN SOLUTION
    running_total = np.append(0, labels.cumsum())
    return running_total[np.searchsorted(times, times - delay, "right")]
    # END SOLUTION


frauds_known_then = check(frauds_known_then)

# %% [markdown]
# For all cards at once, the same idea is an **as-of join**: stamp each running total with the time
# it became known, and give each payment the latest total stamped by its own time. Polars calls it
# `join_asof`, and `cum_sum().over(key)` is the running total for each value of `key`. They build
# the colleague's features, with switches for the first two leaks.

# %%
keys = table.entities + table.categorical  # on the bank: card, merchant, Zip, MCC and so on
everything = table.rows.with_columns(
    pl.col(keys).cast(pl.String).fill_null("none"), time=table.clock.cast(float)
)


def known(key, wait):
    """For each payment, how many frauds and labels of its `key` were at least `wait` old."""
    totals = everything.select(
        key,
        time=pl.col("time") + wait,
        frauds=pl.col("label").fill_null(0).cum_sum().over(key),
        labels=pl.col("label").cum_count().over(key),
    )
    # With no wait, an exact match would be the payment itself.
    options = {"allow_exact_matches": wait > 0, "check_sortedness": False}
    return everything[[key, "time"]].join_asof(totals, on="time", by=key, **options).fill_null(0)


def colleague_features(whole_table, instant):
    wait, week = 0 if instant else delay, 7 * schedule.day
    features = {}
    for key in keys:
        then = known(key, delay)
        leaky = pl.col("label").mean().over(key)
        features[key] = leaky if whole_table else then["frauds"] / then["labels"]
    for key in table.entities:
        features[f"{key}.recent"] = known(key, wait)["frauds"] - known(key, wait + week)["frauds"]
    return everything.select("^amount$", **features)  # as a pattern, it may match no column


# %% [markdown]
# Now repair the leaks in turn, and then let each back in alone. A random split has another test
# set, whose fraud rate can move AP by itself.
#
# With few frauds, every score is uncertain. The **bootstrap** measures by how much: redraw the test
# set with replacement many times, and keep the middle 95% of the results as an **interval**. One
# card's frauds tend to be caught or missed together, so `compare` redraws whole cards.

# %%
from functools import cache

random_split = dealt_at_random(split, seed)


@cache
def colleague_score(whole_table=False, instant=False, random=False):
    chosen = random_split if random else split
    predicted = test_scores(colleague_features(whole_table, instant)[chosen.at], chosen)
    tested = chosen.test_rows
    return evaluation.compare(tested["label"], {"model": predicted}, tested[payer])["model"]


repairs = {
    "as handed over": colleague_score(whole_table=True, instant=True, random=True),
    "encode as of the time": colleague_score(instant=True, random=True),
    "and wait for labels": colleague_score(random=True),
    "and split by time": colleague_score(),
}
alone = {
    "whole-table encoding": colleague_score(whole_table=True),
    "instant labels": colleague_score(instant=True),
    "random split": colleague_score(random=True),
    "no leak": colleague_score(),
}

# %%
title = payments.title(
    "Most of the wonderful score is leak, and any one leak inflates it",
    "The colleague's model, with and without each leak",
)
canvas, (left, right) = plots.figure(title, 2, 3, sharex=True)
plots.intervals(left, repairs, "average precision")
plots.intervals(right, alone, "average precision")
left.set(title="Repaired one after another", xlim=(-0.08, 1))
right.set(title="Each leak alone")
plots.show(canvas, f"{title}. Average precision, with intervals, for each version.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** the leaks overlap, so the first repair takes away far less than that
# leak adds alone. A modest drop does not show that the rest is sound.
# The last two leaks feed on bursts. Instant labels reveal that one has begun, and a random split
# lets XGBoost memorise part of it.

# %% tags=["claims"]
steps = [estimate.value for estimate in repairs.values()]
assert steps[0] > 0.75 and steps[0] > 3 * steps[-1]
assert steps[0] - steps[1] < (steps[0] - steps[-1]) / 3
assert all(alone[name].low > alone["no leak"].high for name in list(alone)[:3])
assert frauds_known_then(day_paid, was_fraud, 7)[6] == 1
card_day = pl.struct("card", pl.col("time").dt.date())
trained = table.rows[random_split.at[random_split.training]].filter(label=1).select(card_day)
shared = card_day.is_in(trained.to_series().implode()).mean()
assert random_split.test_rows.filter(label=1).select(shared).item() > 0.3

# %% [markdown]
# ## History features
#
# A burst's labels are late, but the burst shows at once. **History features** summarise the earlier
# payments of a card or merchant, and most need no label. A name says whose past is read, and then
# what:
#
# | Kind | Example |
# |---|---|
# | Pace, over an hour, day, week and month | `card.payments_1d` |
# | Amount against habit | `card.amount_over_usual` |
# | Novelty: when was this card last here? | `card.merchant.since_last` |
# | Known fraud | `merchant.frauds_30d` |
#
# These are already graph features. Draw each payment as an edge from its card to its merchant, and
# every one of them summarises the edges at one end: it looks **one hop** away.
#
# A **precision-recall curve** shows every threshold at once, and AP is the area under it.

# %%
with_history = row_only.hstack(history_features(table, schedule.windows, split.at))
scores["with history"] = test_scores(with_history, split)
level = evaluation.compare(fraud, scores, test[payer])

title = payments.title(
    "History features lift the whole curve", "XGBoost with and without history features"
)
canvas, axes = plots.figure(title)
for (name, score), line in zip(scores.items(), ("--", "-"), strict=True):
    precision, recall, _ = precision_recall_curve(fraud, score)
    axes.plot(recall[:-1], precision[:-1], line, label=f"{name}: AP {level[name]}")
axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)
plots.show(canvas, f"{title}. Two precision-recall curves.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** this one hop, which fraud teams call velocity counts, is the course's
# largest gain, because these thieves work in bursts. Beating the row-only model proves little: a
# GNN must find something beyond that hop.

# %% [markdown]
# Given a model to measure `against`, `compare` takes the difference on the same draws. Two models'
# own intervals can overlap even when one is reliably ahead.

# %%
gain = evaluation.compare(fraud, scores, test[payer], against="row only")["with history"]
by_row = evaluation.compare(fraud, scores, np.arange(len(test)))["with history"]
print(f"Gain from history features: {gain:+.3f}")
print(f"AP, redrawing each {payer}: {level['with history']}")
print(f"AP, redrawing single payments, as if they were independent: {by_row}")

# %% tags=["claims"]
assert level["with history"].value > 4 * level["row only"].value and gain.low > 0.25
by_card = level["with history"]
assert by_card.high - by_card.low > 1.3 * (by_row.high - by_row.low)

# %% [markdown]
# ## What the team gets
#
# AP covers every threshold, but the team works at one: it reviews each day's top alerts, up to its
# **review capacity**. But a likely fraud of 4 dollars may matter less than an unlikely one of 900.
# With $p$ the probability of fraud:
#
# $$\text{expected loss} = p \times \text{amount}$$
#
# A review is worth that, less its own cost. Scores must be probabilities, so we trained with
# weights that undo the sampling.
#
# ### Stretch: rank by expected loss (10 minutes)
# `probability` and `amount` are NumPy arrays of one day's payments. Return a Boolean array that
# marks the most valuable reviews: at most `capacity`, and only those worth more than nothing.


# %% tags=["exercise"]
def worth_reviewing(probability, amount, capacity, cost):
    # HINT: `np.argsort(-worth)[:capacity]` gives the positions of the best. Mark those.
    # BEGIN SOLUTION
    worth = probability * amount - cost
    chosen = np.zeros(len(worth), bool)
    chosen[np.argsort(-worth)[:capacity]] = True
    return chosen & (worth > 0)
    # END SOLUTION


worth_reviewing = check(worth_reviewing)

# %% [markdown]
# We count as **money saved** the amounts of the reviewed frauds, less 5 (on the bank, dollars) a
# review. A table with no amounts gets 100 for every payment.

# %%
from fraudlab.evaluation.reviews import review_days, usual_capacity

day, baseline = review_days(table, split.at[split.test]), scores["with history"]
amount = test["amount"].fill_null(0).to_numpy() if "amount" in test else np.full(len(test), 100)
capacity = usual_capacity(table, day)
by_loss = [
    worth_reviewing(baseline[day == d], amount[day == d], capacity, 5) for d in np.unique(day)
]
queues = {
    "row only, by score": evaluation.reviewed(scores["row only"], day, capacity),
    "history, by score": evaluation.reviewed(baseline, day, capacity),
    "history, by expected loss": np.concatenate(by_loss),
}
saved = {name: amount[q & (fraud == 1)].clip(0).sum() - 5 * q.sum() for name, q in queues.items()}
print(
    f"The probabilities add up to {baseline.sum():,.0f} frauds, against {fraud.sum():,.0f} in fact."
)
for name, queue in queues.items():
    print(f"{name:<26}{queue.sum():>7,} reviews find {fraud[queue].sum():>5,.0f} frauds")

title = payments.title("Ranking by expected loss saves the most", "Money saved by three queues")
canvas, axes = plots.figure(title, height=2.2)
plots.bars(
    axes, saved, f"money saved in the test period, at up to {capacity} reviews a day", ",.0f"
)
plots.show(canvas, f"{title}. A bar for each queue.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** the same model saves more with far fewer reviews, by putting large
# amounts first and leaving the queue short on quiet days. It catches fewer frauds, but dearer ones.

# %% [markdown]
# These sums simplify: a real team blocks a card at its first confirmed fraud, and cannot wait until
# midnight to rank the day.
#
# ## One more check: is the test too easy?
#
# Even without leaks, if nearly all the test's fraud is in one town, a good score may mean one
# memorised word. Look for a one-line rule with a high **F1**, which is near 1 only if precision and
# recall both are.

# %%
f1 = 2 * pl.col("label").sum() / (pl.len() + fraud.sum())
one_liners = {key: test.group_by(key).agg(f1=f1)["f1"].max() for key in keys}
easiest = max(one_liners, key=one_liners.get)
print(f"The best rule of the form column == value uses {easiest}: F1 {one_liners[easiest]:.2f}")

# %% tags=["claims"]
assert list(saved.values()) == sorted(saved.values())
assert queues["history, by expected loss"].sum() < 0.7 * queues["history, by score"].sum()
assert one_liners[easiest] < 0.3
by_score, by_loss = (fraud[queue].sum() for queue in list(queues.values())[1:])
assert by_loss < by_score

# %% [markdown] tags=["bank"]
# **On the simulated bank** no single value gives the test away, even with hindsight.

# %% [markdown]
# ## The answer
#
# Do not switch the colleague's model on: its test gave it labels that it will not have. The
# baseline is **XGBoost with history features**, split by time and measured in AP.
# [Lesson 03](03_tabular_to_graph.ipynb) looks beyond the first hop.
#
# ## When not to use this
#
# - **A fixed delay** is a simplification. Real labels arrive over weeks, and some never do. If you
#   have report dates, use them in the as-of join.
# - **Intervals by card** leave out the luck of training, and are too narrow when one ring hits many
#   cards. Try several seeds and periods before believing a small gain.
# - **History features** say little about a new card, and must be computed in the same way, and in
#   time, when the model is live.
# - **A learnt model** needs labels. For an attack that began this morning, write a rule.

# %% [markdown] tags=["quiz"]
# Q: The same model is tested at two banks, and ranks equally well at both. Fraud is ten times rarer
#   at the second. What do you expect there?
# - A lower ROC AUC, and about the same AP
#   Why: It is the other way round: ROC AUC does not depend on how rare fraud is.
# - A lower ROC AUC, and a lower AP
#   Why: AP does fall, but ROC AUC compares one fraud with one legitimate payment at a time.
# + About the same ROC AUC, and a lower AP
#   Why: Each fraud now has ten times as many legitimate payments above it, which lowers precision
#   and leaves ROC AUC alone.
#
# Q: Labels take seven days, and you split by time. Which of these features leaks?
# - The card's number of payments in the last hour
#   Why: These payments are recent, but counting them needs no label.
# + The card's number of frauds in the last three days
#   Why: Nobody has reported those frauds yet, and a split by time does nothing about that.
# - The merchant's fraud rate in the month that ended a week ago
#   Why: Every label of that month is at least seven days old, so it has arrived.
#
# Q: A test set has 200 frauds, in bursts on 20 cards. You bootstrap by redrawing single payments.
#   What is wrong with the interval?
# + It is too narrow, as a burst is caught or missed whole
#   Why: The test holds nearer 20 independent pieces of evidence than 200, so redraw cards.
# - It is too wide, as some payments are drawn twice
#   Why: Every bootstrap does that. The trouble is that these payments are not independent.
# - Nothing, provided that you make enough draws
#   Why: More draws only pin down the ends of the wrong interval.
#
# Q: A review costs 5 dollars, and there is time for one more. Which payment is most worth it?
# - 4 dollars, with a 90% chance of fraud
#   Why: It saves 3.60 on average, which does not pay for the review.
# - 40 dollars, with a 50% chance of fraud
#   Why: It saves 20 on average. Another saves more.
# + 900 dollars, with a 5% chance of fraud
#   Why: Probability times amount is 45 dollars, the most of the four.
# - 2,000 dollars, with a 0.1% chance of fraud
#   Why: It saves only 2 on average: the amount must be multiplied by the chance.

# %% [markdown]
# ## Further reading
#
# - Le Borgne et al., *Fraud Detection Handbook*: validation with a label delay, history features,
#   and precision at capacity counted by card. This lesson's evaluation follows its lead.
# - The scikit-learn user guide, *Common pitfalls and recommended practices*, on data leakage.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Train, validate, test (15 minutes): Train on the past and test on the future, with a gap as long
#   as the label delay between them.
# - How good is a score? (11 minutes): When fraud is rare, accuracy rewards doing nothing and ROC
#   AUC hides the false positives. Use average precision.
# - The wonderful score (22 minutes): Whole-table encoding, instant labels and a random split each
#   inflate a score. Compute every feature as of the payment, and split by time.
# - History features (10 minutes): A burst's labels come late, but the burst is visible at once.
#   History features are one-hop graph features, and the largest gain in the course.
# - What the team gets (8 minutes): The team works at its review capacity. Ranking by expected loss
#   saves more than ranking by score.
# - One more check: is the test too easy? (3 minutes): A score can be free of leaks and still mean
#   little. Look for a one-line rule that gives the test set away.
# - The answer (6 minutes): The wonderful score was mostly leak. The baseline that every later model
#   must beat is XGBoost with history features.
# ### Misconceptions
# - *"A split by time rules out leaks."* In the panel "Each leak alone", whole-table encoding and
#   instant labels both inflate a score that is split by time.
# - *"The score barely fell when I fixed that leak, so the rest is sound."* In the panel "Repaired
#   one after another", the first repair changes little because two leaks remain.
# - *"The baseline uses no graph."* History features summarise the edges at a payment's two ends.
#   A network must add something beyond that first hop.
# ### Discussion
# - A colleague reports a very high AP. What are your first three questions? *Listen for:* how the
#   rows were split, when each feature's labels were known, and the fraud rate of the test set.
# - Should the bank always rank by expected loss? *Listen for:* a small fraud may be a thief testing
#   a card; blocking a card saves later payments too; the scores must be probabilities.
# ### What to cut
# - One more check: is the test too easy? (3 minutes).
# - The exercise "average precision": type it together (3 minutes).
# - The code of the as-of join: run it without discussing it (5 minutes).
