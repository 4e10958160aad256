# %% [markdown]
# # 12 · Explainability
#
# > "The model has stopped a payment and the customer is on the phone. I cannot tell her that she
# > scored 0.9. Why was it stopped, and how do I know that the reason you give me is the real one?"
#
# There are two questions here, and they are easily confused. *Why did the model score it so?* can
# be answered from the model alone. *What happened?* is for an investigator, who needs facts.
#
# After this lesson you will be able to:
#
# - share a score out among its columns, by hand and then with TreeSHAP;
# - test those shares by deleting what they name, and against causes that the simulator planted;
# - trace an embedding back to the neighbours that made it;
# - give an analyst a case file, and check what it says;
# - use explanations to catch a spurious feature, and to see who bears the false alerts.
#
# **Before you start:** [lesson 06](06_embeddings_xgboost.ipynb), whose model this lesson explains.
# **Time:** 75 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
from collections import defaultdict
from itertools import chain, combinations, permutations, product

import numpy as np
import polars as pl
import xgboost
from scipy.special import logit

from fraudlab import explain, pipeline, plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.evaluation import Estimate, average_precision, reviewed
from fraudlab.explain.reasons import topics, tree_shap
from fraudlab.explain.tracing import trace
from fraudlab.graphs import plan_schedule
from fraudlab.hardware import describe_hardware
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.evaluation.sampling import sample_legitimate

bank, rng = load_bank(data, rows, seed), np.random.default_rng(seed)
print(describe_hardware(device))

# %% [markdown]
# We train lesson 06's pipeline and score 2019. As in lesson 02, the alerts are each day's highest
# scores, up to the review capacity. The simulator's ground truth goes beside the payments for
# testing our explanations, and no model reads it.

# %%
DAY, table = 86_400, bank.table.before("2020-01-01")
past = table.before(table.clock_at("2019-01-01") - table.mapping.delay)
keep = min(1, max(60_000, len(table) // 20) / len(past))
settings = pipeline.Settings(
    model="embeddings",
    schedule=plan_schedule(table),
    legitimate_share=keep,
    seed=seed,
    device=device,
)
model = pipeline.train(past, settings)

# %%
payments = table.rows.hstack(bank.table_truth.head(len(table))).with_row_index("position")
# `position` counts payments in time order. `row` counts them as in the file, and names a case file.
payments = payments.with_columns(row=pl.col("source_row").rank("ordinal") - 1)
year = payments.slice(table.rows_before("2019-01-01"))
features = model.featurizer.matrix(table, year["position"])
score, fraud = predict(model.trees, features), year["label"].to_numpy() == 1
alert = reviewed(score, year["time"].dt.date(), bank.review_capacity)
print(f"{alert.sum():,} alerts, of which {fraud[alert].sum():,} are fraud")

# %% [markdown]
# ## Sharing out a score
#
# Take a toy model of three yes-or-no columns. A large amount adds 1 to its output and a new
# merchant adds 1, but the two together add 4 more. Night adds 1, whatever else is true. A payment
# has all three. How much of its score is owed to the amount?
#
# Let the **worth** of a set of columns be the model's mean output when we know only those columns
# of the payment, and the others are as likely to be yes as no. Knowing nothing gives the **base
# value**, and knowing everything gives the score.

# %%
toy = pl.DataFrame(list(product([0, 1], repeat=3)), ["large", "new", "night"], orient="row")
output = toy.select(pl.sum_horizontal(pl.all()) + 4 * pl.col("large") * pl.col("new")).to_series()
by_size = [list(map(frozenset, combinations(toy.columns, size))) for size in range(4)]
worth = {}
for names in chain(*by_size):
    agrees = [all(row[name] for name in names) for row in toy.to_dicts()]
    worth[names] = output.filter(agrees).mean()
print(f"Base value {worth[frozenset()]:g}, score {worth[frozenset(toy.columns)]:g}")

# %% [markdown]
# Now reveal the columns one at a time. Each order is a path through this drawing from left to
# right, and each box has a set's worth. The blue steps are those that reveal the amount.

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
# The blue steps disagree, and no order is more right than another. A column's **Shapley value** is
# its step averaged over all the orders. Every path climbs from the base value to the score, so the
# columns' values add up to exactly that climb. We call each one the column's **share** of the
# score.
#
# ### Exercise: average over the orders (8 minutes)
# `columns` is a list of names. `worth` maps every set of them to its worth, with each set as a
# `frozenset`, which can be a dictionary's key. Return the Shapley value of `column`.
# `permutations(columns)` gives all the orders.


# %% tags=["exercise"]
def shapley_value(worth, column, columns):
    # HINT: In each order, what is known before `column` is `order[: order.index(column)]`.
    # BEGIN SOLUTION
    before = [frozenset(order[: order.index(column)]) for order in permutations(columns)]
    return float(np.mean([worth[names | {column}] - worth[names] for names in before]))
    # END SOLUTION


shapley_value = check(shapley_value)

# %% [markdown]
# Our real model's columns have far too many orders to list. **TreeSHAP** gets the average in one
# walk down each tree: where a split asks about an unknown column, it takes both branches, weighted
# by the training rows that went each way. XGBoost has it built in (`pred_contribs`), and
# `tree_shap` calls that. Here it is on one tree that has learnt the toy exactly.

# %%
exact = {"eta": 1, "lambda": 0, "min_child_weight": 0}
one_tree = xgboost.train(exact, xgboost.DMatrix(toy, output), num_boost_round=1)
from_library = tree_shap(one_tree, toy.tail(1))[0].row(0, named=True)
by_hand = {name: shapley_value(worth, name, toy.columns) for name in toy.columns}
for name in toy.columns:
    print(f"{name:<6} by hand {by_hand[name]:.3f}   TreeSHAP {from_library[name]:.3f}")

# %% tags=["claims"]
assert all(abs(by_hand[name] - from_library[name]) < 1e-4 for name in by_hand)

# %% [markdown]
# ## From columns to topics
#
# For the real model the shares are in **log-odds**, $\log(p / (1 - p))$, the scale on which its
# trees add up. Adding 0.7 about doubles the odds of fraud.
#
# Nobody can act on "`card.embedding_5` added 0.1": the column's axis is arbitrary, as lesson 06
# showed. And columns that say nearly the same thing split their credit, so that each looks small.
# So we gather columns into **topics**, with all of an embedding's columns in one.
#
# ### Exercise: add up the topics (4 minutes)
# `shares` is a Polars frame with a row per alert, and `groups` maps each topic to a list of its
# columns. Return a frame with a column per topic, in the order of `groups`, such that every row has
# the same total as before.


# %% tags=["exercise"]
def add_up_topics(shares, groups):
    # HINT: `pl.sum_horizontal(columns).alias(topic)`, once per topic, inside `select`.
    # BEGIN SOLUTION
    return shares.select(pl.sum_horizontal(groups[topic]).alias(topic) for topic in groups)
    # END SOLUTION


add_up_topics = check(add_up_topics)

# %%
groups = topics(features.columns, table.entities)
shares, base_value = tree_shap(model.trees, features.filter(alert))
reasons = add_up_topics(shares, groups)
gap = np.abs(base_value + reasons.to_numpy().sum(1) - logit(score[alert])).max()
sizes = reasons.select(pl.all().abs().mean()).row(0, named=True)
usual_order = sorted(sizes, key=sizes.get, reverse=True)
embedded = sum(size for topic, size in sizes.items() if "embedding" in topic or "link" in topic)
print(f"{features.width} columns make {len(groups)} topics.")
print(f"The base value plus the shares gives every alert's log-odds, to within {gap:.5f}.")
print(f"The largest topics: {'; '.join(usual_order[:3])}.")
print(f"Embeddings and the link score have {embedded / sum(sizes.values()):.0%} of the total.")

# %% tags=["claims"]
assert gap < 1e-3
assert embedded / sum(sizes.values()) < 0.12

# %% [markdown]
# An alert's largest topics are its **reasons**. The embeddings get little, which agrees with lesson
# 06's ladder.
#
# ## Is it true to the model?
#
# Any list of reasons sounds plausible, so an explanation needs testing as a model does. It is
# **faithful** if the score really depends on what it names. To find out, delete those things and
# watch the score fall. A column cannot be left out, and a zero or a gap would be a signal of its
# own. So we swap in the values of a **donor**, a legitimate payment drawn at random.
#
# ### Exercise: delete what was named (6 minutes)
# `rows` and `donors` are NumPy arrays [alerts, columns]. `rank[i, t]` is the place of topic `t`
# among alert `i`'s reasons, with 0 for the largest share, and `topic[c]` is the topic of column
# `c`. Return a copy of `rows` in which the columns of each alert's first `top` topics come from its
# donor.


# %% tags=["exercise"]
def swap_top_topics(rows, donors, rank, topic, top):
    # HINT: `rank[:, topic]` gives every column its topic's rank. Then use `np.where`.
    # BEGIN SOLUTION
    return np.where(rank[:, topic] < top, donors, rows)
    # END SOLUTION


swap_top_topics = check(swap_top_topics)

# %% [markdown]
# Deleting anything from an alert tends to lower it, so we need controls: topics at random, and one
# list for everybody, in the order of their mean share. An explanation of *this* alert must beat
# both.

# %%
alerts = features.filter(alert).to_numpy()
donors = features[rng.choice(np.flatnonzero(~fraud), len(alerts))].to_numpy()
number = {name: place for place, names in enumerate(groups.values()) for name in names}
topic = np.array([number[name] for name in features.columns])
orders = {
    "random topics": rng.random(reasons.shape),
    "one list for everybody": np.broadcast_to(reasons.mean().to_numpy(), reasons.shape),
    "TreeSHAP for this alert": reasons.to_numpy(),
}

# %%
canvas, axes = plots.figure("Deleting what TreeSHAP names brings an alert down fastest")
fall = {}
axes.set_prop_cycle(color=[plots.LEGITIMATE, plots.MERCHANT, plots.CARD])
for name, merit in orders.items():
    rank = (-merit).argsort(1).argsort(1)  # sorting twice gives each topic its place
    swapped = (swap_top_topics(alerts, donors, rank, topic, top) for top in range(7))
    curve = [logit(predict(model.trees, pl.DataFrame(x, shares.columns))).mean() for x in swapped]
    fall[name] = curve[0] - curve[3]
    axes.plot(curve, "o-", label=f"{name}: {fall[name]:.1f} lower after three")
axes.set(xlabel="topics deleted", ylabel="mean log-odds of the alerts")
axes.legend(loc="lower left")
plots.show(canvas, "Three falling curves. TreeSHAP's is steepest and the random one is shallowest.")

# %% tags=["claims"]
assert fall["TreeSHAP for this alert"] > 1.15 * fall["one list for everybody"]
assert fall["TreeSHAP for this alert"] > 3 * fall["random topics"]

# %% [markdown]
# TreeSHAP beats both controls, so by this test it is faithful. The test has a weakness to keep in
# mind: a row that is half alert and half donor may be a payment that could never happen, where the
# trees were never taught what to say.
#
# ## Is it true to the crime?
#
# With real data we seldom know how a fraud was done. Our simulator does, and we call what it did
# the **planted cause**. Whoever steals a card spends large sums in a burst. Card testers, who try
# bought card numbers with tiny payments, make many errors. Do the reasons for the frauds that we
# caught say so?

# %%
method = year.filter(alert)["fraud_type"].cast(pl.String).fill_null("false alert")
means = reasons.group_by(method).agg(pl.len(), pl.all().mean()).filter(pl.col("len") >= 10)
means = means.sort(pl.col("fraud_type") == "false alert", "fraud_type")
shown = list(dict.fromkeys([*usual_order[:6], "amount", "card's pace and age"]))
shown += [name for name in groups if "Errors" in name]
grid = means.select(shown).to_numpy().T

# %%
title = "The reasons show a stolen card's burst, but not a card tester's errors"
canvas, axes = plots.figure(title, height=4)
axes.imshow(grid, cmap="RdBu_r", vmin=-4.5, vmax=4.5, aspect="auto")
for (down, across), value in np.ndenumerate(grid):
    axes.text(across, down, f"{value:+z.1f}", ha="center", va="center", size=9)
names = [f"{name}_({count:,})".replace("_", "\n") for name, count in means[:, :2].rows()]
axes.set_xticks(range(len(names)), names, size=8)
axes.set_yticks(range(len(shown)), shown, size=9)
axes.set_xlabel("mean share in log-odds, by method of fraud (number of alerts)")
plots.show(
    canvas,
    "A table of mean shares by topic and method. Stolen cards have large shares for pace and "
    "amount. The shares for errors are near zero, even for card testing.",
)
error = year["Errors"].is_not_null()
testers, everybody = error.filter(year["fraud_type"] == "card_testing").mean() or 0, error.mean()
print(f"Payments with an error: {testers:.0%} of card testers', {everybody:.0%} of all.")

# %% tags=["claims"]
of = {line["fraud_type"]: line for line in means.to_dicts()}
assert of["stolen_card"]["amount"] > of["false alert"]["amount"] + 0.4
assert of["stolen_card"]["card's pace and age"] > of["false alert"]["card's pace and age"] + 0.8
assert sum(abs(of["card_testing"][name]) for name in groups if "Errors" in name) < 0.3
assert testers > 5 * everybody

# %% [markdown]
# Pace and amount do mark the stolen cards. But the testers' errors, a true sign of the crime, get
# next to nothing. TreeSHAP has not failed: the trees caught these payments by other means, and it
# reports the trees. Notice too that false alerts have reasons of the same kinds. A convincing
# reason does not show that an alert is right.
#
# ## From an embedding to its neighbours
#
# "The card's embedding" is still no reason. But an embedding is made from neighbours, so we can
# delete one edge, embed the card again and see what changes. `trace` does that for each of a card's
# merchants. It looks payments up in an index, which `index_cases` prepares once for a model and a
# table. We trace the ten alerts that owe most to the card's embedding, and print the edges that
# matter most to one of them.

# %%
index = explain.index_cases(model, table)
owing_most = year.filter(alert)["row"].gather(reasons["card's embedding"].arg_sort().tail(10))
traces = [trace(index, row, "card", "merchant") for row in owing_most]
moved = pl.concat(traces)["log_odds"] != 0
print(f"Of these cards' {len(moved):,} edges, {moved.sum():,} change the score when deleted.")
clearest = max(traces, key=lambda traced: traced["log_odds"].head(4).abs().sum())
clearest.head(4).with_columns(pl.col("link_score", "log_odds").cast(pl.Float64).round(3))

# %% tags=["claims"]
assert moved.mean() < 0.45

# %% [markdown]
# Each line is one of the card's merchants, and the last two columns are how far the link score and
# the log-odds fall when its edge is deleted. Most edges change nothing, and several may have the
# same effect: an embedding is an average, and trees react only when a column crosses a split.
#
# One planted cause is itself a neighbour. When a merchant is compromised, its customers' cards are
# misused elsewhere weeks later, and finding that merchant is worth more than any one alert. An
# **episode** is one misuse of one card. At the first payment of each such episode, up to 50 of
# them, we ask four methods to name the compromised merchant:
#
# - two controls guess among the card's merchants of the last 90 days: one at random, or the most
#   used;
# - the trace names the merchant whose edge moves the score most;
# - the count uses no model. It counts each merchant's other customers with confirmed fraud, and
#   names a merchant only if its count is well beyond chance.

# %%
victims = payments.slice(table.rows_before(settings.schedule.first_snapshot))
victims = victims.filter(pl.col("fraud_type").cast(pl.String) == "compromised_merchant")
if bank.world:  # a file has no planted causes, and so no victims
    victims = victims.filter(pl.col("episode").is_first_distinct()).tail(50)


def suspects(victim):
    """The merchants that each method names. Naming several shares the credit among them."""
    age = (victim["time"] - pl.col("time")).dt.total_minutes()
    lately = payments.filter(age.is_between(1, 90 * 24 * 60), card=victim["card"])["merchant"]
    near = explain.case_file(index, victim["row"]).neighbourhood
    stand_out = [near.nodes[each.node].name for each in near.shared if each.among]
    return {
        "one at random": lately.unique(),
        "the most used": lately.mode(),
        "the trace": trace(index, victim["row"], "card", "merchant")["neighbour"].head(1),
        "the count": pl.Series(stand_out, dtype=pl.String),
    }


# %%
hits, wrongly_named = defaultdict(list), 0
for victim in victims.iter_rows(named=True):
    cause, named = str(victim["cause"]), suspects(victim)
    for name, merchants in named.items():
        hits[name].append((merchants == cause).mean() or 0)
    wrongly_named += (named["the count"] != cause).sum()
found = {name: np.mean(each) for name, each in hits.items()}
print(*(f"{share:4.0%} found by {name}" for name, share in found.items()), sep="\n")
print(f"The count names a wrong merchant in {wrongly_named} of the {victims.height} episodes.")

# %% tags=["claims"]
assert found["the trace"] < max(found["one at random"], found["the most used"]) + 0.03
assert found["the count"] > 0.1 + max(share for name, share in found.items() if name != "the count")
assert wrongly_named > 0

# %% [markdown]
# The trace gains little or nothing on a guess. The network never saw a label, so it does not know
# which merchants have victims. The plain count does best, though it must wait for earlier victims
# to be confirmed, and is sometimes wrong: it gives a lead, and no more. Facts of that kind belong
# in front of the analyst, whether or not the model used them.
#
# ## The case file
#
# A **case file** puts two things on one page: the reasons for the score, and what the bank knew at
# that moment. Later payments and labels that were still to come are left out, so it reads the same
# a year afterwards. We open the highest alert in which the count found a lead.

# %%
highest = year.filter(alert)["row"].gather(np.argsort(-score[alert], kind="stable")[:40])
for row in highest:
    case = explain.case_file(index, row)
    if any(shared.among for shared in case.neighbourhood.shared):
        break
print(*explain.sentences(case), sep="\n")

# %%
explain.show_case(case)

# %% [markdown]
# You can drag the graph, hover over anything and click a node to expand it, though a Git host shows
# only a picture. `explain.save_case(case, "alert.html")` writes the page as one file.
#
# A busy merchant shows only a few neighbours, those with fraud first, and a count of the rest, so
# read the count and not the colours. Each count of fraud stands beside what chance would give,
# since every supermarket has defrauded customers. And the sentences come from templates and counts,
# which lets anyone check them. Here are the last sentence's counts, worked out again from the
# table.

# %%
now, lead = payments.filter(row=row).row(0, named=True), case.neighbourhood.shared[-1]
days = (now["time"] - pl.col("time")).dt.total_seconds() / DAY
shop = pl.col("merchant") == case.neighbourhood.nodes[lead.node].name
others = set(payments.filter(shop, days > 0, days <= 90)["card"]) - {now["card"]}
confirmed = set(payments.filter(days >= 7, days < 7 + 30, label=1)["card"])  # labels take 7 days
print(f"{len(others)} other cards, {len(others & confirmed)} of them with fraud confirmed")

# %% tags=["claims"]
assert lead.among
assert (lead.payers, lead.flagged) == (len(others), len(others & confirmed))
assert case.score == score[year["row"].index_of(row)]

# %% [markdown]
# ## Catching a spurious feature
#
# A feature is **spurious** if it predicts the label for a reason that will not hold in use. We
# plant one. Suppose that disputed payments come back to the warehouse from another system, which
# keeps only the hour: most frauds lose their minutes. Then a colleague adds the minute as a
# feature. They fit to the first half of 2019, leave a gap of one label delay and test on the rest,
# so the test looks beyond reproach.

# %%
minute, day = year["time"].dt.minute().to_numpy(), year["time"].dt.ordinal_day().to_numpy()
stored = np.where(fraud & (rng.random(len(fraud)) < 0.7), 0, minute)
warehouse, live = (
    features.with_columns(pl.Series("time.minute", each, pl.Float32)) for each in (stored, minute)
)

# %%
at, weights = sample_legitimate(np.where(day <= 181, fraud, np.nan), min(0.3, keep), seed)
plain, suspect = (
    fit_xgboost((columns[at], fraud[at], weights), rounds=60, seed=seed, device=device)
    for columns in (features, warehouse)
)
late = day > 181 + 7
without, backtest, in_use = (
    average_precision(fraud[late], predict(trees, columns.filter(late)))
    for trees, columns in [(plain, features), (suspect, warehouse), (suspect, live)]
)
print(f"Average precision from July: {without:.3f} without the minute, {backtest:.3f} with it")

# %% [markdown]
# No metric will question that gain. So ask what the new model's frauds owe their scores to, and
# then plot the leading column's share against its value.

# %%
sample = warehouse.filter(late & (fraud | (rng.random(len(late)) < 1_500 / late.sum())))
owed = tree_shap(suspect, warehouse.filter(late & fraud))[0].mean().row(0, named=True)
leaders = {name: owed[name] for name in sorted(owed, key=owed.get, reverse=True)[:6]}
leader = next(iter(leaders))
share = tree_shap(suspect, sample)[0][leader]
title = "The model's chief reason is that a payment was made exactly on the hour"
canvas, (left, right) = plots.figure(title, 2, height=3)
plots.bars(left, leaders, "mean log-odds given to a fraud", "+.2f")
right.scatter(sample[leader], share, 6, alpha=0.4)
right.set(xlabel=leader, ylabel="its share of the log-odds")
plots.show(canvas, "The minute has the longest bar, and its share is large only at minute 0.")
print(f"On payments as they arrive, with their true minutes: average precision {in_use:.3f}")

# %% tags=["claims"]
assert leader == "time.minute"
assert share.filter(sample[leader] == 0).mean() > 1.5 > 3 * share.filter(sample[leader] > 0).max()
assert backtest > without + 0.05 > in_use + 0.08

# %% [markdown]
# No thief watches the clock like that. In use, the model is worse than if the column had never been
# added, because it leant on the minute in place of real signs. The explanation proved nothing by
# itself: it put an absurd reason where somebody who knows the business would see it.
#
# ## Who bears the false alerts?
#
# If the bank holds each alerted payment, every false alert is an honest customer kept waiting. The
# **false alert rate** is the share of legitimate payments that get one, and a fair average can hide
# a group that gets many.
#
# ### Stretch: a rate with an interval (10 minutes)
# Alerts cluster on cards, so the bootstrap draws whole cards. `alert` and `fraud` are true or false
# for each payment, and `card` is its card's number. `draws[d, c]` is how often draw `d` picked card
# `c`, and so how often each of that card's payments counts. Some cards have no payments here.
# Return each draw's false alert rate.


# %% tags=["exercise"]
def false_alert_rates(alert, fraud, card, draws):
    # HINT: `np.bincount(card, weights, minlength)` totals per card, and `draws @` totals per draw.
    # BEGIN SOLUTION
    false_alerts = np.bincount(card, alert & ~fraud, draws.shape[1])
    legitimate = np.bincount(card, ~fraud, draws.shape[1])
    return (draws @ false_alerts) / (draws @ legitimate)
    # END SOLUTION


false_alert_rates = check(false_alert_rates)

# %% [markdown]
# Our table has no age, sex or income, so we group by what it has. Even and odd card numbers are the
# control, which shows how far apart two groups fall by chance.

# %%
in_2018 = (pl.col("time").dt.year() == 2018) & (pl.col("label") == 0)
online = (pl.col("Use_Chip") == "online transaction").filter(in_2018).mean().over("card")
new = (pl.col("time") - pl.col("time").min().over("card")).dt.total_days() < 180
card = payments["card"].cast(pl.String).rank("dense") - 1
tests = {
    "card first used in the last 180 days": new,
    "older card": ~new,
    "over a fifth online in 2018": online > 0.2,
    "less online": online <= 0.2,
    "even card number": card % 2 == 0,
    "odd card number": card % 2 == 1,
}
members = payments.select(**tests).tail(year.height).fill_null(False)

# %%
cards, card = card.max() + 1, card.tail(year.height).to_numpy()
draws, rates = rng.multinomial(cards, np.full(cards, 1 / cards), 300), {}
for group in members.select(name for name in tests if members[name].any()):
    inside = group.to_numpy()
    drawn = false_alert_rates(alert[inside], fraud[inside], card[inside], draws)
    rate = alert[inside & ~fraud].mean()
    rates[group.name] = Estimate(rate, *np.nanpercentile(drawn, [2.5, 97.5]))
canvas, axes = plots.figure("Honest holders of new cards are stopped several times as often")
plots.intervals(axes, rates, "false alert rate")
axes.set_xlim(left=0)
plots.show(canvas, "False alert rates with intervals. Only new cards stand far from the rest.")

# %% [markdown]
# Is that deserved, and where does it come from? Shares add up, so the gap between two groups' mean
# log-odds splits into topics too.

# %%
is_new, mean_reasons = members[:, 0].to_numpy(), []
for inside in (is_new, ~is_new):
    some = features[rng.choice(np.flatnonzero(inside & ~fraud), 1_500)]
    mean_reasons.append(add_up_topics(tree_shap(model.trees, some)[0], groups).mean())
apart = (mean_reasons[0] - mean_reasons[1]).row(0, named=True)
no_past = sum(share for name, share in apart.items() if "past with" in name)
more_fraud = fraud[is_new].mean() / fraud[~is_new].mean()
more_alerts = alert[is_new & ~fraud].mean() / alert[~is_new & ~fraud].mean()
print(f"New cards: {more_fraud:.1f} times the fraud, {more_alerts:.1f} times the false alerts.")
print(f"Their legitimate payments score {sum(apart.values()):.2f} higher in log-odds.")
print(f"The topics about the card's past with a merchant, town and so on give {no_past:.2f}.")

# %% tags=["claims"]
new_cards, *rest = rates.values()
assert new_cards.low > 2 * max(rate.high for rate in rest)
assert more_alerts > 3
assert more_alerts > 1.25 * more_fraud
assert no_past > 0.5 * sum(apart.values()) > 0

# %% [markdown]
# New cards do see more fraud, but their false alerts rise at least a quarter further. To a new card
# every merchant and town is new, and the model counts that against it. Those topics can add up to
# more than the whole gap, when others pull the opposite way.
#
# No column names a protected group, but new cards may well belong mostly to the young and the newly
# arrived. The explanation points to remedies worth testing: count habits per customer and not per
# card, or text new holders before blocking.
#
# ## The answer
#
# Tell her the case file's facts: what the amount was against her habit, and what was new. TreeSHAP
# says which of them moved the score, and deletion shows that it says so faithfully. Neither says
# that she did anything wrong. For what really happened, look at the facts: a count of confirmed
# fraud among the neighbours found compromised merchants more often than the model's embedding did.
#
# [Lesson 12b](12b_graph_explainers.ipynb) puts the same two tests to explainers of a graph network.
#
# ## When not to use this
#
# - **As proof, or as advice.** A share is not what would happen if the customer changed that one
#   thing, and a link to a victim is not guilt.
# - **To rank columns that say the same thing.** Which one gets the credit is an accident of
#   fitting.
# - **Outside the team.** A case file names other customers, and tells a thief what to avoid.
# - **As a full audit of fairness.** That needs the real groups, and missed fraud as well as false
#   alerts. Unreported fraud also counts as a false alert here.

# %% [markdown] tags=["quiz"]
# Q: A model gives 6 when a payment is both online and abroad, and 0 otherwise. Each is true of half
#   the payments, independently. For a payment that is both, what is the Shapley value of "online"?
# - 1.5
#   Why: That is what "online" adds when it comes first. It can also come last.
# + 2.25
#   Why: From a base value of 1.5, it adds 1.5 when it comes first and 3 when it comes last.
# - 3
#   Why: That is half of the score. Shapley values add up to the score less the base value, 1.5.
# - 4.5
#   Why: That is both columns' total, which they share.
#
# Q: You swap each alert's top three reasons for a donor's values, and the scores fall a long way.
#   What else do you need before you call the reasons faithful?
# + A smaller fall when other topics are swapped
#   Why: Swapping anything in an alert tends to lower it, so the fall needs a control.
# - Labels that confirm the alerts as fraud
#   Why: Labels say whether the model is right. A faithful explanation reports it even when it is
#   wrong.
# - An analyst who finds the reasons convincing
#   Why: A convincing story need not be what the model did.
#
# Q: Most of one crew's payments are made at night, yet TreeSHAP gives the hour almost no share in
#   their alerts. What follows?
# - TreeSHAP has missed something that the trees use
#   Why: TreeSHAP is exact: it reports all that the model does with the hour.
# - The hour is of no use for finding this crew
#   Why: The hour may be a true sign that this model did not need.
# + These trees reach their scores by other columns
#   Why: SHAP values describe one model, and not the crime.
#
# Q: A card used two merchants. At the first, 20 other customers had confirmed fraud, where chance
#   would give 19. At the second, 4 had, where chance would give 0.2. Which is the better lead?
# - The first, which has five times as many victims
#   Why: A busy merchant has many defrauded customers merely by being busy.
# + The second, which is far beyond its chance count
#   Why: Four is twenty times what chance would give.
# - Neither, unless the model's reasons name it too
#   Why: A fact can be a good lead whether or not the model used it.

# %% [markdown]
# ## Further reading
#
# - Lundberg, Erion and Lee, [Consistent Individualized Feature Attribution for Tree
#   Ensembles](https://arxiv.org/abs/1802.03888): TreeSHAP.
# - [Case files](../docs/investigations.md#case-files), in the manual: the same page for a model of
#   your own table.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Sharing out a score (15 minutes): A column's Shapley value is what it adds, averaged over every
#   order of revealing the columns. TreeSHAP computes it quickly for trees.
# - From columns to topics (8 minutes): Shares add up, so columns can be gathered into topics that
#   an analyst can read. The embeddings get little.
# - Is it true to the model? (12 minutes): Delete what an explanation names and watch the score
#   fall. It must beat random topics, and one list for everybody.
# - Is it true to the crime? (5 minutes): An explanation reports the model, which may ignore a true
#   sign of the crime. False alerts have convincing reasons too.
# - From an embedding to its neighbours (8 minutes): Deleting edges traces an embedding to its
#   neighbours. To find a compromised merchant, a plain count of confirmed victims does better.
# - The case file (7 minutes): One page holds the reasons for the score and what the bank knew at
#   that moment. Every count can be checked against the table.
# - Catching a spurious feature (7 minutes): A faulty column can pass a test in time order. An
#   explanation puts its absurd reason where someone who knows the business will see it.
# - Who bears the false alerts? (6 minutes): Honest holders of new cards get several times as many
#   false alerts, because everything that a new card does is new.
# - The answer (7 minutes): Give the customer the facts, and use TreeSHAP to say which of them moved
#   the score. Neither shows that she did anything wrong.
# ### Misconceptions
# - *"A good reason means that the alert is right."* False alerts have reasons of the same kinds, as
#   the last column of the table of shares shows.
# - *"A column with no share has nothing to do with the fraud."* Card testers make far more errors
#   than other payers, and errors get next to nothing.
# - *"A test in time order catches every leak."* The minute raises average precision in such a test
#   and lowers it in use, because the fault is in the stored rows.
# ### Discussion
# - Which sentences of the case file would you read to the customer? *Listen for:* facts about her
#   own payments, nothing about other customers, nothing that teaches a thief, and no accusation.
# - New cards do have more fraud. Does that justify their false alerts? *Listen for:* comparing the
#   two printed ratios, who holds new cards, a gentler action than blocking, and what each remedy
#   costs in missed fraud.
# ### What to cut
# - *From an embedding to its neighbours*: run without discussing, as the case file needs its index
#   (8 minutes).
# - *Catching a spurious feature*: skip it if lesson 16, which has a leak of its own, will follow (7
#   minutes).
# - The *add up the topics* exercise: run it without discussing (4 minutes).
