# %% [markdown]
# # 06 · Embeddings and XGBoost
#
# > *"The network has given every card and merchant a vector. I have read that such vectors make
# > XGBoost much better. If we add them to our model, do the analysts catch more fraud?"*
#
# Adding the columns takes three lines. It takes longer to add them so that the trees train on what
# they will meet in production, and to find out what they are worth.
#
# After this lesson you will be able to:
#
# - join embeddings to payments, and detect what goes wrong when it is done the obvious way;
# - build embeddings that never look ahead, from one frozen network and a series of cuts;
# - judge them on a ladder of models, with intervals and a control;
# - train and score the whole pipeline with two commands.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for average precision and history features,
# [lesson 03](03_tabular_to_graph.ipynb) for cuts and the ladder, and [lesson 04](04_rgcn.ipynb) for
# the R-GCN.
# **Time:** 70 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import numpy as np
import polars as pl
import torch

from fraudlab import pipeline, plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.evaluation import average_precision, compare, reviewed
from fraudlab.graphs import DynamicGraph, plan_schedule
from fraudlab.hardware import describe_hardware
from fraudlab.models.embeddings import Embedder
from fraudlab.models.links import train_rgcn
from fraudlab.pipeline.featurizer import feature_sets
from fraudlab.pipeline.ladder import shuffled_embeddings
from fraudlab.pipeline.split import split_by_time
from fraudlab.pipeline.featurizer import Featurizer, side_by_side

bank = load_bank(data, rows, seed)
pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
print(describe_hardware(device))

# %% [markdown]
# The split is the one from lessons 02 and 03. We fit the trees on payments up to August 2018,
# choose how many trees to keep on the rest of that year, and test on 2019. Before 2019 we keep
# every fraud and a weighted sample of the legitimate payments. `split.at` lists the rows kept, and
# features are computed for those alone, which is what lets this notebook take a far larger table.

# %%
VALIDATE_FROM, TEST_FROM, DAY = "2018-09-01", "2019-01-01", 86_400
table = bank.table.before("2020-01-01")  # TabFormer goes on into 2020, but with no fraud
schedule = plan_schedule(table)
sample = max(60_000, len(table) // 20)
split = split_by_time(table, schedule.first_snapshot, VALIDATE_FROM, TEST_FROM, sample, seed)
payments, fraud = table.rows[split.at], split.labels == 1
for name in ("training", "validation", "test"):
    part = fraud[getattr(split, name)]
    print(f"{name:<11}{len(part):>10,} payments{part.sum():>7,} frauds")

# %% [markdown]
# ## The join
#
# An embedding describes a node, and the trees score a payment. So each payment looks up the vector
# of its card and the vector of its merchant. It also gets their link score, the cosine between the
# two, which the network was trained to make high when a card is likely to pay a merchant. We must
# supply it ourselves: trees split on one column at a time, and cannot form a sum of 64 products.
#
# Some payments name a card or merchant that the graph did not have. Dropping them would drop fraud
# ([lesson 01](01_preprocessing.ipynb) counted how much). We call such a node a **stranger**. Each
# table of embeddings ends with a spare row for strangers: the network's output for a node with no
# edges.
#
# ### Exercise: score the pair (5 minutes)
# `card[i]` and `merchant[i]` are the node numbers of payment `i`. Return one link score per
# payment. All four arguments are tensors. The tables have a row per node, and each row is a unit
# vector, so a cosine is a dot product. A number past the end of its table is a stranger, and takes
# the last row.


# %% tags=["exercise"]
def link_score_of_payments(card_vectors, merchant_vectors, card, merchant):
    # HINT: `clamp(max=...)` the numbers, index each table, multiply, and sum each row.
    # BEGIN SOLUTION
    of_card = card_vectors[card.clamp(max=len(card_vectors) - 1)]
    of_merchant = merchant_vectors[merchant.clamp(max=len(merchant_vectors) - 1)]
    return (of_card * of_merchant).sum(1)
    # END SOLUTION


link_score_of_payments = check(link_score_of_payments)

# %% [markdown]
# Now the obvious recipe. Build one graph from everything before the test year, train the network
# on it, and join its embeddings to every payment. No test edge and no label goes into the network,
# so this looks safe.
#
# `Embedder.look_up` gives each payment its link score and its two vectors. It shortens each vector
# from 64 numbers to its first 8 **principal components**, the directions in which the vectors vary
# most. With only a few hundred frauds to learn from, every extra column is a chance for the trees
# to overfit.

# %%
history = DynamicGraph.of(table)
nodes = {kind: numbers[split.at.to_numpy()] for kind, numbers in history.nodes.items()}
past = history.before(TEST_FROM)
obvious = Embedder.freeze(train_rgcn(past, seed=seed + 1, device=device), past)
one_graph = pl.concat(obvious.look_up(obvious.network.embed(past), nodes))
print(f"{one_graph.width} columns: {', '.join(one_graph.columns[:3])}, ...")

# %% [markdown]
# ## The trap
#
# Every payment that the trees train on is an edge of that graph. The network was trained to give
# that very pair a high score, and each end's vector is an average that includes the other end. No
# future payment has had that treatment.
#
# To see it, take legitimate payments by a card at a merchant where it has never paid before.
# Compare December 2018 with January 2019: the same kind of event, a few weeks apart.

# %%
first_visits = table.rows.select(pl.struct("card", "merchant").is_first_distinct()).to_series()
legitimate_first = first_visits.gather(split.at).to_numpy() & ~fraud
month = payments["time"].to_numpy().astype("datetime64[M]")
december, january = np.datetime64("2018-12"), np.datetime64("2019-01")
LINK, UNFAMILIAR = "card.merchant.link_score", 0.2

canvas, axes = plots.figure("A first visit looks familiar if the embedding has already seen it")
low = {}
for name, when in {"December, in the graph": december, "January, not in it": january}.items():
    scores = one_graph[LINK].to_numpy()[legitimate_first & (month == when)]
    low[when] = np.mean(scores < UNFAMILIAR)
    label = f"{name}: {low[when]:.1%} below {UNFAMILIAR}"
    axes.hist(scores, np.linspace(-0.5, 1, 31), density=True, histtype="step", lw=2, label=label)
axes.set(xlabel="link score of a legitimate first visit", ylabel="density")
axes.legend(loc="upper left")
plots.show(canvas, "Two histograms of link scores. Only January's has a long tail of low scores.")

# %% [markdown]
# The same happens to fraud, which is what the trees are there to learn.

# %%
low_fraud = {}
for name in ("training", "test"):
    part = getattr(split, name)
    low_fraud[name] = np.mean(one_graph[LINK].to_numpy()[part][fraud[part]] < UNFAMILIAR)
    print(f"{low_fraud[name]:6.1%} of {name} frauds have a link score below {UNFAMILIAR}")

# %% tags=["claims"]
assert low[january] > 2.5 * low[december]
assert low[january] > 0.1
assert low_fraud["training"] < 0.05
assert low_fraud["test"] > 0.15

# %% [markdown]
# The low scores, the very ones that should mean "this card does not belong here", are almost absent
# from the rows that the trees learn from. The trees are taught in a world where nearly every pair
# is familiar, and then put to work in another. The validation rows give no warning, because they
# are in the graph too. Putting the test year in the graph as well would hide the gap from the test,
# and leave production to find it.
#
# ## Why not train a new network each week?
#
# A payment needs an embedding made before it happened. We could train again every week on the
# edges so far. But the loss sees only cosines, and turning all the vectors together changes no
# cosine. Nothing ties a coordinate to a meaning, so each fit settles on axes of its own.
#
# `Featurizer.fit` trains a second network, on the initial window: the first quarter of the rows,
# before the first cut. We give both networks the same graph, and compare their vectors for the same
# cards.

# %%
featurizer = Featurizer.fit(table, schedule, seed=seed, device=device)
initial = history.before(schedule.first_snapshot)
a, b = (each.network.embed(initial)["card"][:-1].cpu() for each in (featurizer.embedder, obvious))
partners = {
    "a random card": torch.randperm(len(a), generator=torch.Generator().manual_seed(seed)),
    "its nearest in one fit": (a @ a.T).fill_diagonal_(-1).argmax(1),
}
canvas, (left, right) = plots.figure("Two fits agree on who is alike, but not on coordinates", 2)
left.scatter(a[:, 0], b[:, 0], 4, alpha=0.4)
left.set(title="Coordinate 0 of each card", xlabel="one fit", ylabel="the other fit")
for name, other in partners.items():
    right.scatter((a * a[other]).sum(1), (b * b[other]).sum(1), 4, alpha=0.4, label=name)
right.set(title="Cosine between a card and ...", xlabel="one fit", ylabel="the other fit")
right.legend(loc="upper left", markerscale=3)
plots.show(canvas, "Two scatter plots. Coordinates are unrelated; near cards stay near in both.")
print(f"Mean cosine between a card's own two vectors: {(a * b).sum(1).mean():+.2f}")

# %% tags=["claims"]
assert abs((a * b).sum(1).mean()) < 0.25
at_random, nearest = ((b * b[other]).sum(1).mean() for other in partners.values())
assert nearest > at_random + 0.3 and (a * b).sum(1).mean() < at_random

# %% [markdown]
# Cards that are close in one fit are close in the other, yet a card's own two vectors are less
# alike than two cards picked at random from one fit. A tree that learnt "coordinate 0 above 0.1"
# from one fit would read noise from the next, and raise no error.
#
# ### Stretch: turn one fit onto the other (10 minutes)
# `source` and `target` are tensors with a row per card. Return the orthogonal matrix `R` (one that
# turns or mirrors, but never stretches) that brings `source @ R` closest to `target`, row for row.
# If `source.T @ target` has the singular value decomposition $U S V^\top$, the answer is
# $U V^\top$.


# %% tags=["exercise"]
def best_rotation(source, target):
    # HINT: `torch.linalg.svd` returns U, S and V already transposed.
    # BEGIN SOLUTION
    u, _, v_transposed = torch.linalg.svd(source.T @ target)
    return u @ v_transposed
    # END SOLUTION


best_rotation = check(best_rotation)

# %%
turned = b @ best_rotation(b[::2], a[::2])  # found on half the cards, judged on the other half
print(f"Mean cosine after turning: {(a * turned)[1::2].sum(1).mean():+.2f}")

# %% tags=["claims"]
assert 0.6 < (a * turned)[1::2].sum(1).mean() < 0.9

# %% [markdown]
# Much of the difference was a rotation, but far from all, so even aligned fits would jolt the
# trees every week. There is a simpler way.
#
# ## One frozen network, many cuts
#
# An embedding has two ingredients, the network's weights and the graph that it reads. Only the
# graph needs to be fresh.
#
# 1. Train the network once, on the initial window, and freeze it: its weights and principal
#    components never change again, so neither does the meaning of a column.
# 2. At each cut, run it on the edges before that cut. A node that came after training starts from
#    a vector shared by its type, and gets the rest from its neighbours.
# 3. Give each payment the embeddings of its latest cut, in training and in production alike.
# 4. Fit the trees only on payments after the initial window, which the network never trained on.

# %%
start, first, validate, test, end = (
    table.clock_at(moment) / DAY
    for moment in (
        table.clock[0],
        schedule.first_snapshot,
        VALIDATE_FROM,
        TEST_FROM,
        table.clock[-1],
    )
)
cuts = np.arange(first, end, schedule.snapshot_every / DAY)
spans = [
    ("network", start, first, "trains, then freezes", plots.SERIES[2]),
    ("trees", first, validate, "fit", plots.CARD),
    ("trees", validate, test, "validate", plots.CARD),
    ("trees", test, end, "test", plots.CARD),
    ("a fitting payment", start, cuts[len(cuts) // 4], "edges before its cut", plots.MERCHANT),
    ("a test payment", start, cuts[-len(cuts) // 4], "edges before its cut", plots.MERCHANT),
]
canvas, axes = plots.figure("In fitting as in testing, a payment lies beyond the graph it reads")
axes.vlines(cuts, -0.5, 3.5, plots.MUTED, linewidth=0.6, zorder=0)
for lane, since, until, text, color in spans:
    bar = axes.barh(lane, until - since, 0.55, since, color=color, edgecolor="white")
    axes.bar_label(bar, [text], label_type="center", color="white", size=9, weight="bold")
axes.plot([span[2] + 0.9 * schedule.snapshot_every / DAY for span in spans[4:]], [2, 3], "ko")
axes.xaxis_date()
axes.tick_params("x", labelsize=8)
axes.set(ylim=(3.5, -0.5), xlabel="time (grey lines are cuts, and a dot is the payment)")
plots.show(
    canvas,
    "A timeline. The network trains on the initial window; the trees fit, validate and test after "
    "it. Two payments each sit just past the end of the edges that their embeddings read.",
)

# %% [markdown]
# ### Exercise: find the latest cut (5 minutes)
# Cuts fall at `first_snapshot`, `first_snapshot + snapshot_every` and so on. Return the latest cut
# for each time in the NumPy array `clock`, none of which is before the first cut. A cut's graph
# holds only what came strictly before it, so a payment made exactly at a cut may use that cut.


# %% tags=["exercise"]
def latest_cut_of(clock, first_snapshot, snapshot_every):
    # HINT: With `//`, count how many times `snapshot_every` has passed since the first cut.
    # BEGIN SOLUTION
    return first_snapshot + (clock - first_snapshot) // snapshot_every * snapshot_every
    # END SOLUTION


latest_cut_of = check(latest_cut_of)

# %% [markdown]
# `featurizer.groups` makes four groups of features: the row's own, history features, graph
# aggregates, and embeddings by this scheme. We check the link score with the test that any feature
# should pass: delete the future, compute the feature by hand, and see that nothing changes.

# %%
groups = featurizer.groups(table, split.at)
with_cuts = groups["embeddings"]

clock = table.clock.gather(split.at).to_numpy()
cut = latest_cut_of(clock, schedule.first_snapshot, schedule.snapshot_every)
chosen = cut == cut[split.validation][0]
known_then = DynamicGraph.of(table.before(cut[chosen][0])).before(np.inf)
vectors = {kind: v.cpu() for kind, v in featurizer.embedder.network.embed(known_then).items()}
card, merchant = (torch.tensor(nodes[kind][chosen]) for kind in ("card", "merchant"))
by_hand = link_score_of_payments(vectors["card"], vectors["merchant"], card, merchant)
difference = np.abs(by_hand.numpy() - with_cuts[LINK].to_numpy()[chosen]).max()
print(f"Largest difference over one cut's {chosen.sum():,} payments: {difference:.5f}")

# %% tags=["claims"]
assert difference < 1e-5

# %% [markdown]
# Has the gap closed, and does it matter? On the left is the share of legitimate payments with a low
# link score, month by month. On the right, we alert on a low link score alone, so that no other
# column can cover for it. We set the threshold to alert on 2% of the legitimate validation
# payments, as a team would to fill its review capacity, and see how far 2019 overshoots that plan.

# %%
months = np.unique(month)[1:]  # the first is incomplete
title = "With one graph, the link score shifts in January and false alerts swell"
canvas, (left, right) = plots.figure(title, 2, width_ratios=[3, 2])
unfamiliar, growth = {}, {}
for name, columns in {"one graph": one_graph, "cuts": with_cuts}.items():
    is_low = columns[LINK].to_numpy() < UNFAMILIAR
    unfamiliar[name] = np.array([is_low[(month == m) & ~fraud].mean() for m in months])
    left.plot(months, 100 * unfamiliar[name], label=name)
    scores = -columns[LINK].to_numpy()
    planned, actual = (scores[part][~fraud[part]] for part in (split.validation, split.test))
    threshold = np.quantile(planned, 0.98)
    growth[name] = np.mean(actual >= threshold) / np.mean(planned >= threshold) - 1
left.axvline(january, color=plots.LEGITIMATE, linestyle=":")
left.set(xlabel="month (dotted: the test begins)", ylabel=f"% with a link score below {UNFAMILIAR}")
left.tick_params("x", labelrotation=45, labelsize=8)
left.legend()
plots.bars(right, growth, "false alerts above plan", "+.0%", plots.SERIES[:2])
right.set_xticks([])
plots.show(
    canvas,
    "With one graph, low link scores are near zero until January 2019 and then jump; with cuts "
    "there is no jump. Bars show that false alerts overshoot the plan far more with one graph.",
)

# %% tags=["claims"]
before, after = np.searchsorted(months, [december, january])
assert unfamiliar["one graph"][after] > 2.5 * unfamiliar["one graph"][before]
assert unfamiliar["one graph"][after:].min() > 4 * unfamiliar["one graph"][:after].mean()
assert unfamiliar["cuts"][after] < 1.5 * unfamiliar["cuts"][before]
assert unfamiliar["cuts"][-3:].mean() > unfamiliar["cuts"][:3].mean()
assert growth["one graph"] > 0.35
assert growth["one graph"] > 2 * growth["cuts"]

# %% [markdown]
# With one graph, ordinary payments move into a range that used to be rare, and the analysts get far
# more false alerts than validation promised. The jump in January is the trap; the climb after it is
# that graph going stale, and the bar counts both. With cuts, the trees meet unfamiliar pairs from
# their first day, and January is a month like any other. The slow rise that remains is the frozen
# network growing old, which is worth monitoring.
#
# ## What are the embeddings worth?
#
# The ladder gives the same trees one more of those four groups at each rung, so the top rung,
# "embeddings", has them all. Beside it go the obvious recipe and a **control**: a model built in
# the same way, with the one thing that we claim matters taken out. Ours is **shuffled edges**.
# Between two cuts, every card and merchant keeps its number of payments but is dealt random
# partners, and a new network is trained on that graph. Its columns can still tell busy nodes from
# quiet ones, and new from old. Only a gain that the control lacks is owed to who paid whom.
#
# ### Exercise: deal random partners (5 minutes)
# Payment `i` went to `merchant[i]`, has the latest cut `cut[i]` and has drawn the random number
# `luck[i]`. All three are NumPy arrays, and `cut` is sorted. Within each cut, put the merchants in
# order of `luck`, smallest first, and return the whole array. In one cut, merchants `[7, 8, 9]`
# with luck `[0.9, 0.2, 0.5]` become `[8, 9, 7]`. The cards stay where they are, and so get new
# partners. Shuffling across cuts would move future merchants into the past.


# %% tags=["exercise"]
def deal_within_cuts(merchant, cut, luck):
    # HINT: `np.lexsort` sorts by several keys, and takes the main key last.
    # BEGIN SOLUTION
    return merchant[np.lexsort((luck, cut))]
    # END SOLUTION


deal_within_cuts = check(deal_within_cuts)

# %% [markdown]
# `shuffled_embeddings` deals the partners in this way, then trains, freezes and embeds as before.
# The control and the obvious recipe each take the place of the embeddings on the top rung.

# %%
shuffled = shuffled_embeddings(table, schedule, split.at, seed=seed, device=device)
ladder = feature_sets(groups)
ladder["control: shuffled edges"] = side_by_side(ladder["graph aggregates"], shuffled)
ladder["trap: one graph"] = side_by_side(ladder["graph aggregates"], one_graph)
scored = {name: split.test_scores(columns, seed, device) for name, columns in ladder.items()}

# %%
tested, is_fraud = split.test_rows, fraud[split.test]
level = compare(is_fraud, scored, tested["card"])
upper = {name: scored[name] for name in reversed(scored) if name != "row only"}
gain = compare(is_fraud, upper, tested["card"], against="history")
title = "History features make the climb, and the graph adds little to them"
canvas, (left, right) = plots.figure(title, 2, sharey=True)
plots.intervals(right, gain, "gain over history", gains=True)
plots.intervals(left, {name: level[name] for name in [*gain, "row only"]}, "average precision")
left.margins(x=0.1)
plots.show(
    canvas,
    "Average precision with 95% intervals. Row only is far below the other five models, whose "
    "gains over history are all close to zero.",
)
for rival in ("graph aggregates", "control: shuffled edges", "trap: one graph"):
    pair = {name: scored[name] for name in (rival, "embeddings")}
    lead = compare(is_fraud, pair, tested["card"], against=rival)["embeddings"]
    print(f"embeddings minus {rival:<24} {lead:+.3f}")

# %% tags=["claims"]
assert level["history"].low > level["row only"].high + 0.2
assert all(abs(each.value) < 0.06 for each in gain.values())
assert abs(level["embeddings"].value - level["graph aggregates"].value) < 0.04
assert abs(level["embeddings"].value - level["control: shuffled edges"].value) < 0.05

# %% [markdown]
# Read the right-hand panel: the models meet the same resampled cards, so a gain is known far better
# than either level. On this bank the embeddings add next to nothing, and can cost a little. They
# land within a few hundredths of the rung below, and of the control.
#
# One of these intervals may still clear zero, on either side. Before believing it, remember that
# they cover only the luck of which cards were tested. Fitting has luck of its own. Here is the
# history rung again, with the same rows and columns, and only the trees' random seed changed.

# %%
refits = [level["history"].value] + [
    average_precision(is_fraud, split.test_scores(ladder["history"], seed + more, device))
    for more in (1, 2, 3)
]
print("The same model, four times:", ", ".join(f"{value:.3f}" for value in refits))

# %% tags=["claims"]
assert 0.001 < np.ptp(refits) < 0.05

# %% [markdown]
# Depending on `seed`, these differ by anything from a few thousandths to a few hundredths, and a
# network's own seed adds more. A gain or loss of a few hundredths, picked from several comparisons
# on one test year, is no discovery until it survives new seeds and another period.
#
# Notice also that the ladder does not expose the trap. That recipe leaks no label, and trees with
# history features hardly need its columns, so it can land on either side of the sound one. You
# find it by comparing a feature's past with its future, as we did.
#
# ### The comparison that is usually published
#
# NVIDIA's published result on TabFormer is a rise in average precision from 0.79 to 0.90 when
# embeddings join the row's own columns. That baseline has no history features. Here is the same
# comparison on our bank, with the control, and with a rival that needs no network: three history
# features that say how often, how lately and since when this card has paid this merchant.

# %%
extras = {
    "+ embeddings": with_cuts,
    "+ shuffled edges": shuffled,
    "+ the pair's history": groups["history"].select(r"^card\.merchant\..*$"),
}
over_row = {"row only": scored["row only"]}
for name, columns in extras.items():
    over_row[name] = split.test_scores(side_by_side(groups["row only"], columns), seed, device)
row_gain = compare(is_fraud, over_row, tested["card"], against="row only")
title = "Even over the row alone, three plain columns gain far more than embeddings"
canvas, axes = plots.figure(title, height=2.5)
plots.intervals(axes, {name: row_gain[name] for name in extras}, "gain over row only", gains=True)
plots.show(canvas, "Gains with intervals. Only the pair's history is far from zero.")

# %% tags=["claims"]
assert row_gain["+ embeddings"].value < 0.06
assert row_gain["+ the pair's history"].low > row_gain["+ embeddings"].high + 0.03

# %% [markdown]
# Here the embeddings gain little or nothing even in the easy comparison. The link score is a guess,
# as of the last cut, at whether this card pays this merchant. The pair's history is the exact
# answer, as of the last minute. The rest of an embedding says where in the graph a node lives,
# which helps if fraud keeps returning to the same places, and our bank's crews move on within
# months. The two results can both be right, and neither tells you what your own data will do.
#
# ## Is a gain hiding in the average?
#
# A feature can help with one kind of fraud and vanish in the total. For three rungs, the table
# gives the share of each kind that reaches an analyst at the team's review capacity. We also split
# fraud by its place in a burst, taken here to be a run of frauds on one card with no gap longer
# than a week.

# %%
day, capacity = tested["time"].dt.date(), bank.review_capacity
models = ["row only", "history", "embeddings"]
frauds = tested.with_columns(
    bank.table_truth["fraud_type"].gather(split.at[split.test]).cast(pl.String),
    clock=clock[split.test],
    cut=cut[split.test],
    **{name: reviewed(scored[name], day, capacity) for name in models},
).filter(label=1)

# %%
# A fraud opens a burst if it is its card's first, or comes over a week after the last.
opens = (pl.col("clock").diff() > 7 * DAY).fill_null(True)
frauds = frauds.with_columns(
    place=pl.when(opens.over("card")).then(pl.lit("first in burst")).otherwise(pl.lit("later")),
    began=pl.when(opens).then("clock").forward_fill().over("card"),
)
summary = [pl.len().alias("frauds"), pl.col(models).mean().round(2)]
by_type, by_place = (
    frauds.group_by(kind=key).agg(summary).sort("kind") for key in ("fraud_type", "place")
)
unseen_burst = (frauds["began"] >= frauds["cut"]).mean()
print(f"{unseen_burst:.0%} of frauds are in a burst that began after their latest cut.")
pl.concat([by_type, by_place])

# %% tags=["claims"]
extra_caught = by_type["frauds"] * (by_type["embeddings"] - by_type["history"])
assert extra_caught.max() < 0.03 * len(frauds)
assert by_type.filter(kind="first_party")["embeddings"].item() < 0.15
assert by_place["embeddings"][0] < by_place["embeddings"][1] - 0.25
assert unseen_burst > 0.75

# %% [markdown]
# No kind of fraud gains more than a handful of payments, and each line of the table rests on only
# a few bursts, so do not read much into any one difference. A kind with no line had no reported
# fraud in 2019. With the default seed that is true of mule rings, so this test says nothing about
# lesson 00's case; try `seed = 1`. The fraud that is missed suggests why the embeddings do not
# help:
#
# - **First-party fraud** is the cardholder's own purchase, so its edge looks like any other.
# - **The first payment of a burst** is missed far more often than the later ones, which history
#   features catch by their pace.
# - **Most fraud is in a burst that began after its latest cut**, so the embeddings that score it
#   have not seen one edge of that burst.
#
# Newcomers are the other place to look, since they have little history. A card or merchant that
# came after the initial window has no trained row of its own and relies on its neighbours. One that
# came after the latest cut is a stranger. We class each test payment by the newer of its two ends,
# and compare the top rung with history.

# %%
arrived = pl.max_horizontal(pl.col("clock").min().over(kind) for kind in table.entities)
newest = table.rows.with_columns(clock=table.clock).select(arrived).to_series()
newest = newest.gather(split.at[split.test]).to_numpy()
slices = {
    "both in the initial window": newest < schedule.first_snapshot,
    "a newcomer with edges": (newest >= schedule.first_snapshot) & (newest < cut[split.test]),
    "a stranger": newest >= cut[split.test],
}
slice_gain = {}
print(f"{'':<27}{'payments':>10}{'frauds':>8}{'history':>9}   gain from the graph")
for name, inside in slices.items():
    pair = {model: scored[model][inside] for model in ("history", "embeddings")}
    truth, cards = is_fraud[inside], tested["card"].filter(inside)
    slice_gain[name] = compare(truth, pair, cards, against="history")["embeddings"]
    counts = f"{inside.sum():>10,}{truth.sum():>8,}"
    base = average_precision(truth, pair["history"])
    print(f"{name:<27}{counts}{base:>9.3f}   {slice_gain[name]:+.3f}")

# %% tags=["claims"]
assert not any(each.low > 0.03 for each in slice_gain.values())
assert is_fraud[slices["a stranger"]].sum() < 0.1 * is_fraud.sum()

# %% [markdown]
# Every payment gets a score, but no slice shows a large, clear gain. The strangers' figure rests on
# few frauds, and can be well above or below zero with another seed. All the strangers of one type
# share one vector: a graph has nothing to say about a node with no edges.
#
# ## The same thing, packaged
#
# `pipeline.train` does all of the above: initial window, frozen network, cuts, features and trees.
# Left to itself it keeps the embeddings only for a clear gain on validation, so here we ask for
# them. It learns from its whole table, so we stop that one label delay before the test year.
# `pipeline.score` carries on from the history kept with the model, and makes new cuts as it goes.

# %%
handover = table.clock_at(TEST_FROM) - table.mapping.delay
keep = min(1, sample / table.rows_before(handover))
settings = pipeline.Settings(
    model="embeddings", schedule=schedule, legitimate_share=keep, seed=seed, device=device
)
model = pipeline.train(table.before(handover), settings)

later = table.since(handover)
result = later.rows.sort("source_row").hstack(pipeline.score(model, later))  # in input order
result = result.filter(pl.col("time").dt.year() == 2019)
packaged = average_precision(result["label"], result["score"])
print(f"Average precision in 2019: {packaged:.3f} packaged, {level['embeddings']} above")

# %% tags=["claims"]
assert packaged > level["embeddings"].value

# %% [markdown]
# `train` does better because it has more labels: it also fits the initial window's and, in the end,
# those of its validation rows. From a shell, on any files in TabFormer's layout:
#
# ```
# fraudlab train past.csv --out model
# fraudlab score model new.csv --out scores.csv
# ```
#
# `train` validates history, aggregates, embeddings and a supervised temporal network in turn, and
# says which it keeps, so it asks this lesson's question of every table. To run this whole notebook
# on TabFormer's 24 million rows:
#
# ```
# fraudlab data get tabformer && fraudlab run 06 -p data tabformer
# ```
#
# That run has not been made for this course, so 0.79 and 0.90 remain published figures that we have
# not reproduced. Expect yours to differ: this lesson keeps unseen cards and merchants, delays
# labels and uses cuts. The file's 2020 rows hold no fraud and are left out, it does not record
# types of fraud, and the prose and figure titles here describe the simulated bank.
#
# ## The answer
#
# Not at this bank, on the kinds of fraud in its test year. With history features in the model,
# embeddings catch about as much fraud as the same trees without them, and as embeddings of a
# shuffled graph. In a graph of only cards and merchants, most of what matters is one hop away,
# where history features count it exactly and at once.
#
# A graph has more to offer where the evidence lies several hops away and is there before the fraud:
# accounts that share devices or addresses, money passed along a chain, rings that take months to
# build. If you have such edges, the method stands: freeze one network, embed at cuts, and ask for
# a gain over history that shuffled edges do not share.
#
# [Lesson 06b](06b_embedding_objectives.ipynb) asks whether another way of training would do better,
# and what the embeddings did learn.
#
# ## When not to use this
#
# - **You have no history features yet.** Build those first. They are cheaper, fresher and easier
#   to explain.
# - **The fraud is over between two cuts.** Cut more often, or leave it to features that update with
#   every payment.
# - **Most nodes are newer than the network.** A frozen network ages. Train a new one, and new trees
#   with it: never put new embeddings under old trees.
# - **History is short.** The initial window's labels are not fitted, and you may need them more
#   than you need embeddings.

# %% [markdown] tags=["quiz"]
# Q: A team trains a network on all of last year's edges, with no labels, and fits trees on last
#   year's payments with its link scores. What should it expect in January?
# - Nothing new, since a network that saw no labels cannot leak
#   Why: A feature can look ahead without touching a label.
# + More low link scores than the trees ever saw in fitting
#   Why: Each of last year's payments was an edge of the graph, so it looked familiar. No January
#   payment has that advantage.
# - Higher link scores, since the cards now have longer histories
#   Why: The graph ends in December, so it holds none of January's pairs.
#
# Q: You retrain the network on fresher edges, and its AUC on new pairs improves. May you put its
#   embeddings under the trees that are already live?
# - Yes, since the columns have the same names and are more accurate
#   Why: The names are the same, but coordinate 0 of the new fit is unrelated to that of the old.
# - Yes, provided that every vector is scaled to length 1 first
#   Why: Scaling fixes a vector's length, and leaves its axes arbitrary.
# + No, since each fit has its own axes; fit new trees as well
#   Why: The loss fixes only the angles between vectors. The old model would read noise, and raise
#   no error.
#
# Q: At another bank, embeddings gain 0.05 in average precision over history features, and
#   embeddings of shuffled edges gain 0.05 too. What is the likeliest source of the gain?
# + How busy and how new each node is
#   Why: Shuffling keeps each node's number of payments and when it arrived. Plain counts may well
#   give the same gain.
# - Which cards paid which merchants
#   Why: Shuffling destroys who paid whom, and the gain survived it.
# - Labels that leaked through the edges
#   Why: The network never sees a label.
#
# Q: Cuts fall each Monday. A card is stolen on Tuesday and used six times on Wednesday. What can
#   tell the trees that the sixth payment follows five others?
# - The card's embedding, which averages its newest edges
#   Why: It comes from Monday's graph, which holds none of Wednesday's edges.
# - The link score, which falls with each new merchant
#   Why: It is made of Monday's embeddings, and does not move until next week.
# - The graph aggregates, which count the card's neighbours
#   Why: They count the neighbours as of Monday.
# + The history features, which are as of the payment
#   Why: They count right up to the payment itself.

# %% [markdown]
# ## Further reading
#
# - NVIDIA, [Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/):
#   the R-GCN and XGBoost workflow, and the published TabFormer result.
# - Le Borgne et al., *Fraud Detection Handbook*: history features, label delay and validation in
#   time order.

# %% [markdown] tags=["teaching"]
# ### Plan
# - The join (12 minutes): Each payment looks up its card's vector, its merchant's vector and their
#   link score. Nodes that the graph lacks share one spare vector.
# - The trap (7 minutes): If the graph holds the payments that the trees fit, those payments look
#   more familiar than any future one will. No label leaks, and validation gives no warning.
# - Why not train a new network each week? (5 minutes): Two fits agree on which nodes are alike, but
#   not on coordinates. Trees fitted to one read noise from the other.
# - One frozen network, many cuts (14 minutes): Train the network once, on the initial window, and
#   freeze it. Every payment, in fitting and in production, reads embeddings made at its latest cut.
# - What are the embeddings worth? (16 minutes): Judge embeddings against history features and
#   against a control with shuffled edges. On this bank they add next to nothing.
# - Is a gain hiding in the average? (7 minutes): No kind of fraud gains much. Most fraud comes in
#   bursts that begin after the latest cut, which the embeddings have not seen.
# - The same thing, packaged (3 minutes): `fraudlab train` and `fraudlab score` follow the same
#   scheme on any table, and training reports the score with the graph and without.
# - The answer (6 minutes): Embeddings catch no more fraud here, because history features already
#   count what lies one hop away. The method carries over to graphs with richer edges.
# ### Misconceptions
# - *"No labels went into the network, so nothing can leak."* The edges themselves look ahead. The
#   histograms of December and January show the same kind of payment getting different link scores.
# - *"If the recipe were flawed, the test score would show it."* On the ladder, the one-graph recipe
#   scores about the same as the sound one. The month-by-month plot of the feature is what exposes
#   it.
# - *"So embeddings never help with fraud."* The result is for one simulated bank whose only edges
#   join cards and merchants. The ladder and the control are how to find out on other data.
# ### Discussion
# - A vendor reports a large gain in average precision from graph embeddings. What do you ask?
#   *Listen for:* whether the baseline had history features, which edges each payment's embedding
#   had seen, a control, intervals and several seeds.
# - Would daily cuts rescue the embeddings here? *Listen for:* many bursts are short, history
#   features are fresher still, more cuts cost more, and it can be measured.
# ### What to cut
# - Run *Is a gain hiding in the average?* and *The same thing, packaged* without discussing them:
#   10 minutes.
# - Give the solution to *deal random partners*, and describe the control in words: 5 minutes.
# - Run *Why not train a new network each week?* without discussing it, and state its point: 4
#   minutes.
