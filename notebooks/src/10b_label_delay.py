# %% [markdown]
# # 10b · GTAN in time order, with late labels
#
# > *"That network leans on the verdict for the card's previous payment. Our verdicts take a week.
# > What is it worth then, and would something simpler do?"*
#
# Lesson 10 gave GTAN instant labels. Now it gets them when the bank would, and meets rivals that
# get exactly the same.
#
# After this lesson you will be able to:
#
# - count how many of a payment's neighbours have a label in time;
# - build three fair rivals: trees with the same labels, GraphSAGE, and a neighbour filter;
# - measure what label delay takes away, and so what faster labels would be worth;
# - take apart a wonderful score that is no leak.
#
# **Before you start:** [lesson 10](10_gtan.ipynb), whose graph, split and network we reuse. One
# section needs `fraudlab data get sffsd`.
# **Time:** 60 minutes, with a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"
mat_file = ""  # the path of YelpChi.mat or Amazon.mat, if you have one

# %%
import tempfile

import numpy as np
import polars as pl
import torch
from scipy import io, sparse

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank, public, sffsd
from fraudlab.datasets.reviews import read_review_graph
from fraudlab.evaluation import average_precision
from fraudlab.features.attributes import review_graph
from fraudlab.graphs import plan_schedule
from fraudlab.graphs.payments import UNKNOWN
from fraudlab.hardware import describe_hardware
from fraudlab.models.gtan_training import GtanSettings, score_nodes, train_network
from fraudlab.pipeline.trial import Trial

bank = load_bank(data, rows, seed)
LINKS = ["card", "merchant", "Merchant_City", "MCC"]
table = bank.table.before("2020-01-01")  # TabFormer goes on into 2020, but with no fraud
periods = table.clock[0], "2018-09-01", "2019-01-01"
trial = Trial.of(table, LINKS, plan_schedule(table).windows, periods, seed, device)
graph = trial.graph
print(describe_hardware(device), f"Label delay: {table.mapping.label_delay}.")

# %% [markdown]
# ## Which labels arrive in time?
#
# The graph joins a payment to the *latest* payments that share a link with it. Those are the very
# ones whose labels are least likely to have come.
#
# ### Exercise: has the label come? (5 minutes)
# Payment `i` happened at `clock[i]`, and row `i` of `neighbours` lists earlier payments, with -1 at
# an empty place; both are NumPy arrays. Return a boolean array in the shape of `neighbours`: True
# where there is a neighbour and it is at least `delay` older than payment `i`.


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
clock, earlier = table.clock.to_numpy(), graph.neighbours[:, 1:].numpy()
fraud = graph.labels.numpy() == 1
warned = []
for wait in DELAYS.values():
    warning = (fraud[earlier] & label_has_come(clock, earlier, wait))[fraud]
    by_link = warning.reshape(-1, len(LINKS), 2)  # each link has two places
    warned.append(by_link.any(2).mean(0))

# %%
canvas, axes = plots.figure("A week's delay removes most of the warnings in the graph", height=3)
axes.plot(list(DELAYS), warned, "o-", label=[f"same {link}" for link in LINKS])
axes.set(xlabel="label delay", ylabel="frauds with a neighbour\nknown to be fraud", ylim=(0, 1))
axes.yaxis.set_major_formatter("{x:.0%}")
axes.legend()
plots.show(canvas, "Four lines, one per link, that fall towards zero as the delay grows.")

# %% tags=["claims"]
assert (warned[-1] < 0.4 * warned[0]).all()
assert warned[0][0] > 0.5

# %% [markdown]
# A thief's payments follow each other closely. By the time that the first one's label comes, the
# next has long been scored.
#
# ## Three rivals
#
# **Trees with the same labels.** If a network reads labels and its baseline does not, the
# comparison measures the labels. So beside their history features the trees get each neighbour's
# label as a column, and for each link the share of fraud among the known labels within two hops.
#
# ### Exercise: labels as a column (5 minutes)
# Each row of the tensor `seen` holds the labels around one payment: 0, 1, or 2 for unknown. Return
# each row's share of fraud among the labels that are known. With none known, return NaN, which the
# trees can tell from a clean record.


# %% tags=["exercise"]
def share_of_known_fraud(seen):
    # HINT: Count with comparisons and `sum(1)`. In torch, 0 / 0 is NaN already.
    # BEGIN SOLUTION
    return (seen == 1).sum(1) / (seen != 2).sum(1)
    # END SOLUTION


share_of_known_fraud = check(share_of_known_fraud)

# %%
batch = torch.from_numpy(trial.tested[:1_000])
behind_card = graph.labels_seen(batch, graph.two_hops(batch))[:, graph.link == 1].flatten(1)
columns = trial.history_and_labels
packaged = columns["card.two_hop_fraud_share"][trial.split.test][:1_000]
agrees = np.allclose(share_of_known_fraud(behind_card), packaged, equal_nan=True)
print(f"{columns.width - trial.history.width} columns of labels. Equal to yours: {agrees}")

# %% tags=["claims"]
assert agrees

# %% [markdown]
# Some of those columns go further than the graph does. They skip the payments that are still
# waiting, and read the latest labels that *have* come, however far back.
#
# ### Stretch: the latest label that has come (10 minutes)
# The Polars table `payments` has `time`, in increasing order with no ties, a `key` such as the
# card, and a `label` that may be null. Return a Series that gives each row the label of the latest
# labelled payment with the same key that is at least `delay` older, or null if there is none.
# `delay` is a number above zero. Lesson 02's as-of join will do it.


# %% tags=["exercise"]
def latest_arrived_label(payments, delay):
    # HINT: Drop the unlabelled rows, move the rest later by `delay`, and `join_asof` by key.
    # BEGIN SOLUTION
    arrivals = payments.drop_nulls("label").with_columns(pl.col("time") + delay)
    asking = payments.select("time", "key")
    return asking.join_asof(arrivals, on="time", by="key", check_sortedness=False)["label"]
    # END SOLUTION


latest_arrived_label = check(latest_arrived_label)

# %% [markdown]
# **GraphSAGE** is the plain graph network, with no attention or gate: one matrix for the node, and
# another for the mean of its neighbours. Lesson 08's `SAGEConv` was the same layer with a maximum.
# We put its layer in GTAN's place and leave the inputs, labels and training alone.

# %% tags=["from-package"]
from fraudlab.models.gtan import SageMean

# %% [markdown]
# **A neighbour filter.** A thief's payment is surrounded by legitimate ones, and a mean drowns it
# in them. Dou and colleagues call this **camouflage**. Their CARE-GNN trains a small judge to
# predict a node's label from its own features, and keeps only the neighbours that the judge rates
# most like the node.
#
# ### Exercise: keep the most alike (5 minutes)
# `suspicion` is the judge's score for every node, and row `i` of `offered` lists the candidate
# neighbours of node `i`; both are torch tensors. Return a tensor of [nodes, `keep`]: for each node,
# the `keep` candidates whose suspicion is closest to its own, closest first. There are no ties.
# `offered.gather(1, at)` picks from each row the columns that the same row of `at` names.


# %% tags=["exercise"]
def most_alike(suspicion, offered, keep):
    # HINT: `argsort` the absolute differences along each row, then `gather` from `offered`.
    # BEGIN SOLUTION
    distance = (suspicion[offered] - suspicion[:, None]).abs()
    return offered.gather(1, distance.argsort(1)[:, :keep])
    # END SOLUTION


most_alike = check(most_alike)

# %%
suspicion = torch.tensor([0.9, 0.1, 0.7, 0.2])
offered = torch.tensor([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])
print("Each of four nodes keeps:", most_alike(suspicion, offered, 1).flatten().tolist())

# %% [markdown]
# The two suspicious nodes keep each other, and so do the two quiet ones. `trial.filtered_graph`
# does this for each link, keeping two of the latest four payments, and GraphSAGE runs on what is
# left. Its judge is a logistic regression. This is only in the manner of CARE-GNN, which trains its
# judge with the network and tunes the number kept by reinforcement learning.
#
# ## The judgement
#
# All five models get the same payments, and each label a week late. The three networks differ only
# in their layer or their neighbours.


# %%
def contest(trial):
    sage = GtanSettings(layer=SageMean)
    return {
        "trees with history": trial.tree_scores(trial.history),
        "trees + neighbours' labels": trial.tree_scores(trial.history_and_labels),
        "GraphSAGE": trial.network_scores(sage),
        "filtered GraphSAGE": trial.network_scores(sage, trial.filtered_graph()),
        "GTAN": trial.network_scores(),
    }


scored = contest(trial)

# %%
level = trial.compare(scored, by="card")
gain = trial.compare(scored, by="card", against="trees with history")
title = "With labels a week late, no graph network beats the trees"
canvas, (left, right) = plots.figure(title, 2, height=3, sharey=True)
plots.intervals(left, level, "average precision in 2019")
plots.intervals(right, gain, "gain over trees with history", gains=True)
plots.show(canvas, "Average precision with intervals. The three networks are below both trees.")

# %% tags=["claims"]
networks = [gain[name].value for name in ("GraphSAGE", "filtered GraphSAGE", "GTAN")]
assert max(networks) < min(0, gain["trees + neighbours' labels"].value)
assert abs(gain["trees + neighbours' labels"].value) < 0.05

# %% [markdown]
# The neighbours' labels add next to nothing to trees that already count a card's and a merchant's
# known frauds. The networks are small and briefly trained, and their order can change with the
# seed, so this does not rank the three designs. It does show that none of them has earned a place
# beside the trees.
#
# ## What the delay takes away
#
# Next we train GTAN on instant labels, as in lesson 10, and use it where they come late. That is
# what happens to a model developed on a table in which every label is already filled in. The trees
# are fitted afresh for each delay.

# %%
instant = trial.with_delay("0d").train()
network_line, trees_line = [], []
for delay in DELAYS:
    late = trial.with_delay(delay)
    network_line.append(trial.average_precision(score_nodes(instant, late.graph, late.tested)))
    trees_line.append(trial.average_precision(late.tree_scores(late.history_and_labels)))
curve = {"GTAN trained on instant labels": network_line, "trees + neighbours' labels": trees_line}

# %%
canvas, axes = plots.figure("Delay costs both, most of all the model trained without it", height=3)
for name, line in curve.items():
    axes.plot(list(DELAYS), line, "o-", label=name)
axes.plot("7d", level["GTAN"].value, "D", label="GTAN trained on late labels")
axes.set(xlabel="label delay", ylabel="average precision in 2019", ylim=(0, 1))
axes.legend(loc="lower left")
plots.show(canvas, "Two lines fall as the delay grows. GTAN's falls further than the trees'.")

# %% tags=["claims"]
gtan_loses, trees_lose = (line[0] - line[-1] for line in curve.values())
assert gtan_loses > trees_lose > 0.05
assert curve["GTAN trained on instant labels"][0] - level["GTAN"].value > 0.08
assert trees_lose > max(each.value for each in gain.values()) + 0.03

# %% [markdown]
# The left end of GTAN's line is what lesson 10 would have promised the team. The right end is what
# they would get. The diamond is the GTAN of the last section, trained with the true delay. It is
# the honest figure, and it too falls well short of the promise.
#
# ## S-FFSD in time order
#
# Now S-FFSD without lesson 10's random split: fit on the first 70% of the rows, validate on the
# next 10%, and test on the labelled payments of the last 20%. The file does not say when labels
# came, so we begin by granting them at once. It has a payer and a payee where the bank has a card
# and a merchant.
#
# Two more models join the contest:
#
# - **Refitted trees** are fitted again six times during the test, each time on the labels known by
#   then. Refitting led when we held this contest on the first 80% alone, so it was our choice
#   before we saw the test. The networks are not refitted, so compare them with the other trees.
# - **A rule** repeats the payee's latest label. It is your stretch exercise.


# %%
def rule_scores(trial, delay):
    by_payee = trial.table.rows.select("time", "label", key="payee")
    return pl.Series(latest_arrived_label(by_payee, delay)).fill_null(0)[trial.tested]


if path := public.find("sffsd"):
    payments = sffsd.read_sffsd(path)
    by_time = 0, 0.7 * len(payments), 0.8 * len(payments)
    last = Trial.of(payments, sffsd.LINKS, sffsd.WINDOWS, by_time, seed, device)
    results = {
        "refitted trees": last.refitted_tree_scores(last.history_and_labels),
        **contest(last),
        "payee's latest label": rule_scores(last, delay=1),
    }
    refitted = last.average_precision(results["refitted trees"])
    print(f"Refitted trees have an average precision of {refitted:.3f}")
else:
    print("For this section, run: fraudlab data get sffsd")

# %% [markdown]
# A score that good calls for suspicion. The trees' columns pass lesson 10's flip test: flip a
# payment's own label, and every later one, and none of its columns changes. So look at what is
# being caught. We score again without the two payees that have most fraud.

# %%
if path:
    elsewhere = last.away_from_worst("payee", 2)
    in_attack = 1 - elsewhere.weights @ last.truth / last.truth.sum()
    print(f"{last.truth.mean():.0%} of the test is fraud; {in_attack:.0%} of that is at 2 payees.")
    whole, rest = last.compare(results, by="payee"), elsewhere.compare(results, by="payee")
    title = "One attack inflates S-FFSD's scores, and no network pulls ahead of the trees"
    canvas, (left, right) = plots.figure(title, 2, height=3.6, sharey=True, sharex=True)
    plots.intervals(left, whole, "average precision, all payees")
    plots.intervals(right, rest, "without those two payees")
    plots.show(canvas, "Seven models with wide intervals. Most fall far without the two payees.")

# %% tags=["claims"]
if path:
    middle = len(last.tested) // 2
    own_or_later = pl.int_range(pl.len()) >= last.tested[middle]
    label = pl.when(own_or_later).then(1 - pl.col("label")).otherwise("label").cast(pl.Int8)
    flipped = payments.with_rows(payments.rows.with_columns(label=label))
    again = Trial.of(flipped, sffsd.LINKS, sffsd.WINDOWS, by_time, seed, device)
    assert np.array_equal(
        *(t.history_and_labels[t.split.test].row(middle) for t in (last, again)), equal_nan=True
    )
    assert whole["refitted trees"].value > 0.95 and in_attack > 0.8
    assert np.median([whole[name].value - rest[name].value for name in results]) > 0.2
    assert whole["payee's latest label"].value > 0.75
    attack = (elsewhere.weights == 0) & (last.truth == 1)
    assert results["payee's latest label"].to_numpy()[attack].mean() > 0.95
    for part in (whole, rest):
        best_network = max(part[name].value for name in ("GraphSAGE", "filtered GraphSAGE", "GTAN"))
        assert best_network < part["trees + neighbours' labels"].value + 0.03

# %% [markdown]
# Most of the test's fraud is one attack, the one that lesson 10 plotted, and with instant labels
# even the rule catches it. So the test holds, in effect, very few events. The intervals resample
# payees to allow for that, which is why they are wide. We chose the right-hand slice after seeing
# the test, so treat it as a diagnosis.
#
# Here is average precision under a label delay again, for the trees with neighbours' labels and for
# the rule. The delay is counted in payments, because the file has no clock.

# %%
if path:
    falling = {0: results["trees + neighbours' labels"]}
    for delay in (100, 1_000):
        late = last.with_delay(delay)
        falling[delay] = late.tree_scores(late.history_and_labels)
    print("delay    trees   without the two payees   the rule")
    lost = {}
    for delay, scores in falling.items():
        rule = rule_scores(last, max(delay, 1))
        pairs = (last, scores), (elsewhere, scores), (last, rule)
        lost[delay] = [part.average_precision(column) for part, column in pairs]
        print("{:>5,}{:>9.3f}{:>25.3f}{:>11.3f}".format(delay, *lost[delay]))

# %% tags=["claims"]
if path:
    assert all(late < at_once - 0.03 for late, at_once in zip(lost[1_000], lost[0], strict=True))
    labelled = payments.rows.group_by("payer").agg(pl.col("label").is_not_null().mean(), pl.len())
    assert labelled.filter(pl.col("len") > 1)["label"].is_in([0.0, 1.0]).mean() > 0.9

# %% [markdown]
# Every column falls. One more caution applies to all figures on this file, the published ones too:
# only labelled payments can be marked, and those are no random sample. Nearly every payer has all
# its payments labelled or none. [The manual](../docs/performance.md) adds GTAN's own results on
# this file under a delay, with fewer labels and with parts removed.
#
# ## The other rivals
#
# The GTAN paper also compares itself with these. We have not run them. Each adds one idea, and you
# have now met most of those ideas.
#
# | Model | Finds | Its idea | Nearest here |
# |---|---|---|---|
# | GEM, 2018 | Malicious accounts | Accounts and devices; attention over node types | Lesson 09 |
# | FdGars, 2019 | App review fraud | A plain average over neighbours | GraphSAGE |
# | Player2Vec, 2019 | Key forum users | Attention over kinds of path | Lesson 11b |
# | Semi-GNN, 2019 | Financial fraud | Attention over neighbours, then over views | Lesson 09 |
# | GraphConsis, 2020 | Any fraud | Sample neighbours that resemble the node | The filter |
# | PC-GNN, 2021 | Rare fraud | Balance the classes, then choose neighbours | The filter |
#
# Such models are often measured on two graphs: **YelpChi**, of spam reviews, and **Amazon**, of
# reviewers. Each is a MATLAB file with features, labels and three relations. They have no times, so
# no test on them can show a delay, and their edges run both ways, so a label can come home in two
# hops. Set `mat_file` to run GTAN on one, with two random neighbours per relation.
#
# Without it we write a small file of noise in the same layout, where nothing can honestly beat
# chance. The test nodes' labels are taken out of the graph. The validation nodes' labels stay in,
# so only the mask keeps their score from being perfect.

# %%
rng = np.random.default_rng(seed)
with tempfile.TemporaryDirectory() as folder:
    halves = {f"net_{n}": sparse.random_array((2_000,) * 2, density=4e-4, rng=rng) for n in "abc"}
    noise = {"features": rng.random((2_000, 8)), "label": rng.random((1, 2_000)) < 0.15}
    io.savemat(f"{folder}/noise.mat", noise | {name: a + a.T for name, a in halves.items()})
    reviews = review_graph(read_review_graph(mat_file or f"{folder}/noise.mat"), seed=seed)

# %%
nodes = rng.permutation(np.flatnonzero(reviews.labels != UNKNOWN))
fitting, validation, tested = np.split(nodes, [len(nodes) * 5 // 10, len(nodes) * 6 // 10])
truth = reviews.labels.numpy().copy()
reviews.labels[tested] = UNKNOWN
network = train_network(reviews, fitting, validation, seed=seed, device=device)
found = {}
for name, part in {"validation": validation, "test": tested}.items():
    found[name] = average_precision(truth[part], score_nodes(network, reviews, part))
    print(f"{name:<11}average precision {found[name]:.3f}; chance gives {truth[part].mean():.3f}")

# %% tags=["claims"]
assert mat_file or abs(found["test"] - truth[tested].mean()) < 0.06
assert mat_file or found["validation"] < truth[validation].mean() + 0.15

# %% [markdown]
# ## The answer
#
# Much less than it seemed, and something simpler does better. GTAN's strength is the label of a
# payment made just before, and a week's delay removes most of those. Trees with history features
# beat all three networks on the bank, and on S-FFSD none pulls ahead of the trees even with instant
# labels.
#
# The delay curve has a use of its own. It prices faster verdicts, such as a text message to the
# cardholder, in the same units as a better model. Here the step from a week to no delay is worth
# more than anything that a graph added.
#
# ## When not to use this
#
# - **Labels take longer than a burst lasts.** Draw this lesson's first figure for your own table
#   before you train anything. If few warnings arrive in time, a label input has nothing to read.
# - **Your test period is one event.** Count frauds by payee and by day, and resample by whichever
#   holds them together.
# - **Your delay varies.** We gave every label the same one. If fraud is reported sooner than
#   legitimate payments are cleared, record each label's own arrival time and mask by that.

# %% [markdown] tags=["quiz"]
# Q: At another bank, a thief's payments on one card are over within a day, and labels take three
#   days. What will GTAN read from the card's two previous payments during a burst?
# - Fraud labels, from the burst's second payment on
# - Fraud labels, but only if it has a second layer
# + No fraud label, but their numbers and categories
# Why: No label from the burst arrives before the burst ends. A second layer reaches a few more
#   payments, but it cannot make a label come sooner. Amounts and pace are visible at once.
#
# Q: A model was developed on an export with every label filled in, and will run where labels take a
#   week. Which test tells you what to expect?
# + Hide from each payment the labels under a week old, in training and testing
# - Leave a week's gap between the fitting period and the start of the test
# - Flip each test payment's own label, and check that its score stays the same
# Why: The gap keeps late labels out of fitting, but test payments would still read the labels of
#   the test payments just before them. The flip test checks only a payment's own label.
#
# Q: A test has 2,000 frauds, of which 1,800 hit one payee in one afternoon. Why would an interval
#   that resamples single payments mislead?
# - It would be too wide, because so much of the test is fraud
# + It would be too narrow, because every resample holds that attack
# - It would be too low, because the attack's payments are hard to catch
# Why: Resampling payments treats the 1,800 as separate pieces of evidence, although they are caught
#   or missed together. Resampling payees sometimes leaves the attack out, and shows how much rests
#   on it.
#
# Q: A fraud looks ordinary to the filter's judge. Its candidates are two obvious frauds and two
#   ordinary payments, and the filter keeps two. Which?
# - The two frauds, since they are the most suspicious
# - One of each, so that the classes are balanced
# + The two ordinary payments, since they are most like it
# Why: The filter keeps what resembles the node, not what is suspicious. When the judge is fooled by
#   the node itself, the filter throws away the very neighbours that would have given it away.

# %% [markdown]
# ## Further reading
#
# - Dou et al., *Enhancing Graph Neural Network-based Fraud Detectors against Camouflaged
#   Fraudsters*, CIKM 2020: CARE-GNN, and the YelpChi and Amazon graphs.
# - Liu et al., *Alleviating the Inconsistency Problem of Applying Graph Neural Network to Fraud
#   Detection*, SIGIR 2020: GraphConsis.
# - Liu et al., *Pick and Choose: A GNN-based Imbalanced Learning Approach for Fraud Detection*,
#   The Web Conference 2021: PC-GNN.
# - Xiang et al., *Semi-supervised Credit Card Fraud Detection via Attribute-driven Graph
#   Representation*, AAAI 2023: the comparison with all of these.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Which labels arrive in time? (11 minutes): A payment's neighbours are the latest payments like
#   it, so their labels are the least likely to have come. A week's delay removes most of the
#   warnings.
# - Three rivals (17 minutes): A fair rival gets the same labels at the same time. Try trees with
#   those labels as columns, a plain graph network, and one that filters its neighbours.
# - The judgement (4 minutes): With labels a week late, no graph network beats the trees.
#   Neighbours' labels add next to nothing to history features.
# - What the delay takes away (6 minutes): A model developed on instant labels promises far more
#   than it delivers. Train and test with the delay that you really have.
# - S-FFSD in time order (11 minutes): A wonderful score need not be a leak: here one attack holds
#   most of the test's fraud. Resample by whatever holds the frauds together.
# - The other rivals (5 minutes): Most published fraud networks add one idea to attention or to
#   choosing neighbours. Their usual benchmarks have no clock, so they cannot show a delay.
# - The answer (6 minutes): With late labels GTAN is worth much less than it seemed, and trees do
#   better. Here, faster labels are worth more than anything that a graph added.
# ### Misconceptions
# - *"A split by time makes the test honest."* Each test payment must also wait for its neighbours'
#   labels. Both ends of GTAN's line in the delay figure come from the same split by time.
# - *"Thousands of frauds make a reliable test."* Not if most are one event. On S-FFSD the intervals
#   are wide, and scores fall when two payees are left out.
# - *"The figure ranks the three networks."* They are small and briefly trained, and their order can
#   change with the seed. The finding is that the trees lead all three.
# ### Discussion
# - The bank can fund either a graph network or text messages that ask cardholders to confirm a
#   payment. How would you use the delay figure to choose? *Listen for:* compare the trees' gain
#   from a shorter delay with the network's gain at today's delay; only some payments would get a
#   message, and not everyone replies, so the figure is an upper limit.
# - Fraud is reported within days, but a payment counts as legitimate only after months without a
#   dispute. What does that do to a share of known fraud? *Listen for:* recent known labels are
#   nearly all fraud, so the share is inflated; record each label's own arrival time, and train on
#   what was known.
# ### What to cut
# - In *Three rivals*, describe the neighbour filter and run its exercise without discussing it: 7
#   minutes.
# - Skip *S-FFSD in time order*: 11 minutes.
# - Leave *The other rivals* as reading: 5 minutes.
