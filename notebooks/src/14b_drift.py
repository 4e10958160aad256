# %% [markdown]
# # 14b · Drift, shadow scoring and promotion
#
# > *"Customers are ringing about small charges from shops that they have never heard of, and the
# > model flagged few of them. Should we retrain on the last 90 days? And how do we know that the
# > new model is better before we let it decide what the analysts see?"*
#
# A model describes the fraud of the months that it was trained on, and thieves move on. This lesson
# follows one model through a year.
#
# After this lesson you will be able to:
#
# - measure a model's decay, and say what a monitor without labels can and cannot notice;
# - retrain XGBoost and a GNN, with only the labels that were known at the time;
# - try a new model beside the old one, and promote or refuse it by a rule fixed in advance;
# - feed the analysts' verdicts back, and say what they leave out.
#
# **Before you start:** [lesson 06c](06c_money_laundering.ipynb) for the temporal network and
# [lesson 14](14_real_time.ipynb) for the live scorer.
# **Time:** 65 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import fraudlab
from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab_support.drift import with_cramming
from fraudlab.evaluation import average_precision, compare, money_saved, reviewed
from fraudlab.features.temporal_graph import TemporalGraph, plan_windows
from fraudlab.graphs import plan_schedule
from fraudlab.hardware import describe_hardware
from fraudlab.models.temporal.untrained import untrained_temporal
from fraudlab.models.training import Examples, TrainingSettings, fit_network
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.pipeline import Model
from fraudlab.pipeline.featurizer import Featurizer
from fraudlab.pipeline.networks import reader_of
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer

print(describe_hardware(device))

# %% [markdown]
# ## A year in which something changes
#
# **Drift** is any change between the data that a model learnt from and the data that it scores. Our
# bank changes too slowly to show much in a year, so we plant a change. From April 2019, gangs take
# up **cramming**: they open an online shop, charge one modest price to a list of bought cards, and
# close. No card shows a burst of payments, and a fifth of the victims never notice. Honest shops
# have been opening all along, and some of them also bill one price in batches. A planted change
# cannot tell you how fast real models decay, only what to do when one does.
#
# The **champion** is the model in charge, and a **challenger** is one that might replace it. A
# challenger first runs in **shadow**: it scores every payment, and its scores are recorded but not
# acted on.

# %%
JANUARY, APRIL, JULY, OCTOBER, END = *(f"2019-{m:02}-01" for m in (1, 4, 7, 10)), "2020-01-01"
DAY = 86_400
bank = with_cramming(load_bank(data, rows, seed), begins=APRIL)
table, capacity, delay = bank.table, bank.review_capacity, bank.table.mapping.delay

lanes = [
    ("champion", "2018-04-01", JANUARY, "trains on all the past", plots.CARD),
    ("champion", JANUARY, OCTOBER, "decides what is reviewed", plots.SERIES[5]),
    ("January's challenger", "2018-10-01", JANUARY, "90 days", plots.CARD),
    ("January's challenger", JANUARY, APRIL, "shadow", plots.LEGITIMATE),
    ("July's challengers", "2018-04-01", JULY, "train on all the past, or on 90 days", plots.CARD),
    ("July's challengers", JULY, OCTOBER, "shadow", plots.LEGITIMATE),
    ("July's challengers", OCTOBER, END, "decides?", plots.SERIES[5]),
    ("cramming", APRIL, END, "new to the champion", plots.FRAUD),
]
canvas, axes = plots.figure("A challenger is judged on the quarter after its training", height=2.7)
for lane, since, until, text, color in lanes:
    since, until = table.clock_at(since) / DAY, table.clock_at(until) / DAY
    bar = axes.barh(lane, until - since, 0.6, since, color=color, edgecolor="white")
    axes.bar_label(bar, [text], label_type="center", color="white", size=9, weight="bold")
axes.xaxis_date()
axes.tick_params("x", labelsize=8)
axes.set(ylim=(3.5, -0.5), xlabel="time")
plots.show(canvas, "A timeline. Each challenger trains, then scores in shadow for a quarter.")

# %% [markdown]
# The champion is XGBoost on row and history features. Lesson 14 showed that streamed scores equal
# batch scores, so we can compute every feature in one batch. To save time, before October 2018
# XGBoost gets all the fraud but only a fifth of the other payments, each with a weight of 5.
#
# The cell leaves one entry per kept payment in `features`, in `clock` (its time, in seconds) and in
# `reported` (its label). `method` is the ground truth, which a real bank would not have.

# %%
schedule = plan_schedule(table)
every_clock, every_label = table.clock.to_numpy(), table.rows["label"].to_numpy()
in_full = (every_clock >= table.clock_at("2018-10-01")) | (every_label == 1)
drawn = np.random.default_rng(seed).random(len(table)) < 0.2
at = pl.Series(np.flatnonzero(in_full | drawn))

featurizer = Featurizer(schedule, "history")
every_feature = featurizer.matrix(table)
features, payments = every_feature[at], table.rows[at]
clock, reported, weight = every_clock[at], every_label[at], np.where(in_full[at], 1.0, 5.0)
day, method = clock // DAY, bank.table_truth["fraud_type"].gather(at)
cramming = (method == "cramming").fill_null(False).to_numpy()


def during(since, until):
    return (table.clock_at(since) <= clock) & (clock < table.clock_at(until))


# %% [markdown]
# ### Exercise: choose the training set (5 minutes)
# A label has **matured** once its payment is a label delay old. A **sliding window** is the latest
# stretch of time whose labels have matured, so it moves on as the days pass. Given the array
# `clock` and the time `now`, return a Boolean mask of the rows in a window that lasts for `length`.
# A row exactly `delay` old is in, and one exactly `delay + length` old is out.


# %% tags=["exercise"]
def sliding_window(clock, now, delay, length):
    # HINT: Work out each row's age, and compare it with `delay` and `delay + length`.
    # BEGIN SOLUTION
    age = now - clock
    return (age >= delay) & (age < delay + length)
    # END SOLUTION


sliding_window = check(sliding_window)

# %% [markdown]
# The window has to stop short of today. Last week's frauds have mostly not been reported yet, so a
# window that ran up to today would teach the model that the newest fraud is legitimate.


# %%
def matured(today, days=np.inf):
    return sliding_window(clock, table.clock_at(today), delay, days * DAY)


def fit(chosen, labels=reported):
    rows = features.filter(chosen), labels[chosen], weight[chosen]
    return fit_xgboost(rows, seed=seed, device=device)


models = {"champion": fit(matured(JANUARY))}
scores = {"champion": predict(models["champion"], features)}
alerted = reviewed(scores["champion"], day, capacity)
print(f"The champion learnt from {reported[matured(JANUARY)].sum():,} frauds.")
print(f"The analysts review its {capacity} highest scores each day.")

# %% [markdown]
# ## The champion decays
#
# A month holds too few frauds to measure by, so we follow the average precision (AP) of the year so
# far. Even that wanders with no drift at all. A simulator lets us do what a bank cannot: measure
# again with the cramming left out. The gap is what the new method costs.

# %%
month = payments["time"].dt.month().to_numpy()
so_far = {until: during(JANUARY, END) & (month <= until) for until in range(3, 13)}
worlds = {"without cramming": ~cramming, "as it happened": np.ones_like(cramming)}
running = {}
for name, kept in worlds.items():
    periods = (kept & period for period in so_far.values())
    running[name] = [average_precision(reported[p], scores["champion"][p]) for p in periods]
kinds = {"older methods": (reported == 1) & ~cramming, "cramming": (reported == 1) & cramming}
caught = {name: alerted[kind & during(APRIL, END)].mean() for name, kind in kinds.items()}

canvas, (left, right) = plots.figure("The champion does worse with cramming than without it", 2)
for (name, values), color in zip(running.items(), (plots.LEGITIMATE, plots.CARD), strict=True):
    left.plot(list(so_far), values, "o-", color=color, label=name)
left.set(ylim=(0, 1), ylabel="AP since January", xlabel="month of 2019")
left.legend(loc="lower right")
plots.bars(right, caught, "share reviewed, April to December", ".0%", plots.FRAUD)
plots.show(canvas, "Two lines part in April. Bars show less cramming reviewed than older fraud.")

# %% tags=["claims"]
cost = np.subtract(*running.values())
assert cost[0] == 0 and cost[-1] > 0.06
assert caught["cramming"] < min(0.5, caught["older methods"] - 0.1)

# %% [markdown]
# The champion is not blind to cramming. Its features are fresh even though its training is old, and
# they still say "online, and this card has never been here". But it has no reason to rank such a
# charge near the top. A bank sees only the line "as it happened", a label delay late. Luck can
# imitate a fall in that line, or hide one. Could we know sooner, without labels?
#
# ### Exercise: has the distribution moved? (5 minutes)
# The usual monitor is the **population stability index**. Sort a column into bins. If a bin held a
# share $e$ of the rows in a reference period and holds $f$ now, it adds $(f - e) \ln(f / e)$.
# Return the sum over the bins. You are given two arrays of counts per bin, none of which is zero.


# %% tags=["exercise"]
def stability_index(counts_then, counts_now):
    # HINT: Turn both sets of counts into shares first.
    # BEGIN SOLUTION
    then, now = counts_then / counts_then.sum(), counts_now / counts_now.sum()
    return float(((now - then) * np.log(now / then)).sum())
    # END SOLUTION


stability_index = check(stability_index)

# %% [markdown]
# We compare the first quarter of cramming with the quarter before, in ten bins that were equally
# full then. For scale, we also stage an accident: a system upstream starts sending amounts in
# cents.


# %%
def movement(then, now):
    edges = np.quantile(then, np.linspace(0.1, 0.9, 9))
    counts = (np.bincount(np.searchsorted(edges, each), minlength=10) + 1 for each in (then, now))
    return stability_index(*counts)


amount, calm, drifting = payments["amount"].to_numpy(), during(JANUARY, APRIL), during(APRIL, JULY)
moved = {
    "scores, once cramming begins": movement(*(scores["champion"][q] for q in (calm, drifting))),
    "amounts, once cramming begins": movement(amount[calm], amount[drifting]),
    "amounts, sent in cents": movement(amount[calm], 100 * amount[drifting]),
}
for name, index in moved.items():
    print(f"{name:<31}{index:7.3f}")
print(f"Cramming is {cramming[drifting].mean():.2%} of that quarter's payments.")

# %% tags=["claims"]
assert max(list(moved.values())[:2]) < 0.1 and moved["amounts, sent in cents"] > 1

# %% [markdown]
# Teams commonly investigate an index above 0.1. The broken feed is far beyond that, and you want
# this monitor for such accidents. Cramming stays below it: fraud is so rare that it can change
# completely and leave the distribution of all payments where it was. To see this kind of drift we
# need labels.
#
# ## Shadow scoring, and a refusal
#
# When a shadow period's labels have matured, champion and challenger are measured on the same
# payments, so the luck of the quarter largely cancels. The rule for **promotion**, which makes the
# challenger the champion, is written down first:
#
# 1. Decide once, on a date fixed in advance. Look every day, and luck may let a challenger through.
# 2. Use only payments made after the challenger was trained, whose labels have matured.
# 3. Require at least 50 frauds, and a gain in AP whose whole interval is above zero.


# %%
def shadow(names, since, until):
    judged = during(since, until) & matured(until)
    entrants = {name: scores[name][judged] for name in ["champion", *names]}
    gains = compare(reported[judged], entrants, payments["card"].filter(judged), against="champion")
    frauds = reported[judged].sum()
    print(f"{frauds} frauds in the shadow period. Gain in AP over the champion:")
    passed = {name: bool(frauds >= 50 and gains[name].low > 0) for name in names}
    for name in names:
        print(f"  {name:<28}{gains[name]:+.3f}   {'passes' if passed[name] else 'is refused'}")
    return {name: gains[name] for name in names}, passed


def enter(name, fitted):
    models[name], scores[name] = fitted, predict(fitted, features)


# %% [markdown]
# Go back to January, before anything had changed. Suppose that the team's policy is to retrain
# every quarter on the last 90 days, on the grounds that newer must be better.

# %%
enter("90 days, in January", fit(matured(JANUARY, 90)))
print(f"It learnt from {reported[matured(JANUARY, 90)].sum()} frauds.")
in_january, passed_then = shadow(["90 days, in January"], JANUARY, APRIL)

# %% tags=["claims"]
assert reported[matured(JANUARY, 90)].sum() < 0.4 * reported[matured(JANUARY)].sum()
assert not passed_then["90 days, in January"] and in_january["90 days, in January"].value < -0.08

# %% [markdown]
# The challenger is refused, and it is much worse. Nothing is broken: its window holds only a
# fraction of the frauds that the champion learnt from. A job that retrained and deployed on a timer
# would have put it in charge without anyone noticing.
#
# ## The analysts' verdicts
#
# By July there are two sources of labels. Customers' reports, as chargebacks, come a week late and
# miss some fraud. The analysts' **verdicts**, fraud or not, come the same day, but only for the
# champion's alerts. We play the analysts with the ground truth, so ours are never wrong, which real
# ones sometimes are.
#
# ### Exercise: merge the two (5 minutes)
# `report` and `verdict` are arrays of 0 and 1, and the other two are Boolean masks. Return one
# label per row, as floats. A reviewed row takes its verdict. Any other row takes its report if that
# has matured, and is otherwise NaN, for not known.


# %% tags=["exercise"]
def labels_with_verdicts(report, has_matured, verdict, was_reviewed):
    # HINT: Two calls of `np.where`. The source that should win goes in the outer one.
    # BEGIN SOLUTION
    return np.where(was_reviewed, verdict, np.where(has_matured, report, np.nan))
    # END SOLUTION


labels_with_verdicts = check(labels_with_verdicts)

# %%
truth = method.is_not_null().to_numpy()
has_verdict = alerted & during(JANUARY, JULY)
labels = labels_with_verdicts(reported, matured(JULY), truth, has_verdict)
known, found = ~np.isnan(labels), has_verdict & truth
never_reported, seen = found & (reported == 0), has_verdict[cramming & drifting].mean()
print(f"{has_verdict.sum():,} verdicts, of which {found.sum()} are fraud.")
print(f"{never_reported.sum()} of those frauds would never have been reported.")
print(f"The analysts have seen {seen:.0%} of the cramming so far.")

# %% tags=["claims"]
assert never_reported.any() and seen < 0.5

# %% [markdown]
# Verdicts mend labels that would have stayed wrong. But they come only from where the champion
# already looks, and most of the new method passed unseen. For the same reason we *judge* on reports
# alone: with verdicts in the test labels, an unreported fraud would count when the champion finds
# it and not when a challenger does.
#
# ## July's challengers
#
# January taught us that a short window holds too little. So the candidate that we name for
# promotion, before seeing any result, is trained on all the history, with verdicts. A 90-day model
# is there for comparison. Promoting the best of many would pick up luck, as looking every day does.

# %%
CANDIDATE, WINDOW = "all history and verdicts", "90 days and verdicts"
recent = known & (clock > table.clock_at(JULY) - delay - 90 * DAY)
enter(CANDIDATE, fit(known, labels))
enter(WINDOW, fit(recent, labels))
in_july, passed = shadow([CANDIDATE, WINDOW], JULY, OCTOBER)

# %%
title = "A 90-day model loses in a calm quarter; after the drift, retraining pays"
canvas, axes = plots.figure(title)
plots.intervals(axes, in_january | in_july, "gain in AP over the champion, in shadow", gains=True)
plots.show(canvas, "Gains with intervals. January's is far below zero, and July's lie above it.")

# %% tags=["claims"]
assert passed[CANDIDATE] and in_july[CANDIDATE].low > 0.03
assert all(gain.value > 0 for gain in in_july.values())

# %% [markdown]
# The candidate passes the rule. It has six more months of reports as well as the verdicts, so its
# gain is not the verdicts' alone. The sliding window comes out ahead of the champion too, now that
# there is something new to learn.
#
# ## Retrain a GNN
#
# A GNN's graph is always up to date, so you might hope that it keeps up by itself. We test that on
# the temporal network, with XGBoost's features and labels. It reads every payment as a neighbour,
# and learns only from those whose label is not NaN.
#
# A network can also be **fine-tuned**: trained further from the weights that it has. We train one
# in January, and fine-tune it in July on all the history. To be fair, January's gets as many
# extra steps, on its own labels.


# %%
def train_network(today, steps, start=None):
    past = table.before(today)
    usable = sliding_window(every_clock, table.clock_at(today), delay, np.inf)
    targets = np.where(usable, every_label, np.nan)
    if today == JULY:
        targets[at] = labels  # with the verdicts
    inputs, targets = every_feature[: len(past)], targets[: len(past)]
    if start is None:
        windows = plan_windows(past, schedule.windows)
        start = untrained_temporal(inputs, targets, table.mapping, windows, seed)
    examples = Examples(TemporalGraph.of(past, start.windows), inputs, targets)
    settings = TrainingSettings(most_steps=steps, rows=10_000, legitimate=2_000)
    return fit_network(start, examples, None, settings, seed, device)[0]


first = train_network(JANUARY, 100)
networks = {
    "January's GNN": train_network(JANUARY, 100, start=first),
    "GNN, fine-tuned in July": train_network(JULY, 100, start=first),
}

# %% [markdown]
# Both score July's shadow period, reading the graph up to the moment of each payment.

# %%
quarter, until_october = during(JULY, OCTOBER), every_feature[: table.rows_before(OCTOBER)]
for name, network in networks.items():
    reader = reader_of(network, table, 0, until_october)
    scores[name] = np.full(len(at), np.nan)
    scores[name][quarter] = reader.log_odds(at.filter(quarter), features.filter(quarter))
gnn_gain, gnn_passed = shadow(list(networks), JULY, OCTOBER)

title = "A fresh graph does not keep a GNN up to date, but fresh labels do"
canvas, axes = plots.figure(title, height=2.6)
bars = gnn_gain | {"XGBoost, retrained in July": in_july[CANDIDATE]}
plots.intervals(axes, bars, "gain in AP over the champion, in shadow", gains=True)
plots.show(canvas, "Gains with intervals. The fine-tuned GNN is well ahead of January's.")

# %% tags=["claims"]
stale, tuned = (gain.value for gain in gnn_gain.values())
assert tuned > stale + 0.1
assert gnn_passed["GNN, fine-tuned in July"]

# %% [markdown]
# January's network sees each new shop and all its charges, but nothing has taught it that they mean
# fraud. Fine-tuning does, and the network then passes the rule.
# Our GNN is trained only briefly, so the figure does not
# settle GNN against XGBoost, and the named candidate stays.
#
# ## Promotion without a pause
#
# In production the shadow is a second live scorer with a database of its own, fed the same stream.
# Promotion is lesson 14's rebuild with another model: the new state is built beside the old one,
# and swapped in between two payments. Here is 1 October, with the swap after the first hundred
# payments. `result()` waits for the swap. To start quickly, this scorer has only a month of
# history.

# %%
history = table.since("2019-09-01").before(OCTOBER)
in_charge = Model(featurizer, models["champion"], history, table.clock_at(JULY), None)
successor = replace(in_charge, trees=models[CANDIDATE if passed[CANDIDATE] else "champion"])
today = during(OCTOBER, "2019-10-02")
export = bank.transactions.with_row_index("id").drop("Is Fraud?")
stream = export[payments["source_row"].filter(today)]
unlabelled = stream.to_dicts()
with (
    tempfile.TemporaryDirectory() as folder,
    LiveScorer(CorePipeline(in_charge), Path(folder, "bank.db"), wait=True) as scorer,
):
    before = [scorer.score(payment).score for payment in unlabelled[:100]]
    scorer.rebuild(CorePipeline(successor)).result()
    after = [scorer.score(payment).score for payment in unlabelled[100:]]
    top = int(np.argmax(before + after))
    scorer.label(unlabelled[top]["id"], truth[today][top])  # an analyst's verdict

in_batch = [fraudlab.score(each, stream)["score"] for each in (in_charge, successor)]
agrees = {
    "the champion before the swap": np.allclose(before, in_batch[0][:100]),
    "the candidate after it": np.allclose(after, in_batch[1][100:]),
}
for name, equal in agrees.items():
    print(f"Live scores equal those of {name}: {equal}")

# %% tags=["claims"]
assert before and after and all(agrees.values()) and not np.allclose(*in_batch)

# %% [markdown]
# We also gave the day's highest score a verdict, which `label` keeps in the database for the next
# retraining. The live features will read it only when the payment is a label delay old, because
# that is how old labels were in training. To act on a verdict at once, block the card.
#
# ## Did it hold?
#
# The shadow period chose the model, so its figure is a validation result. The last quarter has
# played no part in any choice. We look beyond AP, which counts a small charge and a large theft
# alike.

# %%
last = during(OCTOBER, END)
outcome = {}
for name in ("champion", WINDOW, CANDIDATE):
    ranked = reported[last], scores[name][last]
    alerts = reviewed(ranked[1], day[last], capacity)
    outcome[name] = {kind: alerts[mask[last]].mean() for kind, mask in kinds.items()} | {
        "average precision": average_precision(*ranked),
        "dollars saved": money_saved(*ranked, day[last], amount[last], capacity),
    }
title = "Both challengers learn cramming; the 90-day one loses more of the older fraud"
canvas, panels = plots.figure(title, 2, height=2.4, sharey=True, sharex=True)
for axes, kind in zip(panels, kinds, strict=True):
    shares = {name: row[kind] for name, row in outcome.items()}
    plots.bars(axes, shares, f"{kind}: share reviewed", ".0%", plots.FRAUD)
plots.show(canvas, "Both challengers catch more cramming; the 90-day one the least older fraud.")
for name, row in outcome.items():
    figures = f"{row['average precision']:.3f}, saves ${row['dollars saved']:,.0f}"
    print(f"{name:<26}AP {figures}")

# %% tags=["claims"]
old, window, new = outcome.values()
assert new["average precision"] > old["average precision"] + 0.05
assert min(new["cramming"], window["cramming"]) > old["cramming"] + 0.2
assert window["older methods"] < min(old["older methods"], new["older methods"])
assert new["older methods"] > old["older methods"] - 0.1
rise = {name: new[name] / old[name] for name in ("dollars saved", "average precision")}
assert rise["dollars saved"] < rise["average precision"] - 0.1
assert amount[last & kinds["older methods"]].mean() > 2 * amount[last & kinds["cramming"]].mean()

# %% [markdown]
# The promotion held, by the measure that we chose. The money saved does not keep pace with AP, and
# with some seeds it falls, since cramming's charges are small and compete for the same few reviews.
# And look at the sliding window, which also came out ahead of the champion in shadow: it catches
# less of the older, dearer fraud than the model that it would have replaced. If money is what your
# team answers for, put it in the rule.
#
# ### Stretch: forget gradually (10 minutes)
# Between a hard window and no forgetting lies a weight that halves with every `half_life` of age.
# Given an array of the rows' ages, return such weights, scaled to have a mean of 1, so that
# XGBoost's settings keep their meaning.


# %% tags=["exercise"]
def recency_weights(age, half_life):
    # HINT: A row two half-lives old weighs `0.5 ** 2` of a new one. Then divide by the mean.
    # BEGIN SOLUTION
    weights = 0.5 ** (age / half_life)
    return weights / weights.mean()
    # END SOLUTION


recency_weights = check(recency_weights)

# %%
recency_weights(np.array([0, 180, 360]), half_life=180)

# %% [markdown]
# Forgetting helps when old rows have become *wrong*. Cramming was added to the old methods and
# replaced none, so here the old rows are still true.
#
# ## The answer
#
# Retrain, but not on the last 90 days alone. At this bank so short a window holds too few frauds,
# and learns the new method at the expense of the old ones. XGBoost trained on all the history, with
# the analysts' verdicts, learnt the one and kept most of the others. A GNN needs the new labels
# too, and can be fine-tuned on them. A bank with a hundred times the fraud may well find that 90
# days is plenty, and can hold its shadow period to a week or two. Either way, let no model take
# over until it has beaten the champion on payments that came after it, by a rule fixed in advance.
#
# ## When not to use this
#
# - **The attack is happening now.** Labels, retraining and shadow took two quarters here. Write a
#   rule or block the merchants today, and let the model catch up.
# - **The inputs are broken.** Retraining on a broken feed teaches the model the fault. Mend the
#   feed.
# - **The champion declines payments.** A declined payment never gets a label, so a challenger is
#   judged only on what the champion let through. Let a small random share of them through, or have
#   the analysts review such a share.
# - **XGBoost reads a network's embeddings.** Retraining that network changes their coordinates, so
#   retrain XGBoost with it, and promote the two together.

# %% [markdown] tags=["quiz"]
# Q: A new method doubles the fraud rate, from 0.1% to 0.2% of payments. The population stability
#   index of the amounts stays near zero. What does that tell you?
# - The model's inputs are unchanged, so its AP is too
#   Why: AP depends on the frauds, which are too few to show in the index.
# + Little about fraud, which is too rare to move the bins
#   Why: The index is an alarm for broken feeds. Whether the model still works is a question for
#   labels.
# - The new method uses the same amounts as the old ones
#   Why: One payment in a thousand can hardly move the index, whatever its amount.
#
# Q: Labels take 30 days to mature. On 1 June you retrain on all the payments from March to May, and
#   count those with no report as legitimate. What goes wrong?
# + May's fraud is mostly taught as legitimate
#   Why: Most of it has not been reported yet. End the window a label delay before today.
# - Nothing, since no label comes from after 1 June
#   Why: Nothing leaks from the future, but May's labels are wrong.
# - The model learns a fraud rate that is too high
#   Why: Unreported frauds count as legitimate, so the rate is too low.
#
# Q: Analysts review only the champion's alerts. You add their verdicts to the labels on which a
#   shadow period is judged. Which model does that favour?
# - The challenger, since it was trained more recently
#   Why: Its own finds are never reviewed, so they stay false positives.
# - Neither, since both are measured on the same labels
#   Why: The labels are the same, but one model chose which of them were corrected.
# + The champion, since only its finds get confirmed
#   Why: An unreported fraud becomes a hit only if the champion alerted on it.

# %% [markdown]
# ## Further reading
#
# - Le Borgne et al., *Fraud Detection Handbook*: label delay, and validation that moves forward in
#   time.
# - [Live scoring](../docs/serving.md#live-scoring): the scorer's interface and rules.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A year in which something changes (11 minutes): We plant a new fraud method and follow the
#   champion through the year. Any retraining may use only labels that have matured.
# - The champion decays (12 minutes): The new method costs the champion average precision, though
#   luck can hide that. A monitor of distributions catches a broken feed, but fraud is too rare to
#   move it.
# - Shadow scoring, and a refusal (7 minutes): Write the rule for promotion first, then judge both
#   models on the same later payments. Newer is not better if the window holds few frauds.
# - The analysts' verdicts (9 minutes): Verdicts come quickly and mend some labels, but only where
#   the champion already looks. Train with them, and judge without them.
# - July's challengers (5 minutes): Name one candidate before seeing any result. After the drift,
#   retraining pays.
# - Retrain a GNN (5 minutes): A GNN's graph is always fresh, but its weights are not. Fine-tune it
#   on the new labels, and judge it by the same rule.
# - Promotion without a pause (4 minutes): Promotion is a rebuild with another model. The new state
#   is built beside the old one and swapped in between two payments.
# - Did it hold? (6 minutes): The shadow period chose the model, so test it on a later one. Look at
#   each kind of fraud, and at money, as well as average precision.
# - The answer (6 minutes): Retrain, but keep the old frauds when fraud is scarce. Let no model take
#   over until it has beaten the champion on later payments.
# ### Misconceptions
# - *"The most recent data makes the best model."* January's 90-day challenger is far worse than the
#   champion. Compare the numbers of frauds that the two learnt from.
# - *"If the inputs have not drifted, the model is fine."* The stability index stays under the usual
#   threshold while most cramming goes unreviewed.
# - *"A GNN reads the live graph, so it adapts by itself."* January's network reads the same graph
#   as the fine-tuned one, and is far behind it.
# - *"A higher average precision means more money saved."* Cramming's charges are small. In the last
#   quarter the money saved does not keep pace with average precision.
# ### Discussion
# - Cramming began in April and the new model took over in October. What would you have done in
#   between? *Listen for:* a rule or a block on the merchants at once; customers' calls as an early
#   signal; what a shorter shadow period costs in certainty.
# - Would you give some of the review capacity to payments that the champion scores low? *Listen
#   for:* it finds what the champion cannot see; random picks almost never hit fraud; a challenger's
#   top alerts are a better use of those reviews.
# - How would you change the rule for promotion if the team answers for money? *Listen for:* the
#   gain in money saved, with its interval; a few large frauds make that interval wide; a limit on
#   the loss for each known method.
# ### What to cut
# - Run "Promotion without a pause" without discussing it, above all if the class has not done
#   lesson 14. Saves 4 minutes.
# - Give the solution of "has the distribution moved?" and discuss only the three indices. Saves 5
#   minutes.
# - Give the solution of "merge the two". Saves 5 minutes.
