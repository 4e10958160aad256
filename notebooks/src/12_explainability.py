# %% [markdown]
# # 12 · Explainability
#
# > *"The model has stopped a payment and the customer is on the phone. I cannot tell her that she
# > scored 0.9. Why was it stopped, and how do I know that your reason is the real one?"*
#
# XGBoost reads columns, so we explain it by columns. A GNN also reads other payments, so we ask
# which of those moved it.
#
# After this lesson you will be able to:
#
# - compute SHAP values, and use them to catch a spurious feature;
# - name the earlier payments behind a network's alert, in a case file;
# - test an explanation: is it true to the model, and is it true to the crime?
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for XGBoost, and
# [lesson 06c](06c_money_laundering.ipynb) for the temporal network. To run this on your own table,
# set `data` and `columns` as in lesson 02.
# **Time:** 65 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 150_000
seed = 0
device = "auto"

# %%
from itertools import chain, combinations, permutations, product

import numpy as np
import polars as pl
from scipy.special import logit
from xgboost import DMatrix, XGBClassifier, XGBRegressor

from fraudlab import explain, pipeline, plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.explain.reasons import by_topic, topics, tree_shap
from fraudlab.hardware import describe_hardware
from fraudlab.models.training import TrainingSettings
from fraudlab.models.xgboost import PARAMETERS, predict
from fraudlab.pipeline.featurizer import Featurizer
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.networks import reader_of
from fraudlab_support.payments import load_payments

payments = load_payments(data, columns, rows, seed, slow_rings=1)
table, split, rng = payments.table, payments.split(seed), np.random.default_rng(seed)
print(describe_hardware(device))

# %% [markdown]
# ## Two models to explain
#
# By default, all of this lesson's simulated fraud comes from **slow rings**. A ring's cards, from
# all over the bank, each pay once or twice at a small shop, and the ring moves on before any
# chargeback arrives. This world was built to put the evidence two hops away, in the pasts of the
# shop's other customers. It shows a mechanism, and says nothing about real payments.
#
# `Ladder` trains models on one split, with the same row and history features. We train XGBoost,
# and briefly the package's temporal network, a larger version of lesson 06c's. In use the two are
# **blended**: the score is a weighted mean of their log-odds, with the weight chosen on the
# validation set.

# %%
brief = TrainingSettings(most_steps=80)
settings = pipeline.Settings(model="temporal", training=brief, seed=seed, device=device)
ladder = Ladder.of(table, split, settings)
history, blend = ladder.fit("history"), ladder.fit("temporal")
booster, network = history.trees[0], blend.network

scores = {"XGBoost": history.test, "temporal network": blend.network_alone, "blend": blend.test}
gain = ladder.compare(scores, against="XGBoost")
title = payments.title(
    "On slow rings, the network beats XGBoost with history features", "The models to explain"
)
canvas, axes = plots.figure(title, height=2.3)
plots.intervals(axes, ladder.compare(scores), "test average precision (AP)")
plots.show(canvas, f"{title}. Average precision, with intervals, for three models.")
print(f"Gain over XGBoost: the network {gain['temporal network']:+.3f}")
print(f"The blend, in which it has a weight of {network.share:.0%}: {gain['blend']:+.3f}")

# %% [markdown] tags=["bank"]
# **On the simulated bank** the network finds something that the history features miss, so it is
# worth explaining. In lesson 06, hand-made sums over the same neighbours found it too. We start
# with the easier model.

# %% tags=["claims"]
assert all(gain[name].value > 0.05 and gain[name].low > 0 for name in ("temporal network", "blend"))

# %% [markdown]
# ## SHAP values
#
# Take a toy model of three yes-or-no columns. A large amount adds 1 to its output and a new
# merchant adds 1, but the two together add 4 more. Night adds 1. A payment has all three. How much
# of its score is owed to the amount?
#
# Let the **worth** $v$ of a set of columns be the model's mean output when we know only those.
# Knowing nothing gives the **base value**, and knowing everything gives the score. Now reveal the
# columns one at a time. Each order is a path through the drawing, and blue steps reveal the amount.

# %%
toy = pl.DataFrame(list(product([0, 1], repeat=3)), ["large", "new", "night"], orient="row")
output = toy.select(pl.sum_horizontal(pl.all()) + 4 * pl.col("large") * pl.col("new")).to_series()
by_size = [list(map(frozenset, combinations(toy.columns, size))) for size in range(4)]
worth = {}
for names in chain(*by_size):
    agrees = [all(row[name] for name in names) for row in toy.to_dicts()]
    worth[names] = output.filter(agrees).mean()
print(f"Base value {worth[frozenset()]:g}, score {worth[frozenset(toy.columns)]:g}")

# %%
spot = {
    names: np.array([size, len(sets) / 2 - place])
    for size, sets in enumerate(by_size)
    for place, names in enumerate(sets)
}
canvas, axes = plots.figure("What the amount adds depends on what is known already", height=3)
box = {"boxstyle": "round", "facecolor": "white", "edgecolor": plots.LEGITIMATE}
for names, point in spot.items():
    label = ", ".join(sorted(names)) or "nothing"
    axes.text(*point, f"{label}\n{worth[names]:g}", ha="center", va="center", bbox=box)
    for more in (names | {name} for name in toy.columns if name not in names):
        amount = more - names == {"large"}
        axes.plot(*np.c_[point, spot[more]], color=plots.CARD if amount else plots.MUTED)
        if amount:
            gain, middle = worth[more] - worth[names], 0.7 * point + 0.3 * spot[more]
            axes.text(*middle, f"+{gain:g}", color=plots.CARD, weight="bold", backgroundcolor="w")
axes.set(xlim=(-0.3, 3.4), ylim=(-0.8, 1.8))
axes.set_axis_off()
plots.show(
    canvas,
    "Eight sets of columns and their worth. Revealing the amount adds 1.5 if the new merchant is "
    "not yet known, and 2.5 if it is.",
)

# %% tags=["claims"]
for names in (names for names in worth if "large" not in names):
    assert worth[names | {"large"}] - worth[names] == (2.5 if "new" in names else 1.5)

# %% [markdown]
# No order is more right than another, so a column's **Shapley value** is its mean step. With $S$
# the columns that an order reveals before column $j$:
#
# $$\phi_j = \operatorname*{mean}_{\text{orders}} \big[v(S \cup \{j\}) - v(S)\big]$$
#
# Every path climbs from the base value to the score, so the values add up to that climb. For a
# model's columns they are called **SHAP values**.
#
# ### Exercise: average over the orders (8 minutes)
# `columns` is a list of names. `worth` is a dictionary from each `frozenset` of them to its worth.
# Return the Shapley value of `column`. `permutations(columns)` gives all the orders.


# %% tags=["exercise"]
def shapley_value(worth, column, columns):
    # HINT: In each order, what is known before `column` is `order[: order.index(column)]`.
    # BEGIN SOLUTION
    before = [frozenset(order[: order.index(column)]) for order in permutations(columns)]
    return float(np.mean([worth[names | {column}] - worth[names] for names in before]))
    # END SOLUTION


shapley_value = check(shapley_value)

# %% [markdown]
# A real model has far too many orders to list. **TreeSHAP** gets the mean in one walk down each
# tree: where a split asks about an unknown column, it takes both branches. In XGBoost it is
# `pred_contribs=True`, which gives a value for each column and then the base value. Here it is on
# one tree that has learnt the toy exactly.

# %%
one_tree = XGBRegressor(n_estimators=1, learning_rate=1, reg_lambda=0).fit(toy.to_numpy(), output)
from_library = one_tree.get_booster().predict(DMatrix([[1, 1, 1]]), pred_contribs=True)[0]
by_hand = [shapley_value(worth, name, toy.columns) for name in toy.columns]
print(f"{toy.columns}: by hand {by_hand}, TreeSHAP {from_library.round(3)}")

# %% [markdown]
# For our XGBoost the values are in log-odds: adding 0.7 about doubles the odds of fraud. Columns
# that say nearly the same thing split their credit, so we add them up by **topic**. An alert's
# largest topics are its **reasons**. Here we explain XGBoost's 200 highest scores, and print the
# first one's three reasons, and then its total.

# %%
features = ladder.features["history"]
tested, fraud = features[split.test], split.labels[split.test] == 1
highest = np.argsort(-history.test)[:200]
shap_values, base_value = tree_shap(booster, tested[highest])
reasons = by_topic(shap_values, table.entities)
print(f"{features.width} columns make {reasons.width} topics. The highest alert:")
print(f"{base_value:+6.2f}  base value")
for name, value in sorted(reasons.row(0, named=True).items(), key=lambda each: -each[1])[:3]:
    print(f"{value:+6.2f}  {name}")
total = base_value + sum(reasons.row(0))
print(f"{total:+6.2f}  with all the other topics. Its log-odds: {logit(history.test.max()):+.2f}")

# %% [markdown] tags=["bank"]
# **On the simulated bank** the column `Use Chip` says whether a payment was made online, as a
# ring's are.

# %% tags=["claims"]
assert np.allclose(from_library, [*by_hand, worth[frozenset()]], atol=1e-4)
assert np.allclose(base_value + reasons.to_numpy().sum(1), logit(history.test[highest]), atol=1e-3)

# %% [markdown]
# ## Is it true to the model?
#
# Any list of reasons sounds plausible. An explanation is **faithful** if the score really depends
# on what it names, so delete those things and watch the score fall. A zero would be a signal of its
# own, so we swap in the values of a **donor**, a random legitimate payment. The controls are random
# topics, and one list of topics for every alert.
#
# ### Stretch: delete what was named (8 minutes)
# `rows` and `donors` are NumPy arrays [alerts, columns]. `rank[i, t]` is the place of topic `t`
# among alert `i`'s reasons, from 0, and `topic[c]` is column `c`'s topic. Return a copy of `rows`
# in which each alert's first `top` topics come from its donor.


# %% tags=["exercise"]
def swap_top_topics(rows, donors, rank, topic, top):
    # HINT: `rank[:, topic]` gives every column its topic's rank. Then use `np.where`.
    # BEGIN SOLUTION
    return np.where(rank[:, topic] < top, donors, rows)
    # END SOLUTION


swap_top_topics = check(swap_top_topics)

# %%
alerts = tested[highest].to_numpy()
donors = tested[rng.choice(np.flatnonzero(~fraud), len(alerts))].to_numpy()
groups = topics(features.columns, table.entities).values()
number = {name: place for place, names in enumerate(groups) for name in names}
topic = np.array([number[name] for name in features.columns])
orders = {
    "random topics": rng.random(reasons.shape),
    "one list for all, by mean SHAP value": np.broadcast_to(reasons.mean(), reasons.shape),
    "this alert's own SHAP values": reasons.to_numpy(),
}

# %%
title = payments.title(
    "Deleting what SHAP values name brings an alert down", "Alerts, as their topics are deleted"
)
canvas, axes = plots.figure(title, height=3)
fall = []
for (name, merit), line in zip(orders.items(), ("o:", "s--", "o-"), strict=True):
    rank = (-merit).argsort(1).argsort(1)  # sorting twice gives each topic its place
    swapped = (swap_top_topics(alerts, donors, rank, topic, top) for top in range(5))
    curve = [logit(predict(booster, pl.DataFrame(x, features.columns))).mean() for x in swapped]
    fall.append(curve[0] - curve[2])
    axes.plot(curve, line, label=name)
axes.set(xlabel="topics deleted", ylabel="mean log-odds of the alerts", xticks=range(5))
canvas.legend(loc="outside lower center", ncols=3)
plots.show(canvas, f"{title}. A curve for each of three orders of deletion.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** the named topics matter far more than random ones. One list for all does
# about as well, as this bank has only one kind of fraud.

# %% tags=["claims"]
assert fall[2] > 2 * fall[0] and abs(fall[2] - fall[1]) < 0.25 * fall[2]

# %% [markdown]
# ## Catching a spurious feature
#
# A feature is **spurious** if it predicts the label for a reason that will not hold in use. We
# plant one: the seconds of a payment's time, drawn at random. Suppose that disputed payments return
# to the warehouse from a system that keeps only minutes, so that most frauds' seconds become 0.

# %%
true_seconds = rng.integers(0, 60, len(features))
stored_seconds = np.where((split.labels == 1) & (rng.random(len(features)) < 0.7), 0, true_seconds)
warehouse, live = (np.c_[features.to_numpy(), each] for each in (stored_seconds, true_seconds))

# %% [markdown]
# ### Exercise: train a model and question it (10 minutes)
# `x`, `y` and `weights` are NumPy arrays. Fit an `XGBClassifier(**settings)` with these row
# weights. Return the model, and an array of each column's mean SHAP value over the frauds in `x`.
# Call TreeSHAP as we did for the toy.


# %% tags=["exercise"]
def fit_and_explain(settings, x, y, weights):
    # HINT: `model.get_booster().predict(DMatrix(x[y == 1]), pred_contribs=True)` has a row for
    # HINT: each fraud. Its last column is the base value.
    # BEGIN SOLUTION
    model = XGBClassifier(**settings).fit(x, y, sample_weight=weights)
    values = model.get_booster().predict(DMatrix(x[y == 1]), pred_contribs=True)
    return model, values[:, :-1].mean(axis=0)
    # END SOLUTION


fit_and_explain = check(fit_and_explain)

# %%
same_size = PARAMETERS | {"n_estimators": booster.num_boosted_rounds(), "random_state": seed}
suspect, mean_shap = fit_and_explain(same_size, *split.part(warehouse, split.training))
planted = {
    "without it": history.test,
    "with it, as tested": suspect.predict_proba(warehouse[split.test])[:, 1],
    "with it, in use": suspect.predict_proba(live[split.test])[:, 1],
}
level, names = ladder.compare(planted), [*features.columns, "seconds"]
leaders = {names[column]: mean_shap[column] for column in np.argsort(-mean_shap)[:5]}

title = payments.title(
    "The seconds become the chief reason: they win the test, and lose in use",
    "XGBoost with a planted feature",
)
canvas, (left, right) = plots.figure(title, 2, 2.7)
plots.bars(left, leaders, "mean SHAP value of a fraud", "+.2f")
plots.intervals(right, level, "test AP")
plots.show(canvas, f"{title}. The five leading columns, and AP with and without the feature.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** a test in time order rewards the fault, which is in the stored rows.
# Live payments have their true seconds, and there the model is worse than before. No thief watches
# the clock like that: the explanation put an absurd reason where someone would see it.

# %% tags=["claims"]
without, as_tested, in_use = (each.value for each in level.values())
assert next(iter(leaders)) == "seconds"
assert as_tested > without + 0.2 and in_use < without - 0.03

# %% [markdown]
# ## Which payments moved the network?
#
# In the temporal network, each payment leaves a message with its card and its merchant, and later
# payments read those. So delete an earlier payment $j$, pass the messages again, and score once
# more:
#
# $$\text{effect}_j = \text{log-odds with all payments} - \text{log-odds without } j$$
#
# This is **leave-one-out**. We hold every payment's features as they are, so that the effect is
# owed to the messages alone. Our alert is the fraud with the highest blended score.

# %%
span = ladder.span  # the features of every row that the network reads, from row `span.first` on
ranked_frauds = split.at[split.test].filter(fraud).gather(np.argsort(-blend.test[fraud])).to_list()
alert = ranked_frauds[0]


def log_odds_without(removed):
    """`removed` is a list of earlier payments' positions in the table."""
    kept = np.setdiff1d(np.arange(span.first, table.rows_seen_by(alert)), removed)
    graph = reader_of(
        network, table.with_rows(table.rows[kept]), 0, span.features[kept - span.first]
    )
    place = pl.Series([kept.searchsorted(alert)])
    return graph.log_odds(place, span.features[alert - span.first])[0]


def earlier_payments(position, entity):
    """The positions of those with the same `entity`, such as the same merchant, oldest first."""
    ids, earlier = table.rows[entity], table.rows_before(table.clock[position])
    return (ids.head(earlier) == ids.slice(position, 1)).arg_true().to_list()


# %% [markdown]
# An entity is again an id, such as the alert's card or merchant. First delete each entity's latest
# ten payments together. Then, for the entity that matters most, delete the latest five one at a
# time.

# %%
whole = log_odds_without([])
latest = {entity: earlier_payments(alert, entity)[-10:] for entity in table.entities}
together = {entity: whole - log_odds_without(latest[entity]) for entity in latest}
leading = max(together, key=together.get)
effect = {earlier: whole - log_odds_without([earlier]) for earlier in latest[leading][-5:]}

title = payments.title(
    "The alert rests on the merchant's latest payments, and on no single one",
    "What deleting earlier payments does to one alert",
)
canvas, (left, right) = plots.figure(title, 2, 2.6, sharex=True)
plots.bars(left, together, f"effect on the log-odds of {whole:.2f}", "+.2f")
plots.bars(right, {f"no. {at + 1:,}": each for at, each in effect.items()}, "effect", "+.2f")
right.margins(x=0.3)
left.margins(x=0.3)
left.set_title("Up to ten together")
right.set_title(f"One at a time, same {leading}")
plots.show(canvas, f"{title}. Bars for each entity's payments together, and for single ones.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** it is who else has just paid this shop that raises the alert, and not
# the card's own payments. Yet none of the five accounts for much of it alone.

# %% tags=["claims"]
assert together["merchant"] > max(1.5, 5 * together["card"], 3 * max(effect.values()))

# %% [markdown]
# Unlike SHAP values, these effects do not add up. If several payments tell the same story, deleting
# any one changes little. And a deletion can make a world that never occurs, such as a shop whose
# features count payments that have left no messages.
#
# ## The case file
#
# A **case file** is one page for the analyst: the reasons for the score, and what the bank knew at
# that moment. It does leave-one-out for every recent neighbour, by a shortcut: it takes that
# payment's messages out of the totals. Its effects are on the blend, so they are scaled by the
# network's weight.

# %%
featurizer = Featurizer(payments.schedule, "temporal")
model = pipeline.Model(featurizer, booster, table, payments.validate_from, None, network=network)
index = explain.index_cases(model)  # `model` can also come from `fraudlab.train`
case = explain.case_file(index, alert)
explain.show_case(case)

# %% [markdown]
# The network is one of the reasons, and the page lists its payments.
# Drag the graph, or click a node to expand it. A Git host shows only a picture. The sentences are
# facts from the table, whether or not the model used them. Each count of fraud stands beside what
# chance would give, since every supermarket has defrauded customers.
#
# Do its effects agree with ours?


# %%
def position_of(influence):
    """A case file names a payment by its id, or else by its place in time order, from 1."""
    kind, key = influence.name.split(" ", 1)
    return index.locate(id=key) if kind == "id" else int(key.replace(",", "")) - 1


shortcut = {position_of(each): each.log_odds for each in case.influences if not each.through}
for earlier, value in shortcut.items():
    if earlier in effect:
        ours = network.share * effect[earlier]
        print(
            f"Payment no. {earlier + 1:,}: the case file has {value:+.2f}, and we have {ours:+.2f}"
        )

# %% tags=["claims"]
assert (both := shortcut.keys() & effect.keys())
assert all(abs(shortcut[at] - network.share * effect[at]) < 0.05 for at in both)
assert np.isclose(case.score, blend.test[fraud].max(), atol=1e-3)

# %% [markdown]
# ## Is it true to the crime?
#
# A faithful explanation reports the model, which may be wrong about the crime. The simulator knows
# each payment's ring. So take the 20 frauds with the highest scores, and ask whether the payment
# with the largest effect is from the same ring. Without a simulator, we ask only whether it is
# fraud. Two controls never look at the model: a random earlier payment that shares an entity,
# however old, and the latest one.
#
# ### Exercise: count the hits (5 minutes)
# `ring` is a NumPy array of each payment's ring, with 0 for none. `alerts` and `named` are arrays
# of positions, with one named payment for each alert. Return the fraction of alerts whose named
# payment is in the same ring. Two payments with no ring are not a hit.


# %% tags=["exercise"]
def same_ring_rate(ring, alerts, named):
    # HINT: Compare `ring[alerts]` with `ring[named]`, and join a second condition with `&`.
    # BEGIN SOLUTION
    return float(np.mean((ring[named] == ring[alerts]) & (ring[named] > 0)))
    # END SOLUTION


same_ring_rate = check(same_ring_rate)

# %%
ring = table.rows["label"].fill_null(0).to_numpy()
if payments.is_the_bank:
    ring = load_bank(data, rows, seed, slow_rings=1).table_truth["crew"].fill_null(0).to_numpy()

picks = []
for position in ranked_frauds[:20]:
    near = [at for entity in table.entities for at in earlier_payments(position, entity)]
    if near and (moved := explain.case_file(index, position).influences):
        largest = position_of(max(moved, key=lambda each: each.log_odds))
        picks.append((position, rng.choice(near), max(near), largest))
explained, *named = np.array(picks, int).reshape(-1, 4).T
methods = "a random neighbour", "the latest neighbour", "the largest effect"
hits = {
    method: same_ring_rate(ring, explained, each) if picks else 0
    for method, each in zip(methods, named, strict=True)
}
title = payments.title(
    "The payment with the largest effect is usually the ring's", "Is the named payment fraud too?"
)
canvas, axes = plots.figure(title, height=2.2)
plots.bars(axes, hits, f"named payment is a hit, in {len(picks)} alerts", ".0%")
axes.set_xticks([])
plots.show(canvas, f"{title}. A bar for each of three ways to name a payment.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** the network points at the ring, mostly at payments that nobody has
# disputed yet. But these are its surest catches, and the latest neighbour finds the ring about
# as often, since a ring crowds a small shop. What leave-one-out adds is that the model did use that
# payment.

# %% tags=["claims"]
at_random, by_time, by_effect = hits.values()
assert by_effect >= 0.9 and by_time >= 0.75 and at_random < 0.4
unreported = [at >= table.labels_known_at(table.clock[now]) for now, *_, at in picks]
assert np.mean(unreported) > 0.8

# %% [markdown]
# ## The answer
#
# Tell her the case file's facts about her own payments. If the score rests on the shop's other
# customers, say that the doubt is about the shop, and name nobody. SHAP values say which columns
# moved XGBoost, and leave-one-out says which payments moved the network. Deletion tests that they
# are the real reasons. Neither shows that she did anything wrong.
# [Lesson 12b](12b_graph_explainers.ipynb) puts the same two tests to other explainers of a GNN.
#
# ## When not to use this
#
# - **As proof.** False positives have convincing reasons too, and sharing a shop is not guilt.
# - **Outside the team.** A case file names other customers, and tells a thief what to avoid.
# - **As an audit of fairness.** For that, compare false positive rates between groups of customers.

# %% [markdown] tags=["quiz"]
# Q: A model gives 6 when a payment is both online and abroad, and 0 otherwise. Each is true of half
#   the payments, independently. For a payment that is both, what is the SHAP value of "online"?
# - 1.5
#   Why: That is what "online" adds when it comes first. It can also come last.
# + 2.25
#   Why: From a base value of 1.5, it adds 1.5 when it comes first and 3 when it comes last.
# - 3
#   Why: That is half of the score. The values add up to the score less the base value, 1.5.
#
# Q: You swap each alert's top reasons for a donor's values, and the scores fall a long way. What
#   else do you need before you call the reasons faithful?
# + A smaller fall when other topics are swapped
#   Why: Swapping anything in an alert tends to lower it, so the fall needs a control.
# - Labels that confirm the alerts as fraud
#   Why: A faithful explanation reports the model even when the model is wrong.
# - An analyst who finds the reasons convincing
#   Why: A convincing story need not be what the model did.
#
# Q: Ten of a ring's payments came before an alert. Deleting any one hardly moves the network's
#   score. What follows?
# - The network ignores the ring's payments
#   Why: It may use them all, and need no single one.
# - The alert is a false positive
#   Why: An effect describes the model, and says nothing about the label.
# + Little, until you delete them together
#   Why: The other nine may tell the same story, which leave-one-out cannot see.

# %% [markdown]
# ## Further reading
#
# - Lundberg, Erion and Lee, [Consistent Individualized Feature Attribution for Tree
#   Ensembles](https://arxiv.org/abs/1802.03888): TreeSHAP.
# - [Case files](../docs/investigations.md#case-files), in the manual.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Two models to explain (5 minutes): In a world built to hold slow rings, the temporal network
#   beats XGBoost with the same history features. So it is worth explaining.
# - SHAP values (16 minutes): A column's SHAP value is what it adds, averaged over every order of
#   revealing the columns. The values add up to the score less the base value.
# - Is it true to the model? (4 minutes): Delete what an explanation names and watch the score fall,
#   beside a control.
# - Catching a spurious feature (14 minutes): A faulty column can pass a test in time order. SHAP
#   values put its absurd reason where someone who knows the business will see it.
# - Which payments moved the network? (7 minutes): Delete an earlier payment and score again. The
#   fall in log-odds is that payment's effect.
# - The case file (5 minutes): One page holds the reasons, the payments that moved the score, and
#   what the bank knew at that moment.
# - Is it true to the crime? (9 minutes): On the simulated bank, the payment with the largest effect
#   is usually the ring's. Compare that with simply taking the latest neighbour.
# - The answer (5 minutes): Give the customer the facts. An explanation describes the model, and
#   does not show that she did anything wrong.
# ### Misconceptions
# - *"A good reason means that the alert is right."* Every score has SHAP values. The planted
#   seconds are a faithful reason, and have nothing to do with the crime.
# - *"A test in time order catches every leak."* The seconds raise AP in such a test and lower it in
#   use, because the fault is in the stored rows.
# - *"An explainer that finds the ring's payments is faithful."* The latest neighbour finds
#   one about as often, without looking at the model.
# ### Discussion
# - Which sentences of the case file would you read to the customer? *Listen for:* facts about her
#   own payments, nothing about other customers, nothing that teaches a thief, and no accusation.
# - Her payment was stopped because of who else used the shop. Is that fair? *Listen for:* that she
#   cannot know or change it, which customers use small shops, and a gentler action than blocking.
# ### What to cut
# - *Is it true to the model?*: run it without discussing (4 minutes).
# - The exercise "average over the orders": type it together (4 minutes).
# - The exercise "count the hits": run it without discussing (5 minutes).
