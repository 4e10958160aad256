# %% [markdown]
# # 10b · GTAN in time order, with late labels
#
# > *"That network leans on the verdict for the card's previous payment. Our verdicts take a week.
# > What is it worth then, and would something simpler do?"*
#
# Lesson 10 gave GTAN instant labels. Now it gets them when the bank would, as a chargeback or an
# investigation comes in, and so does XGBoost.
#
# After this lesson you will be able to:
#
# - count how many of a payment's neighbours have a label in time;
# - give a baseline the same labels that a GNN reads;
# - measure what label delay takes away, and so what faster labels would be worth;
# - take apart a wonderful score that is no leak.
#
# **Before you start:** [lesson 10](10_gtan.ipynb), whose graph, split and network we reuse. One
# section needs `fraudlab data get sffsd`.
# **Time:** 60 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"
mat_file = ""  # the path of YelpChi.mat or Amazon.mat, if you have one

# %%
from dataclasses import replace

import numpy as np
import polars as pl
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import Table, load_bank, public, sffsd
from fraudlab.datasets.reviews import read_review_graph
from fraudlab.evaluation import average_precision, compare
from fraudlab.features.temporal_graph import UNKNOWN, TemporalGraph
from fraudlab.graphs import plan_schedule
from fraudlab.hardware import describe_hardware
from fraudlab.models.gtan import GTAN
from fraudlab.models.training import TrainingSettings
from fraudlab.models.xgboost import predict
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.networks import reader_of
from fraudlab.pipeline.settings import Settings
from fraudlab.pipeline.split import split_by_time

# isort: split
from torch_geometric.data import Data

bank = load_bank(data, rows, seed).table.before("2020-01-01")  # TabFormer has no fraud in 2020
print(describe_hardware(device))

# %% [markdown]
# ## Which labels arrive in time?
#
# The graph joins a payment to the *latest* payments on its card and at its merchant. Those are the
# very ones whose labels are least likely to have come. With a label delay $\Delta$, payment $i$ may
# read the label of an earlier payment $j$ only if
#
# $$t_i - t_j \ge \Delta$$
#
# ### Exercise: has the label come? (5 minutes)
# Payment `i` happened at `clock[i]`, and row `i` of `neighbours` lists earlier payments, padded
# with -1; both are NumPy arrays. Return a boolean array in the shape of `neighbours`: True where
# there is a neighbour and it is at least `delay` older than payment `i`.


# %% tags=["exercise"]
def label_has_come(clock, neighbours, delay):
    # HINT: `clock[neighbours]` has the shape of `neighbours`, and -1 reads the last payment.
    # BEGIN SOLUTION
    return (neighbours >= 0) & (clock[:, None] - clock[neighbours] >= delay)
    # END SOLUTION


label_has_come = check(label_has_come)

# %% [markdown]
# We care most about the neighbours that could give a warning. For each link and delay, what share
# of frauds have a neighbour that is already known to be fraud?

# %%
DELAYS = {"0d": 0, "1h": 3_600, "1d": 86_400, "7d": 604_800}
graph = TemporalGraph.of(bank, windows=[360 * DELAYS["1d"]])
neighbours = dict(zip(bank.entities, graph.latest(2).swapaxes(0, 1), strict=True))  # [payments, 2]


def labels_seen(link, delay):
    near = neighbours[link]
    return np.where(label_has_come(graph.clock, near, delay), graph.label[near], UNKNOWN)


warned = {
    link: [
        (labels_seen(link, wait)[graph.label == 1] == 1).any(1).mean() for wait in DELAYS.values()
    ]
    for link in neighbours
}

# %%
canvas, axes = plots.figure("A week's delay removes most of the warnings in the graph", height=3)
for link, color in {"card": plots.CARD, "merchant": plots.MERCHANT}.items():
    axes.plot(list(DELAYS), warned[link], "o-", color=color, label=f"same {link}")
axes.set(xlabel="label delay", ylabel="frauds with a neighbour\nknown to be fraud", ylim=(0, 1))
axes.yaxis.set_major_formatter("{x:.0%}")
axes.legend()
plots.show(canvas, "Two lines, for card and merchant, that fall towards zero as the delay grows.")

# %% tags=["claims"]
assert all(line[-1] < 0.4 * line[0] for line in warned.values())
assert warned["card"][0] > 0.5

# %% [markdown]
# A thief's payments follow each other closely. By the time that the first one's label comes, the
# next has long been scored.
#
# ## A baseline with the same labels
#
# If a GNN reads labels and its baseline does not, the comparison measures the labels. XGBoost's
# history features already count known fraud over days and weeks. To be sure, we also hand it the
# neighbours' labels as a column for each link:
#
# $$\text{share}_i = \frac{\text{neighbours known to be fraud}}
# {\text{neighbours with a known label}}$$
#
# ### Exercise: labels as a column (5 minutes)
# Each row of the tensor `seen` holds the labels around one payment: 0, 1, or 2 for unknown. Return
# a tensor of each row's share. With no label known, return NaN, which XGBoost can tell from a clean
# record.


# %% tags=["exercise"]
def share_of_known_fraud(seen):
    # HINT: Count with comparisons and `sum(1)`. In torch, 0 / 0 is NaN already.
    # BEGIN SOLUTION
    return (seen == 1).sum(1) / (seen != 2).sum(1)
    # END SOLUTION


share_of_known_fraud = check(share_of_known_fraud)

# %% [markdown]
# A column can also go further than the graph does: skip the payments that are still waiting, and
# read the latest label that *has* come, however far back.
#
# ### Stretch: the latest label that has come (10 minutes)
# The Polars table `payments` has `time`, in increasing order, a `key` such as the card, and a
# `label` that may be null. Return a Series that gives each row the label of the latest labelled
# payment with the same key that is at least `delay` older, or null if there is none. `delay` is a
# number above zero. An as-of join, `join_asof`, will do it.


# %% tags=["exercise"]
def latest_arrived_label(payments, delay):
    # HINT: Drop the unlabelled rows, move the rest later by `delay`, and `join_asof` by key.
    # BEGIN SOLUTION
    arrivals = payments.drop_nulls("label").with_columns(pl.col("time") + delay)
    asking = payments.select("time", "key")
    return asking.join_asof(arrivals, on="time", by="key", check_sortedness=False)["label"]
    # END SOLUTION


latest_arrived_label = check(latest_arrived_label)

# %%
columns = {}
for link in neighbours:
    seen = torch.from_numpy(labels_seen(link, DELAYS["7d"]))
    columns[f"{link}.neighbours_share"] = share_of_known_fraud(seen).numpy()
    by_link = bank.rows.select("label", time=bank.clock, key=link)
    columns[f"{link}.latest_label"] = latest_arrived_label(by_link, DELAYS["7d"])
label_columns = pl.DataFrame(columns).cast(pl.Float32)

# %% [markdown]
# The delay is part of a table's mapping, and three things obey it: the history features, the labels
# in a network's batches, and the gaps that the split leaves before its validation and test sets. We
# build a `Ladder` for each of three delays, all with the same test set, and look first at a week.
# Besides GTAN alone, we score its *blend* with XGBoost: a weighted mean of their log-odds.

# %%
training = TrainingSettings(
    most_steps=300, check_every=100, batch_size=256, fanouts=(2, 2), weight_decay=0.05
)
settings = Settings(model="history", training=training, seed=seed, device=device)


def ladder_with(delay, table, periods, settings):
    table = Table(table.rows, replace(table.mapping, label_delay=delay))
    split = split_by_time(table, *periods, 25_000, seed, tested_rows=10_000)
    return Ladder.of(table, split, settings)


periods = bank.clock[0], "2018-09-01", "2019-01-01"
ladders = {delay: ladder_with(delay, bank, periods, settings) for delay in ("0d", "1d", "7d")}
gtans = {delay: ladder.fit("gtan") for delay, ladder in ladders.items()}

# %%
week = ladders["7d"]
with_labels = week.features["history"].hstack(label_columns[week.split.at])
scored = {
    "XGBoost": week.fit("history").test,
    "XGBoost + neighbours' labels": week.fit(with_labels).test,
    "GTAN": gtans["7d"].network_alone,
    "GTAN blended with XGBoost": gtans["7d"].test,
}
level, gain = week.compare(scored), week.compare(scored, against="XGBoost")
title = "With labels a week late, the neighbours' labels add little to history features"
canvas, (left, right) = plots.figure(title, 2, height=2.8, sharey=True)
plots.intervals(left, level, "average precision in 2019")
plots.intervals(right, gain, "gain over XGBoost", gains=True)
plots.show(canvas, "Four models with intervals. XGBoost gains almost nothing from the new columns.")

# %% tags=["claims"]
assert abs(gain["XGBoost + neighbours' labels"].value) < 0.05

# %% [markdown]
# The new columns add little, as the first figure foretold. GTAN has every input that XGBoost has,
# but in our runs it is behind on this bank, and by more than with instant labels. Blending is no
# guarantee of a gain either, since the weight is chosen on the validation set's few frauds.
#
# ## What the delay takes away
#
# We have an XGBoost model and a GTAN for each delay. Next we take the two that were trained on
# instant labels, and use them where labels come late. That is what happens to a model developed on
# an export in which every label is already filled in.


# %%
def scores_at(ladder, fitted):
    """XGBoost's and GTAN's scores from `fitted`, on the inputs that `ladder` allows."""
    at, span = ladder.split.at[ladder.split.test], ladder.span
    features = ladder.features["history"][ladder.split.test]
    reader = reader_of(fitted.network, ladder.table, span.first, span.features)
    return predict(fitted.trees[0], features), reader.log_odds(at, features)


truth, weights = week.split.labels[week.split.test], week.split.weights[week.split.test]
honest, hasty = [], []
for delay, ladder in ladders.items():
    own = ladder.fit("history").test, gtans[delay].network_alone
    honest.append([average_precision(truth, each, weights) for each in own])
    hasty.append([average_precision(truth, s, weights) for s in scores_at(ladder, gtans["0d"])])
honest, hasty = np.transpose(honest), np.transpose(hasty)  # [model, delay]

# %%
title = "Delay costs both models, and costs more if they were trained without it"
canvas, panels = plots.figure(title, 2, height=3.2, sharey=True)
for number, (axes, name) in enumerate(zip(panels, ["XGBoost", "GTAN"], strict=True)):
    axes.plot(list(ladders), honest[number], "o-", label="trained with that delay")
    axes.plot(list(ladders), hasty[number], "s--", label="trained on instant labels")
    axes.set(title=name, xlabel="label delay", ylim=(0, 1))
panels[0].set_ylabel("average precision in 2019")
panels[0].legend(loc="lower left")
plots.show(
    canvas, "In both panels two lines fall with the delay, and the dashed one falls further."
)

# %% tags=["claims"]
assert (honest[:, 0] - honest[:, -1] > 0.05).all()
assert (hasty[:, -1] < honest[:, -1] - 0.1).all()

# %% [markdown]
# The left end of each panel is what instant labels would promise the team. The right end of the
# dashed line is what they would get: the model has learnt that a burst soon shows a fraud label,
# and is reassured when none comes. Training with the true delay wins much of that back. The rest is
# the price of slow labels.
#
# ## S-FFSD in time order
#
# Now S-FFSD without lesson 10's random split: train on the first 70% of the rows, validate on the
# next 10%, and test on the labelled payments of the last 20%. It has a payer and a payee where the
# bank has a card and a merchant. The file does not say when labels came, so we begin by granting
# them at once. We add a rule that needs no training: repeat the payee's latest label.

# %%
if path := public.find("sffsd"):
    payments = sffsd.read_sffsd(path)
    schedule = replace(plan_schedule(payments), windows=sffsd.WINDOWS)
    by_time = 0, 0.7 * len(payments), 0.8 * len(payments)
    setup = payments, by_time, replace(settings, schedule=schedule)
    at_once = ladder_with(0, *setup)
    tested, gtan = at_once.split.at[at_once.split.test], at_once.fit("gtan")
    by_payee = payments.rows.select("time", "label", key="payee")
    results = {
        "XGBoost": at_once.fit("history").test,
        "GTAN": gtan.network_alone,
        "GTAN blended with XGBoost": gtan.test,
        "payee's latest label": latest_arrived_label(by_payee, 1).fill_null(0)[tested],
    }
    label, payee = payments.rows["label"][tested], payments.rows["payee"][tested]
    print(f"XGBoost's average precision: {average_precision(label, results['XGBoost']):.3f}")
else:
    print("For this section, run: fraudlab data get sffsd")

# %% [markdown]
# A score that good calls for suspicion. It is no leak: flip a payment's own label, and every later
# one, and none of its features changes. So look at what is being caught.
#
# ### Exercise: leave out the worst (5 minutes)
# `group` and `label` are Polars Series with a value for each payment, such as its payee, and 1 for
# fraud. Find the `count` groups with the most frauds; there are no ties. Return a boolean Series
# that is True for every payment outside those groups.


# %% tags=["exercise"]
def outside_worst(group, label, count):
    # HINT: `filter` the frauds, take `value_counts(sort=True)`, and negate `is_in` of a list.
    # BEGIN SOLUTION
    worst = group.filter(label == 1).value_counts(sort=True).to_series().head(count)
    return ~group.is_in(worst.to_list())
    # END SOLUTION


outside_worst = check(outside_worst)

# %%
if path:
    elsewhere = outside_worst(payee, label, 2)
    in_attack = label.filter(~elsewhere).sum() / label.sum()
    print(
        f"{label.mean():.0%} of the test set is fraud, and {in_attack:.0%} of that is at 2 payees"
    )
    whole, rest = compare(label, results, payee), compare(label, results, payee, weights=elsewhere)
    title = "One attack inflates every score on S-FFSD"
    canvas, (left, right) = plots.figure(title, 2, height=2.8, sharey=True, sharex=True)
    plots.intervals(left, whole, "average precision, all payees")
    plots.intervals(right, rest, "without those two payees")
    plots.show(canvas, "Four models with wide intervals. All fall without the two payees.")

# %% tags=["claims"]
if path:
    middle = len(tested) // 2
    own_or_later = pl.int_range(pl.len()) >= tested[middle]
    flip = pl.when(own_or_later).then(1 - pl.col("label")).otherwise("label").cast(pl.Int8)
    again = ladder_with(0, payments.with_rows(payments.rows.with_columns(label=flip)), *setup[1:])
    both = [each.features["history"][each.split.test].row(middle) for each in (at_once, again)]
    assert np.array_equal(*both, equal_nan=True)
    assert whole["XGBoost"].value > 0.93 and in_attack > 0.8
    assert all(rest[name].value < whole[name].value for name in results)
    assert rest["XGBoost"].value < whole["XGBoost"].value - 0.2
    assert results["payee's latest label"].filter(~elsewhere & (label == 1)).mean() > 0.95

# %% [markdown]
# Most of the test set's fraud is one attack, the one that lesson 10 plotted, and with instant
# labels even the rule catches it. So the test holds, in effect, very few events. The intervals
# resample payees to allow for that, which is why they are wide. We chose which payees to leave out
# after seeing the test set, so treat it as a diagnosis.
#
# Here is average precision under a label delay again. The delay is counted in payments, because the
# file has no clock.

# %%
if path:
    print("delay  XGBoost   without the two payees   the rule")
    lost = {}
    for delay in (0, 100, 1_000):
        scores = (ladder_with(delay, *setup) if delay else at_once).fit("history").test
        rule = latest_arrived_label(by_payee, max(delay, 1)).fill_null(0)[tested]
        cases = (scores, None), (scores, elsewhere), (rule, None)
        lost[delay] = [average_precision(label, *case) for case in cases]
        print("{:>5,}{:>9.3f}{:>25.3f}{:>11.3f}".format(delay, *lost[delay]))

# %% tags=["claims"]
if path:
    assert all(late < early - 0.03 for late, early in zip(lost[1_000], lost[0], strict=True))
    labelled = payments.rows.group_by("payer").agg(pl.col("label").is_not_null().mean(), pl.len())
    assert labelled.filter(pl.col("len") > 1)["label"].is_in([0.0, 1.0]).mean() > 0.9

# %% [markdown]
# Every column ends lower. One more caution applies to all figures on this file, the published ones
# too: only labelled payments can be tested on, and those are no random sample. Nearly every payer
# has all its payments labelled or none. [The manual](../docs/performance.md) adds XGBoost retrained
# during the test, and GTAN under these delays.
#
# ## Graphs without a clock
#
# The GTAN paper compares itself with other fraud GNNs, which we have not run. Several answer
# **camouflage**: a fraudster surrounds itself with legitimate neighbours, and a mean drowns the
# signal in them.
#
# | Model | Its idea |
# |---|---|
# | GEM, 2018 | Accounts and devices, with attention over node types |
# | FdGars, 2019 | A plain GNN over app reviewers |
# | Player2Vec, 2019 | Attention over kinds of path |
# | Semi-GNN, 2019 | Attention over neighbours, then over several graphs of the same users |
# | GraphConsis, 2020 | Sample the neighbours that resemble the node |
# | CARE-GNN, 2020 | Learn a similarity from labels, and keep the most similar neighbours |
# | PC-GNN, 2021 | Sample against class imbalance, then choose neighbours |
#
# Such models are often measured on **YelpChi**, a graph of spam reviews, and **Amazon**, a graph of
# reviewers. Neither has times, so no test on them can show a label delay. The task is transductive:
# the test nodes are in the graph during training, with their labels hidden.
#
# If you have either file, set `mat_file` to run GTAN on it. The whole graph is one batch, with two
# random neighbours per relation.

# %%
if mat_file:
    reviews, rng = read_review_graph(mat_file), np.random.default_rng(seed)
    edges = []
    for number, matrix in enumerate(reviews.relations.values()):
        degree = np.diff(matrix.indptr)
        target = np.flatnonzero(degree).repeat(2)
        source = matrix.indices[matrix.indptr[target] + rng.integers(degree[target])]
        edges.append(np.stack([source, target, np.full_like(target, number)]))
    edges, x = torch.from_numpy(np.hstack(edges)).long(), torch.from_numpy(reviews.features)
    x = x.sign() * x.abs().log1p()
    x = (x - x.mean(0)) / x.std(0).clamp(min=1e-6)
    static = Data(x, edges[:2], torch.eye(len(reviews.relations))[edges[2]], features=x)
    static.num_sampled_nodes, static.num_sampled_edges = [len(x), 0], [edges.shape[1], 0]

# %% [markdown]
# Edges now run both ways, so a node's label can come home in two hops. So each step masks a random
# half of the training labels everywhere, and predicts them from the other half.

# %%
if mat_file:
    torch.manual_seed(seed)
    y = torch.from_numpy(reviews.labels).nan_to_num(UNKNOWN).long()
    in_training = (torch.rand(len(y)) < 0.6) & (y != UNKNOWN)
    known, network = y.where(in_training, UNKNOWN), GTAN(static)
    optimiser = torch.optim.AdamW(network.parameters(), lr=0.01)
    for _ in range(100):
        masked = in_training & (torch.rand(len(y)) < 0.5)
        static.label = known.masked_fill(masked, UNKNOWN)
        optimiser.zero_grad()
        log_loss(network(static)[masked, 0], y[masked].float()).backward()
        optimiser.step()
    static.label, in_test = known, ~in_training & (y != UNKNOWN)
    found = average_precision(y[in_test], network.eval()(static).detach()[in_test, 0])
    print(f"Test average precision {found:.3f}; chance gives {y[in_test].float().mean():.3f}")
else:
    print("To run GTAN on YelpChi or Amazon, set `mat_file` in the first cell.")

# %% [markdown]
# ## The answer
#
# Less than it seemed, and far less if it was trained on instant labels. GTAN's idea is to read the
# label of a payment made just before, and a week's delay removes most of those. XGBoost is hurt
# too, but it is simpler, and on this bank GTAN gave us no reason to replace it. Whichever you use,
# train it with the delay that it will meet.
#
# The delay curve has a use of its own. It prices faster verdicts, such as a text message to the
# cardholder, in the same units as a better model.
#
# ## When not to use this
#
# - **Labels take longer than a burst lasts.** Draw this lesson's first figure for your own table
#   before you train anything. If few warnings arrive in time, a label embedding has little to read.
# - **Your test period is one event.** Count frauds by payee and by day, and resample by whichever
#   holds them together.
# - **Your delay varies.** We gave every label the same one. If fraud is reported sooner than
#   legitimate payments are cleared, record each label's own arrival time and mask by that.

# %% [markdown] tags=["quiz"]
# Q: At another bank, a thief's payments on one card are over within a day, and labels take three
#   days. What will GTAN read from the card's two previous payments during a burst?
# - Fraud labels, from the burst's second payment on
#   Why: The burst is over before its first label arrives.
# - Fraud labels, but only if it has a second layer
#   Why: A second layer reaches more payments, but cannot make a label come sooner.
# + No fraud label, but their attributes
#   Why: Amounts and pace are visible at once.
#
# Q: A model was developed on an export with every label filled in, and will run where labels take a
#   week. Which test tells you what to expect?
# + Hide from each payment the labels under a week old
#   Why: That is just what the model will meet in production.
# - Leave a week's gap between the training set and the test set
#   Why: The gap keeps late labels out of training, but test payments would still read those of the
#   payments just before them.
# - Flip each test payment's own label, and check that its score stays the same
#   Why: That checks only a payment's own label, not its neighbours'.
#
# Q: A test has 2,000 frauds, of which 1,800 hit one payee in one afternoon. Why would an interval
#   that resamples single payments mislead?
# - It would be too wide, because so much of the test is fraud
#   Why: More fraud narrows such an interval, as each payment counts as separate evidence.
# + It would be too narrow, because every resample holds that attack
#   Why: The 1,800 are caught or missed together. Resampling payees shows how much rests on them.
# - It would be too low, because the attack's payments are hard to catch
#   Why: Resampling sets an interval's width, and hardly moves its centre.
#
# Q: A GNN that reads labels leads on YelpChi. What can that result not tell your bank?
# - Whether it can use several relations
#   Why: YelpChi has three relations, so it does show that.
# - Whether it can learn when fraud is the smaller class
#   Why: Fraud is the smaller class in YelpChi too.
# + What it is worth when labels come late
#   Why: YelpChi has no times, so a review can read the label of one written a year later.

# %% [markdown]
# ## Further reading
#
# - Dou et al., *Enhancing Graph Neural Network-based Fraud Detectors against Camouflaged
#   Fraudsters*, CIKM 2020: CARE-GNN, and the YelpChi and Amazon graphs.
# - Liu et al., *Pick and Choose: A GNN-based Imbalanced Learning Approach for Fraud Detection*,
#   The Web Conference 2021: PC-GNN.
# - Xiang et al., *Semi-supervised Credit Card Fraud Detection via Attribute-driven Graph
#   Representation*, AAAI 2023: the comparison with these models.
# - Le Borgne et al., *Fraud Detection Handbook*: validation with a label delay.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Which labels arrive in time? (11 minutes): A payment's neighbours are the latest payments like
#   it, so their labels are the least likely to have come. A week's delay removes most of the
#   warnings.
# - A baseline with the same labels (14 minutes): A fair baseline gets the same labels at the same
#   time. A week late, the neighbours' labels add little to history features.
# - What the delay takes away (8 minutes): A model developed on instant labels promises far more
#   than it delivers. Train and test with the delay that you really have.
# - S-FFSD in time order (16 minutes): A wonderful score need not be a leak: here one attack holds
#   most of the test set's fraud. Resample by whatever holds the frauds together.
# - Graphs without a clock (5 minutes): Most published fraud GNNs add one idea to attention or to
#   choosing neighbours. Their usual benchmarks have no times, so they cannot show a delay.
# - The answer (6 minutes): With late labels GTAN is worth less than it seemed, and so is
#   XGBoost. The delay curve says what faster labels would be worth.
# ### Misconceptions
# - *"A split by time makes the test honest."* Each test payment must also wait for its neighbours'
#   labels. Both ends of each line in the delay figure come from a split by time.
# - *"Only a GNN is hurt by late labels."* XGBoost's history features count known fraud, and its
#   panel of the delay figure falls too.
# - *"Thousands of frauds make a reliable test."* Not if most are one event. On S-FFSD the intervals
#   are wide, and scores fall when two payees are left out.
# ### Discussion
# - The bank can fund either a GNN or text messages that ask cardholders to confirm a payment. How
#   would you use the delay figure to choose? *Listen for:* compare XGBoost's gain from a shorter
#   delay with the network's gain at today's delay; only some payments would get a message, and not
#   everyone replies, so the figure is an upper limit.
# - Fraud is reported within days, but a payment counts as legitimate only after months without a
#   chargeback. What does that do to a share of known fraud? *Listen for:* recent known labels are
#   nearly all fraud, so the share is inflated; record each label's own arrival time, and train on
#   what was known.
# ### What to cut
# - Skip *S-FFSD in time order*: 16 minutes.
# - Leave *Graphs without a clock* as reading: 5 minutes.
