# %% [markdown]
# # 02 · A baseline you can trust
#
# > *"A colleague's model has a wonderful test score. Can we switch it on? If not, what is the best
# > we can do without a graph?"*
#
# A graph model is worth its trouble only if it beats a good model without one, on a test that you
# can believe. This lesson builds that test, and that model: the **baseline**.
#
# After this lesson you will be able to:
#
# - measure a fraud model in precision and money, with an interval;
# - find three leaks that inflate a score, and measure each;
# - build history features that use only what was known at the time;
# - set the baseline that every later model must beat.
#
# **Before you start:** [lesson 01](01_preprocessing.ipynb), for target encoding, ROC AUC and
# Polars.
# **Time:** 75 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
from datetime import timedelta

import numpy as np
import polars as pl

from fraudlab import evaluation, plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.hardware import describe_hardware

bank = load_bank(data, rows, seed)
table = bank.table
print(describe_hardware(device))

# %% [markdown]
# ## Fit, validate, test
#
# We split by time, as in lesson 01, but with more care. The first quarter of the rows, the
# **initial window**, only supplies history, so that the first fitting rows have a past. We fit on
# what follows, choose settings on the last months of 2018, and test on 2019.
#
# The label delay is seven days, so a model that starts work on 1 January cannot have learnt from
# the week before. We leave a gap of that length before the validation and test periods. For speed,
# fitting and validation keep every fraud but only a sample of the legitimate payments, each
# weighted to stand for those left out. The test keeps all.
#
# Later lessons use the same `split`:
#
# | Name | Holds |
# |---|---|
# | `split.at` | The table positions of the rows that were kept, for which we compute features |
# | `split.fitting`, `.validation`, `.test` | Slices that pick each part out of those rows |
# | `split.test_scores(features)` | Fits XGBoost, and returns each test row's probability of fraud |
#
# XGBoost adds small trees, each correcting those before it, until the error on the validation rows
# stops falling.

# %%
from fraudlab.graphs import plan_schedule
from fraudlab.pipeline.split import split_by_time

schedule = plan_schedule(table)  # its `first_cut` is the end of the initial window
split = split_by_time(table, schedule.first_cut, "2018-09-01", "2019-01-01", seed=seed)
payments, labels, test = table.rows[split.at], split.labels, split.test_rows
fraud = labels[split.test]

for name in ("fitting", "validation", "test"):
    part = payments[getattr(split, name)]
    period = f"{part['time'].min():%Y-%m-%d} to {part['time'].max():%Y-%m-%d}"
    print(f"{name:<11}{period} {len(part):>8,} payments {part['label'].sum():>5} frauds")

# %% [markdown]
# ## Rules, and how to score them
#
# Fraud teams start with rules. Each rule that fires adds points, and the payments with most points
# become alerts. To give the rules a fair chance, we take their thresholds from the fitting period
# and let a logistic regression set the points, so that overlapping rules do not count twice.

# %%
from sklearn.linear_model import LogisticRegression

past = payments[split.fitting]
by_mcc = past.group_by("MCC").agg(frauds=pl.col("label").sum(), rate=pl.col("label").mean())
risky = by_mcc.filter(pl.col("frauds") >= 5, pl.col("rate") > 2 * past["label"].mean())["MCC"]
row_rules = payments.select(
    large=pl.col("amount") > past["amount"].quantile(0.8),
    very_large=pl.col("amount") > past["amount"].quantile(0.98),
    tiny=pl.col("amount").is_between(0, 5),
    # A categorical column must be cast before it is searched. "(?i)" ignores case.
    online=pl.col("Use_Chip").cast(pl.String).str.contains("(?i)online"),
    wrong_details=pl.col("Errors").cast(pl.String).str.contains("(?i)bad"),
    risky_trade=pl.col("MCC").is_in(risky.implode()),  # `implode` makes a series one list
).fill_null(False)


def rule_scores(fired):
    points = LogisticRegression().fit(fired[split.fitting], labels[split.fitting]).coef_[0]
    print(", ".join(f"{name} {p:+.1f}" for name, p in zip(fired.columns, points, strict=True)))
    return fired[split.test].to_numpy() @ points


scores = {"rules, row only": rule_scores(row_rules)}

# %% [markdown]
# Those are the points for each rule. How good is their total? You have met ROC AUC. **Accuracy** is
# the share of payments classed correctly. **Precision** is the share of alerts that are fraud, and
# **recall** the share of frauds that raise an alert.
#
# ### Exercise: average precision (5 minutes)
# Walk down the payments from the highest score. At each fraud, note the precision so far. The mean
# of those notes is the **average precision** (AP), the course's main measure. For the order fraud,
# legitimate, fraud it is (1/1 + 2/3) / 2. Both arguments are NumPy arrays, the labels are 1 or 0,
# and no scores tie.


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
# The package's version also handles ties and row weights. Weights let us ask how the same rules
# would score if fraud were as rare as in TabFormer, whose published rate is 0.122%.

# %%
from sklearn.metrics import roc_auc_score

measured = []
for rate in (fraud.mean(), 0.00122):
    weights = np.where(fraud == 1, rate / fraud.mean(), (1 - rate) / (1 - fraud.mean()))
    auc = roc_auc_score(fraud, scores["rules, row only"], sample_weight=weights)
    precision = evaluation.average_precision(fraud, scores["rules, row only"], weights)
    measured.append((auc, precision))
    print(f"Fraud rate {rate:.3%}: never raising an alert has accuracy {1 - rate:.2%}")
    print(f"    the rules have ROC AUC {auc:.3f} and average precision {precision:.3f}")

# %% [markdown]
# Accuracy rewards doing nothing. ROC AUC looks respectable, and does not move when fraud gets
# rarer, although the analysts now meet far more false alerts for each fraud. Average precision
# falls, as it should. The AP of a random ranking is about the fraud rate, so never compare AP
# between data sets with different rates, this bank and TabFormer included.

# %% tags=["claims"]
assert fraud.mean() < 0.01
assert measured[0][0] > 0.68 and abs(measured[0][0] - measured[1][0]) < 1e-4
assert measured[1][1] < 0.6 * measured[0][1] < 0.06
assert np.isclose(average_precision_by_hand(np.array([1, 0, 1]), np.array([3, 2, 1])), 5 / 6)

# %% [markdown]
# ## The wonderful score
#
# Your colleague gave XGBoost the amount, the hour, a target encoding of each id and category, and
# the number of frauds on the card and at the merchant in the previous week. That recipe holds three
# leaks:
#
# 1. **In-fold encoding.** Fraud rates are taken over the whole table before it is split, so each
#    payment's own label is inside its features, even in the test set.
# 2. **Instant labels.** "Frauds in the previous week" counts frauds that nobody has reported yet.
# 3. **A random split.** The model is fitted on payments from the very days that it is tested on.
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
# For each of one card's payments, count the card's frauds that were known when it was made: those
# at least `delay` old. In the drawing, the payment on day 16 follows three frauds and knows of one.
#
# `times` and `labels` are NumPy arrays in time order, and `delay` is a number above zero. Return an
# array with one count per payment. A loop will do. To go without one, `np.searchsorted(times, t,
# "right")` counts the times up to and including `t`, and with `"left"` those strictly before it;
# `t` may be an array.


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
# it became known, and give each payment the latest total stamped at or before its own time. Polars
# calls it `join_asof`, and `cum_sum().over(key)` is the running total for each value of `key`. We
# use them to build the colleague's features, with a switch for each of the first two leaks.

# %%
keys = table.entities + table.categorical  # card, merchant, and columns such as Zip and MCC
everything = table.rows.with_columns(pl.col(keys).cast(pl.String).fill_null("none"))
WEEK, AT_ONCE = timedelta(days=7), timedelta(seconds=1)


def known(key, delay):
    """For each payment, how many frauds and labels of its `key` were at least `delay` old."""
    totals = everything.select(
        key,
        time=pl.col("time") + delay,
        frauds=pl.col("label").cum_sum().over(key),
        labels=pl.col("label").cum_count().over(key),
    )
    joined = everything[[key, "time"]].join_asof(totals, on="time", by=key, check_sortedness=False)
    return joined.fill_null(0)


def colleague_features(in_fold, instant):
    columns = {"amount": pl.col("amount"), "hour": pl.col("time").dt.hour()}
    for key in keys:
        if in_fold:
            columns[key] = pl.col("label").mean().over(key)
        else:
            then = known(key, WEEK)
            columns[key] = then["frauds"] / then["labels"]
    delay = AT_ONCE if instant else WEEK
    for key in table.entities:
        columns[f"{key}.recent"] = known(key, delay)["frauds"] - known(key, delay + WEEK)["frauds"]
    return everything.select(**columns)


# %% [markdown]
# For the third leak we deal the payments after the initial window at random, into parts of about
# the same sizes as before. The code is bookkeeping, which you can skip.

# %%
from fraudlab.evaluation.sampling import sample_legitimate
from fraudlab.pipeline.split import Split

start = table.rows_before(schedule.first_cut)
dealt = start + np.random.default_rng(seed).permutation(len(table) - start)
held_out, rest = dealt[: len(test)], dealt[len(test) :]
kept, weights = sample_legitimate(
    table.rows["label"].to_numpy()[rest], 1 / split.weights.max(), seed
)
random_split = Split(
    table.rows,
    at=pl.Series(np.append(rest[kept], held_out)),
    weights=np.append(weights, np.ones(len(held_out))),
    fitting=split.fitting,
    validation=slice(split.fitting.stop, len(kept)),
    test=slice(len(kept), None),
)

# %% [markdown]
# Now repair the leaks one after another. Then, starting from the honest version, let each one back
# in alone. The trees' settings never change.

# %%
from functools import cache


@cache
def colleague_score(in_fold=False, instant=False, random=False):
    chosen = random_split if random else split
    predicted = chosen.test_scores(colleague_features(in_fold, instant)[chosen.at], seed, device)
    tested = chosen.test_rows
    return evaluation.compare(tested["label"], {"trees": predicted}, tested["card"])["trees"]


repairs = {
    "as handed over": colleague_score(in_fold=True, instant=True, random=True),
    "encode as of the time": colleague_score(instant=True, random=True),
    "and wait for labels": colleague_score(random=True),
    "and split by time": colleague_score(),
}
alone = {
    "in-fold encoding": colleague_score(in_fold=True),
    "instant labels": colleague_score(instant=True),
    "random split": colleague_score(random=True),
    "no leak": colleague_score(),
}
canvas, (left, right) = plots.figure(
    "Most of the wonderful score is leak, and any one leak inflates it", 2, 3, sharex=True
)
plots.intervals(left, repairs, "Average precision")
plots.intervals(right, alone, "Average precision")
left.set(title="Repaired one after another", xlim=(-0.08, 1))
right.set(title="Each leak alone")
plots.show(canvas, "Average precision collapses as three leaks are repaired; each alone lifts it.")

# %% [markdown]
# Each line is a 95% interval, the range that luck in the test set could explain; we come to it
# below. The leaks overlap, so one repair can change little while another leak remains. A small drop
# does not show that the rest is sound.
#
# The last two leaks feed on the same fact: fraud comes in bursts on one card. Instant labels tell
# the model that a burst has begun. A random split puts part of the burst among the fitting rows,
# where the trees memorise it. The next cell counts how often that happens.

# %%
card_day = pl.struct("card", pl.col("time").dt.date())  # two columns packed into one value
shared_burst = {}
for name, chosen in {"random split": random_split, "split by time": split}.items():
    fitted = table.rows[chosen.at[chosen.fitting]].filter(label=1).select(card_day).to_series()
    found = chosen.test_rows.filter(label=1).select(card_day.is_in(fitted.implode()).mean())
    shared_burst[name] = found.item()  # the frame's only value
    print(f"{name}: {found.item():.0%} of test frauds share a card and day with a fitted fraud")

# %% tags=["claims"]
steps = [estimate.value for estimate in repairs.values()]
assert steps[0] > 0.75 and steps[0] > 3 * steps[-1]
assert steps[0] - steps[1] < (steps[0] - steps[-1]) / 3
assert all(alone[name].low > alone["no leak"].high for name in list(alone)[:3])
assert shared_burst["random split"] > 0.3 and shared_burst["split by time"] == 0
assert frauds_known_then(day_paid, was_fraud, 7)[6] == 1

# %% [markdown]
# ## History features
#
# We must wait for a burst's labels, but we can see the burst itself at once. The history features
# of lesson 00 summarise the earlier payments of a card or merchant, and most need no label.
#
# ### Exercise: payments in a window (5 minutes)
# For each of one card's payments, count the card's payments in the `window` before it. Include one
# that is exactly `window` old. Payments at the same instant do not see each other, or themselves.
# `times` is a sorted NumPy array and `window` is a number. Return an array with one count per
# payment.


# %% tags=["exercise"]
def payments_in_window(times, window):
    # HINT: `np.searchsorted(times, t, "left")` counts the payments strictly before `t`. Subtract.
    # BEGIN SOLUTION
    return np.searchsorted(times, times, "left") - np.searchsorted(times, times - window, "left")
    # END SOLUTION


payments_in_window = check(payments_in_window)

# %% [markdown]
# The package does the same with running totals for every card, merchant and category:
#
# | Function | Features | Example |
# |---|---|---|
# | `row_features` | The payment; its categories' shares and fraud rates | `MCC.fraud_rate` |
# | `history_features` | Pace, over an hour, day, week and month | `card.payments_1d` |
# | | Amount against habit | `card.amount_over_usual` |
# | | Novelty: has this card been here before? | `card.Zip.since_last` |
# | | Known fraud | `merchant.frauds_30d` |
#
# A name says whose past is read, then what: `card.Zip.since_last` is the seconds since this card
# last paid in this zip. Some values drift with the date, such as a card's age or a category's
# all-time fraud rate. Those are rounded to a power of two, or the trees would use them to memorise
# the dates of old attacks.
#
# Check the package against your two functions, on the card with most fraud. `table.clock` is each
# row's time in seconds.

# %%
from fraudlab.features import history_features, row_features

worst = table.rows.filter(label=1)["card"].mode().cast(pl.String).min()
at = (table.rows["card"] == worst).arg_true()  # the positions of its rows
times, its_labels = table.clock.gather(at).to_numpy(), table.rows["label"].gather(at).to_numpy()
packaged = history_features(table, schedule.windows, at)
by_hand = {
    "card.payments_1d": payments_in_window(times, 86_400),
    "card.frauds": frauds_known_then(times, its_labels, table.mapping.delay),
}
agree = {name: np.array_equal(packaged[name], values) for name, values in by_hand.items()}
agree

# %% [markdown]
# ## Three models, with and without history
#
# We give each model two sets of features: the row only, like lesson 00's row model, and the row
# with history. The rules get history too: the things an analyst would look up. The features hold
# NaN where there is no past, and `fill_nan(None)` makes it null, since Polars counts NaN as larger
# than any number.

# %%
row_only = row_features(table, split.at)
with_history = row_only.hstack(history_features(table, schedule.windows, split.at))
history_rules = with_history.fill_nan(None).select(
    new_merchant=pl.col("card.merchant.payments") == 0,
    recent_merchant=pl.col("card.merchant.since_first") < 7 * 86_400,
    new_town=pl.col("card.Merchant_City.since_first").fill_null(0) < 86_400,
    busy_hour=pl.col("card.payments_1h") >= 1,
    busy_day=pl.col("card.payments_1d") >= 3,
    above_habit=pl.col("card.amount_over_usual") > 1,  # in logs: about 2.7 times the usual
    dear_day=pl.col("card.amounts_1d_over_usual") > 1,
    merchant_hit=pl.col("merchant.fraud_rate_30d") > 0.05,
)
scores["rules, history"] = rule_scores(row_rules.hstack(history_rules.fill_null(False)))

# %% [markdown]
# Logistic regression is often made to lose by being fed raw columns. Ours gets long tails
# compressed, a flag for each missing value ("never been here" is a signal), standard scales, and
# each column's absolute value so that its effect can bend. Its penalty is chosen on validation
# data.

# %%
import polars.selectors as cs
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def logistic_scores(features):
    # `cs.contains` picks columns by name. Rates are too small for `arcsinh` until scaled up.
    per_mille = features.with_columns(cs.contains("fraud_rate", "share") * 1000)
    x = np.arcsinh(per_mille.to_numpy())  # like a logarithm, but defined at zero and below
    prepare = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    x = prepare.fit(x[split.fitting]).transform(x)
    x = np.hstack([x, np.abs(x)])
    # No weights: sampling the legitimate payments shifts the intercept, which ranking ignores.
    models = [LogisticRegression(alpha=alpha, max_iter=500) for alpha in (100, 10, 1)]
    tried = [m.fit(x[split.fitting], labels[split.fitting]).decision_function(x) for m in models]
    late = split.validation
    best = max(
        tried,
        key=lambda s: evaluation.average_precision(labels[late], s[late], split.weights[late]),
    )
    return best[split.test]


for name, features in {"row only": row_only, "history": with_history}.items():
    scores[f"logistic, {name}"] = logistic_scores(features)
    scores[f"XGBoost, {name}"] = split.test_scores(features, seed, device)

# %% [markdown]
# The trees need none of that preparation.
#
# A test year holds only hundreds of frauds, so every score is uncertain. The **bootstrap** measures
# by how much: redraw the test set with replacement many times, and keep the middle 95% of the
# results as an **interval**. The frauds in a burst are caught or missed together, so `compare`
# redraws whole cards. With `against`, it measures the difference between two models on the same
# draws. That is the interval to judge a gain by: two models' own intervals can overlap when one is
# reliably ahead.

# %%
order = [f"{m}, {f}" for f in ("row only", "history") for m in ("rules", "logistic", "XGBoost")]
results = evaluation.compare(fraud, {name: scores[name] for name in order}, test["card"])
canvas, axes = plots.figure("History features matter more than the choice of model")
plots.intervals(axes, results, "Average precision in 2019, with 95% intervals by card")
plots.show(canvas, "All three models score low on the row alone, and far higher with history.")

finalists = {name: scores[name] for name in order[3:]}
baseline = scores["XGBoost, history"]
by_row = evaluation.compare(fraud, {"trees": baseline}, np.arange(len(test)))["trees"]
gaps = evaluation.compare(fraud, finalists, test["card"], against="XGBoost, history")
print(f"XGBoost with history, redrawing cards:    {results['XGBoost, history']}")
print(f"XGBoost with history, redrawing payments: {by_row}")
for name in order[3:5]:
    print(f"{name}, less XGBoost: {gaps[name]:+.3f}")

# %% [markdown]
# Every model with history beats every model without it. With only hundreds of frauds to learn
# from, a carefully prepared logistic regression is about as good as the trees. Redrawing single
# payments gives too narrow an interval: it counts one burst as several independent pieces of
# evidence.

# %% tags=["claims"]
assert all(agree.values())
value = {name: estimate.value for name, estimate in results.items()}
assert min(results[name].low for name in order[3:]) > max(results[name].high for name in order[:3])
assert value["XGBoost, history"] - value["XGBoost, row only"] > 1.3 * np.ptp(
    list(value.values())[3:]
)
assert gaps["logistic, history"].high > 0 and abs(gaps["logistic, history"].value) < 0.08
by_card = results["XGBoost, history"]
assert by_card.high - by_card.low > 1.3 * (by_row.high - by_row.low)

# %% [markdown]
# ## What the team gets
#
# Average precision covers every possible threshold, but the team works at one. As in lesson 00, we
# review each day's highest scores up to the review capacity, and count as **money saved** the
# amounts of the reviewed frauds, less \$5 a review.

# %%
day, amount = test["time"].dt.date().to_numpy(), test["amount"].to_numpy()
capacity = bank.review_capacity
print(f"{capacity} alerts a day; fraud cost ${amount[fraud == 1].clip(0).sum():,.0f} in the year\n")
print(f"{'':<20}{'ROC AUC':>8}{'precision':>11}{'recall':>8}{'saved, $':>10}")
outcome = {}
for name, score in ({n: scores[n] for n in order} | {"all frauds first": fraud}).items():
    alert, auc = evaluation.reviewed(score, day, capacity), roc_auc_score(fraud, score)
    precision, recall = fraud[alert].mean(), alert[fraud == 1].mean()
    saved = evaluation.money_saved(fraud, score, day, amount, capacity)
    outcome[name] = {"precision": precision, "saved": saved}
    print(f"{name:<20}{auc:>8.3f}{precision:>11.1%}{recall:>8.1%}{saved:>10,.0f}")

# %%
capacities = np.unique(np.ceil(capacity * np.array([0.15, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6])))
canvas, axes = plots.figure("Past a point, more reviews cost more than they save")
curves = {
    name: [evaluation.money_saved(fraud, score, day, amount, k) for k in capacities]
    for name, score in finalists.items()
}
for (name, saved), line in zip(curves.items(), (":", "--", "-"), strict=True):
    axes.plot(capacities, saved, line, label=name)
axes.axvline(capacity, color=plots.LEGITIMATE, linewidth=1, label="review capacity")
axes.set(xlabel="Alerts reviewed a day", ylabel="Money saved in 2019 (dollars)")
axes.yaxis.set_major_formatter("{x:,.0f}")
axes.legend()
plots.show(canvas, "Money saved by three models rises with daily alerts, peaks, and then falls.")

# %% [markdown]
# The table's precision is **precision at capacity**: the share of the reviewed payments that are
# fraud. It is low even for a ranking with all frauds first, because most days hold fewer frauds
# than reviews. Read the models' precision and recall against that ceiling. It is no ceiling on
# money, since it ignores amounts. In money, the three models with history are fairly close, and the
# trees need not come first.
#
# These sums are a simplification: a real team blocks a card at its first confirmed fraud, and
# cannot wait until midnight to rank the day.
#
# ### Stretch: review by value (10 minutes)
# A review is worth `probability * amount - cost`. `probability` and `amount` are NumPy arrays of
# one day's payments. Return a Boolean array that marks the most valuable reviews: at most
# `capacity`, and only those worth more than nothing.


# %% tags=["exercise"]
def worth_reviewing(probability, amount, capacity, cost):
    # HINT: `np.argsort(-worth).argsort()` gives each payment's place in the queue, from 0.
    # BEGIN SOLUTION
    worth = probability * amount - cost
    return (np.argsort(-worth).argsort() < capacity) & (worth > 0)
    # END SOLUTION


worth_reviewing = check(worth_reviewing)

# %%
alert = np.concatenate(
    [worth_reviewing(baseline[day == d], amount[day == d], capacity, 5) for d in np.unique(day)]
)
by_value = amount[alert & (fraud == 1)].sum() - 5 * alert.sum()
by_score = evaluation.reviewed(baseline, day, capacity)
print(f"By score: {by_score.sum():,} reviews save ${outcome['XGBoost, history']['saved']:,.0f}")
print(f"By value: {alert.sum():,} reviews save ${by_value:,.0f}")

# %% [markdown]
# The same model saves more with far fewer reviews, by putting large amounts first and leaving the
# queue short on quiet days. This needs scores that are probabilities, which is why the trees
# are fitted with weights that undo the sampling.
#
# ## One more check: is the test too easy?
#
# A score can be free of leaks and still mean little. Others report that in the real TabFormer file
# all the test year's fraud is in Italy, so the one-line rule `Merchant State == "Italy"` reaches an
# **F1** (the harmonic mean of precision and recall) near 0.9. We have not reproduced that. A model
# that scores well there may have learnt one word. Look for such a rule in any test set.

# %%
f1 = 2 * pl.col("label").sum() / (pl.len() + fraud.sum())
one_liners = {key: test.group_by(key).agg(f1=f1)["f1"].max() for key in keys}
easiest = max(one_liners, key=one_liners.get)
print(f"The best rule of the form column == value uses {easiest}: F1 {one_liners[easiest]:.2f}")

# %% tags=["claims"]
assert outcome["all frauds first"]["precision"] < 0.4
assert outcome["rules, history"]["saved"] > 0.75 * outcome["XGBoost, history"]["saved"]
assert np.median(test.group_by(pl.col("time").dt.date()).agg(pl.sum("label"))["label"]) < capacity
assert all(saved[-1] < max(saved) and saved[0] < max(saved) for saved in curves.values())
assert by_value > outcome["XGBoost, history"]["saved"] and alert.sum() < 0.7 * by_score.sum()
assert one_liners[easiest] < 0.3

# %% [markdown]
# No single value gives this bank away, even with hindsight.
#
# ## The answer
#
# Do not switch the colleague's model on: its score came from labels that it will not have. The
# baseline is **XGBoost with history features**. We carry the trees forward because they take new
# columns without preparation, not because they won: logistic regression did about as well. Beating
# a row-only model shows very little. [Lesson 03](03_tabular_to_graph.ipynb) makes the first attempt
# on the baseline.
#
# ## When not to use this
#
# - **A fixed delay** is a simplification. Real labels arrive over weeks, and some never do. If you
#   have the date of each report, use it in the as-of join.
# - **Intervals by card** leave out the luck of training, and are too narrow when one crew hits many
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
#   Why: AP does fall, but ROC AUC compares one fraud with one legitimate payment, however many
#   there are of each.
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
#   Why: Drawing some twice is how any bootstrap works. The trouble is that these payments are not
#   independent.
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
# - Fit, validate, test (5 minutes): Fit on the past and test on the future, with a gap as long as
#   the label delay between them.
# - Rules, and how to score them (14 minutes): When fraud is rare, accuracy rewards doing nothing
#   and ROC AUC hides the false alerts. Use average precision, and compare it only at equal fraud
#   rates.
# - The wonderful score (21 minutes): In-fold encoding, instant labels and a random split each
#   inflate a score. Compute every feature as of the payment, and split by time.
# - History features (11 minutes): A burst's labels come late, but the burst itself is visible at
#   once. Counts of earlier payments need no label.
# - Three models, with and without history (9 minutes): History features matter more than the choice
#   of model. Frauds come in bursts, so an interval must redraw whole cards.
# - What the team gets (6 minutes): The team works at one threshold, its review capacity. Report
#   precision and money there, beside what a perfect ranking would get.
# - One more check: is the test too easy? (3 minutes): A score can be free of leaks and still mean
#   little. Look for a one-line rule that gives the test set away.
# - The answer (6 minutes): The wonderful score was mostly leak. The baseline that every later model
#   must beat is XGBoost with history features.
# ### Misconceptions
# - *"A split by time rules out leaks."* In the panel "Each leak alone", in-fold encoding and
#   instant labels both inflate a score that is split by time.
# - *"The score barely fell when I fixed that leak, so the rest is sound."* In the panel "Repaired
#   one after another", the first repair changes little because two leaks remain.
# - *"The trees are the baseline because they are the best model."* The printed interval for
#   logistic regression less XGBoost reaches above zero. It is the history features that make the
#   baseline strong.
# ### Discussion
# - A colleague reports a very high AP. What are your first three questions? *Listen for:* how the
#   rows were split, when each feature's labels were known, and the fraud rate of the test set.
# - The figure of money saved peaks and then falls. Should the bank set its review capacity at the
#   peak? *Listen for:* the peak depends on the cost of a review; blocking a card saves later
#   payments too; false alerts annoy customers; it was found on the test year.
# ### What to cut
# - One more check: is the test too easy? (3 minutes).
# - The exercise "payments in a window", which is much like the one before: run its cell unanswered
#   (5 minutes).
# - The code of the as-of join, the random split and the logistic regression: run without discussing
#   (7 minutes).
