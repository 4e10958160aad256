# %% [markdown]
# # 09b · Which relations matter?
#
# > *"The device, address and transfer feeds each cost us money, and the addresses need a privacy
# > review. Which ones does the network really use? And would a cleverer network do better?"*
#
# Both questions are answered by changing one thing and training again. The hard part is to tell a
# difference from luck. We take the second question first.
#
# After this lesson you will be able to:
#
# - say how the Heterogeneous Graph Transformer (HGT) differs from a GAT, and compute its score;
# - count what another hop costs, and test whether it pays;
# - compare models on each kind of fraud, at the team's review capacity;
# - measure what a relation is worth, and tell that from the luck of training.
#
# **Before you start:** [lesson 09](09_attention.ipynb), whose graph, split and training we reuse.
# **Time:** 55 minutes, with just over a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import numpy as np
import polars as pl
import torch

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.evaluation import compare
from fraudlab.features.accounts import AccountHistory
from fraudlab.graphs.accounts import KINDS, RELATIONS, SOURCE_KIND, TARGET_KIND
from fraudlab.hardware import describe_hardware
from fraudlab.models.attention import AccountNetwork, AttentionSettings
from fraudlab.pipeline.account_study import AccountStudy

bank = load_bank(data, rows, seed)
activity = simulate_activity(bank)
study = AccountStudy.of(activity, AccountHistory.of(activity.events), seed, device)
test = study.split.test
tested = study.events(test)
is_fraud, stands_for = study.split.labels[test], study.split.weights[test]
payer = activity.events["account"].gather(tested)
print(describe_hardware(device))
for number, relation in enumerate(RELATIONS):
    print(number, *relation)

# %% [markdown]
# Those are lesson 09's eight relations, each as source, name and target. The last four are the
# reverses of the first four.
#
# ## A transformer for typed graphs
#
# Our GAT knows about relations only in its encoders, and its attention layers treat all edges
# alike. HGT puts the types into every layer. Each kind of node has its own three linear layers,
# which give a **query** (what the node is looking for), a **key** (what it offers) and a **value**
# (its message). An edge's score is the dot product of its target's query and its source's key. On
# the way, the key is multiplied by a matrix that belongs to the relation, which turns it. So an
# account can be a close match when it sent you money, and a poor one when you sent money to it.

# %%
query, key = np.array([2.0, 0.6]), np.array([0.3, 1.5])
turns = {"sends_to": np.array([[0, -1.0], [1, 0]]), "receives_from": np.array([[0, 1.0], [-1, 0]])}
arrows = {"query": query, "key": key}
for name, turn in turns.items():
    arrows[f"key turned by {name}\ndot product {key @ turn @ query:+.1f}"] = key @ turn

title = "In HGT, the relation turns the key before it meets the query"
canvas, axes = plots.figure(title, height=2.6)
for (name, tip), color in zip(arrows.items(), ["k", plots.MUTED, *plots.SERIES], strict=False):
    axes.arrow(0, 0, *tip, color=color, width=0.025, length_includes_head=True)
    axes.text(*(1.06 * tip), name, ha="left" if tip[0] > 0 else "right", va="center")
axes.set(xlim=(-5, 5), ylim=(-0.6, 1.7), aspect="equal", frame_on=False, xticks=[], yticks=[])
plots.show(canvas, "Arrows. One relation turns a key towards the query, and another turns it away.")

# %% [markdown]
# ### Exercise: HGT's score (7 minutes)
# `query` and `key` are tensors of shape [edges, width]. Edge `e` is of relation `relation[e]`, and
# `turn[r]` is the square matrix of relation `r`. Return a tensor with each edge's
# `key[e] @ turn[relation[e]] @ query[e]`, divided by the square root of the width. A loop will do.
# The division keeps wide vectors from giving scores so large that the softmax picks only one edge.


# %% tags=["exercise"]
def typed_attention_score(query, key, turn, relation):
    # HINT: Loop and `torch.stack`. Or `torch.einsum("ei,eij,ej->e", ...)`, which sums over i and j.
    # BEGIN SOLUTION
    return torch.einsum("ei,eij,ej->e", key, turn[relation], query) / query.shape[1] ** 0.5
    # END SOLUTION


typed_attention_score = check(typed_attention_score)

# %% [markdown]
# The whole layer adds a learnt factor per relation (`prior`), the softmax that you wrote in lesson
# 09, and a learnt mix (`gate`) of what a node heard and what it already knew. In `forward`, the
# line that sets `score` is your exercise. PyG has this layer as `HGTConv`; ours is written for our
# neighbourhoods, and is tested to give the same output. HGT has no input for edge features, so it
# sees ours only because the encoders put them into each neighbour's state.

# %% tags=["from-package"]
from fraudlab.models.hgt import HGTLayer

# %%
gat = AttentionSettings()
layers = {"GAT": AccountNetwork(gat).layers[0], "HGT": HGTLayer(gat.width, gat.heads)}
size = {name: sum(each.numel() for each in layer.parameters()) for name, layer in layers.items()}
print("Parameters in one layer:", size)

# %% tags=["claims"]
assert size["HGT"] > 4 * size["GAT"]

# %% [markdown]
# ## What does a third layer cost?
#
# Each layer reaches one hop further. Three hops can find an account that shares a device with
# someone to whom you sent money, but the neighbourhood grows with every hop.
#
# ### Stretch: the largest possible neighbourhood (10 minutes)
# In the NumPy array `relations`, `relations[a, b]` is the number of relations into a node of kind
# `a` from kind `b`. The root is of kind 0. At each hop, every node reached by the hop before takes
# up to that hop's fanout of edges from each relation, and each edge brings a new node. Return a
# list with the most edges that each hop can have. For cards and merchants, `relations` is
# `[[0, 1], [1, 0]]`, and `fanouts` of (3, 2) give [3, 6].


# %% tags=["exercise"]
def most_edges_per_hop(relations, fanouts):
    # HINT: Keep a vector of how many nodes of each kind the last hop had, and multiply it on.
    # BEGIN SOLUTION
    nodes, edges = np.eye(len(relations), dtype=int)[0], []
    for fanout in fanouts:
        nodes = nodes @ relations * fanout
        edges.append(int(nodes.sum()))
    return edges
    # END SOLUTION


most_edges_per_hop = check(most_edges_per_hop)

# %%
into = np.zeros((len(KINDS), len(KINDS)), int)
np.add.at(into, (TARGET_KIND, SOURCE_KIND), 1)
some, usual = tested[::100], {}
for fanouts in [(15, 10), (15, 10, 10), (8, 2, 1)]:
    usual[fanouts] = study.history.neighbourhoods(some, fanouts).hop.bincount()[1:]
    typical = (usual[fanouts] / len(some)).round().int().tolist()
    print(f"{fanouts!s:<13} at most {most_edges_per_hop(into, fanouts)!s:<20} typically {typical}")

# %% tags=["claims"]
assert usual[15, 10, 10].sum() > 8 * usual[15, 10].sum()
assert 0.5 < usual[8, 2, 1].sum() / usual[15, 10].sum() < 1.3

# %% [markdown]
# The limits leave out the payment's own three edges. Typical neighbourhoods are far smaller, but a
# third hop of 10 still costs about ten times as much as the first two together. We will ask a
# cheaper question: is the same budget better spent on depth? Fanouts of [8, 2, 1] give three layers
# about as many edges as [15, 10] gives two.
#
# ## The contest
#
# Every network gets the same batches of payments and the same number of steps. One entry is a
# control for luck: the same GAT again, from other random starting parameters. Its distance from the
# first GAT is one example of what luck alone can do.

# %%
own, aggregates = study.history_columns, study.aggregate_columns
scored = {
    "XGBoost": study.tree_scores(own),
    "XGBoost + graph aggregates": study.tree_scores(own, aggregates),
    "GAT": study.network_scores(gat),
    "control: GAT again": study.network_scores(gat, refit=1),
    "GAT, one layer": study.network_scores(AttentionSettings(fanouts=(15,))),
    "GAT, three layers": study.network_scores(AttentionSettings(fanouts=(8, 2, 1))),
    "HGT": study.network_scores(AttentionSettings(layer="hgt")),
}

# %%
level = compare(is_fraud, scored, payer, weights=stands_for)
gain = compare(is_fraud, scored, payer, against="GAT", weights=stands_for)
title = "Neither HGT nor another depth closes the gap to XGBoost"
canvas, (left, right) = plots.figure(title, 2, height=3.8, sharey=True)
plots.intervals(left, level, "average precision")
plots.intervals(right, gain, "gain over GAT", gains=True)
plots.show(canvas, "Average precision with intervals. Both XGBoost models lead every network.")

# %% tags=["claims"]
trees, networks = list(scored)[:2], list(scored)[2:]
assert min(level[name].value for name in trees) > max(level[n].value for n in networks) + 0.02
assert all(gain[name].value < 0.06 for name in networks)
assert gain["GAT, one layer"].value > -0.06
assert gain["HGT"].value < -0.02

# %% [markdown]
# No variant is much better than the plain GAT, and a single layer is within a few hundredths of
# it: what the network uses is mostly one hop away. (A neighbour's velocity and risk already
# summarise the hop beyond it.) HGT does worse. It has several times as many parameters in its
# layers, but only the same frauds and steps to set them by.
#
# The intervals cover only the luck of which accounts were tested, not the luck of training, so read
# each gain against the control as well. None of these networks was tuned for long.
# [The manual](../docs/performance.md) has results for a wider GAT and a larger three-layer
# neighbourhood.
#
# ## By kind of fraud
#
# A model that loses overall could still be the only one to catch a kind of fraud. So we give each a
# year's review capacity to spend on its highest scores, and count what it catches. That is kinder
# than lesson 06's daily limit, since quiet days leave reviews for busy ones. Our test rows are a
# sample, so an alert on a legitimate row uses up as many reviews as the payments that it stands
# for: its weight.
#
# ### Exercise: spend the year's alerts (7 minutes)
# `score` and `weight` are NumPy arrays, and no scores tie. Go down the rows from the highest score,
# adding up `weight`. Return a boolean array, in the rows' given order, that is True for each row at
# which the total, its own weight included, is still at most `alerts`.


# %% tags=["exercise"]
def within_alert_budget(score, weight, alerts):
    # HINT: Sort with `np.argsort(-score)` and take a `cumsum`. `order.argsort()` undoes the sort.
    # BEGIN SOLUTION
    order = np.argsort(-score)
    return (weight[order].cumsum() <= alerts)[order.argsort()]
    # END SOLUTION


within_alert_budget = check(within_alert_budget)

# %%
frauds = activity.truth[tested].with_columns(pl.col("fraud_type").cast(pl.String))


def caught_by_type(models):
    alerts = 365 * bank.review_capacity
    caught = {
        name: np.asarray(within_alert_budget(score, stands_for, alerts), bool)
        for name, score in models.items()
    }
    counts = {"frauds": pl.len(), "episodes": pl.col("episode").n_unique()}
    by_type = frauds.with_columns(**caught).filter(is_fraud == 1).group_by("fraud_type")
    return by_type.agg(pl.col(*models).mean().round(2), **counts).sort("fraud_type")


rivals = ["XGBoost", "XGBoost + graph aggregates", "GAT", "HGT"]
by_type = caught_by_type({name: scored[name] for name in rivals})
by_type

# %% tags=["claims"]
for name in ("GAT", "HGT"):
    extra = (by_type[name] - by_type["XGBoost + graph aggregates"]) * by_type["frauds"]
    assert extra.max() < 0.03 * is_fraud.sum()
assert (
    by_type.filter(fraud_type="first_party").select("XGBoost", "GAT", "HGT").to_numpy().max() < 0.3
)

# %% [markdown]
# Under each model is the share of that kind's frauds that it catches. There is no kind on which a
# network catches more than a handful of payments beyond XGBoost with graph aggregates. First-party
# fraud mostly escapes them all: the cardholder really did pay, from their own device, so there is
# no edge to find.
#
# An **episode** is one misuse of one card, and its payments tend to be caught or missed together,
# so a line with few episodes is weak evidence. A kind with no line had no reported fraud in 2019.
#
# ## Remove each relation in turn
#
# An ablation, as in [lesson 08](08_entity_graphs.ipynb), takes one ingredient out and trains again.
# Training again matters. Deleting edges under a finished network shows it inputs of a kind that it
# has never met, and measures its surprise. We want to know what we would have if we had never
# bought the feed.
#
# A feed supplies a relation and its reverse, so we remove the two together. And when an edge leaves
# a neighbourhood, so must everything that was reached through it.
#
# ### Exercise: prune a neighbourhood (7 minutes)
# A neighbourhood is two hops deep. Edge `e` hangs from edge `above[e]`, or from the root if that is
# -1, and `removed[e]` says whether its relation is being removed; both are tensors. Return a
# boolean tensor that is True for each edge that is not removed and does not hang from a removed
# edge.


# %% tags=["exercise"]
def edges_left_after(removed, above):
    # HINT: `removed[above]` looks up each edge's parent, but -1 would read the last edge.
    # BEGIN SOLUTION
    return ~removed & ~(removed[above] & (above >= 0))
    # END SOLUTION


edges_left_after = check(edges_left_after)

# %%
FEEDS = {"merchants": [0, 4], "devices": [1, 5], "addresses": [2, 6], "transfers": [3, 7]}
sample = study.history.neighbourhoods(some)
above, agree = (sample.parent - len(sample)).clamp(min=-1), []
for name, relations in FEEDS.items():
    removed = torch.isin(sample.edge_type, torch.tensor(relations))
    left = torch.as_tensor(edges_left_after(removed, above), dtype=torch.bool)
    agree.append(torch.equal(sample.event[left], sample.without(relations).event))
    print(f"Without {name:<10}{left.float().mean():5.0%} of edges are left")
print("The package's `without` agrees:", all(agree))

# %% tags=["claims"]
assert all(agree)

# %% [markdown]
# We add two more ablations. Devices and addresses often tell the same story, so each can cover for
# the other, and only removing both shows what they are worth. The last keeps every feed but drops
# the four reverse relations, the mistake from lesson 09. The account's velocity and the payment's
# own features stay in every case.

# %%
removals = {f"no {name}": relations for name, relations in FEEDS.items()}
removals["no devices or addresses"] = FEEDS["devices"] + FEEDS["addresses"]
removals["no reverse edges"] = [4, 5, 6, 7]
ablated = {name: scored[name] for name in ("GAT", "control: GAT again")}
ablated |= {name: study.network_scores(gat, without) for name, without in removals.items()}

# %%
loss = compare(is_fraud, ablated, payer, against="GAT", weights=stands_for)
del loss["GAT"]
canvas, axes = plots.figure("Reverse edges matter most, and transfers are not missed", height=3.6)
plots.intervals(axes, loss, "change in average precision", gains=True)
plots.show(canvas, "Changes with intervals. No reverse edges is lowest; no transfers is no loss.")

# %% tags=["claims"]
assert loss["no reverse edges"].value < -0.05
assert min(loss, key=lambda name: loss[name].value) == "no reverse edges"
assert loss["no devices or addresses"].value < -0.01
assert loss["no transfers"].value > -0.025
assert loss["no merchants"].value < -0.01
assert abs(loss["no addresses"].value) < 0.045

# %% [markdown]
# Without reverse edges the network hears nothing from merchants, devices or addresses, and loses
# most. Merchants are worth a few hundredths, and so are devices and addresses together. With
# devices still there, addresses make little difference, and transfers are not missed.
#
# A removal can even come out ahead, by luck or because the removed edges were taking attention from
# better ones. None of this proves a feed empty: the simulator does route money through mules. It
# says that this network, with these labels, gets nothing from the feed that it lacked.
#
# Here is where each feed's loss falls, as the share of each kind of fraud that is caught. Treat a
# change of an episode or two as luck, and rerun with `seed = 1` before believing a small effect.

# %%
shown = ["GAT", *(f"no {name}" for name in FEEDS)]
caught_by_type({name: ablated[name] for name in shown}).drop("frauds")

# %% [markdown]
# ## The answer
#
# A cleverer network does not do better here: XGBoost leads them all, and has no blind spot that a
# network covers. Of the new feeds, the GAT wants devices or addresses, gains little from addresses
# once it has devices, and has no use for transfers. Before cancelling a feed, repeat the test on
# the model that you will deploy.
#
# ## When not to use this
#
# - **One run per ablation, with no control.** You will rank the relations by luck.
# - **To drop a feed that thieves are avoiding.** A check that works pushes fraud away, and then
#   looks useless. An ablation measures last year.
# - **HGT on few labels.** Its parameters for each kind of node and relation need labelled examples
#   of each.
# - **More layers by default.** Name a pattern that needs three hops, and try it as a column first.

# %% [markdown] tags=["quiz"]
# Q: Removing devices costs a network nothing, and so does removing addresses. What follows?
# - Both feeds can be cancelled
# + Each may be covering for the other
# - The network is too shallow to reach them
# Why: An ablation measures what one feed adds while all the others stay. Two feeds that tell the
#   same story each look useless alone, so remove both before you cancel both.
#
# Q: Without transfers, average precision rises by 0.02, and the interval is just above zero. The
#   unchanged network, trained again, rises by 0.02 too. What do you report?
# - Transfers harm the network, since the interval leaves out zero
# - The two runs confirm each other, so the gain is real
# + No effect of transfers that can be told from luck
# Why: The interval resamples the test accounts for two fixed networks. It knows nothing of the luck
#   of training, and the control shows that this luck alone can be as large as the effect.
#
# Q: You delete all device edges under a trained network, without training again, and its score
#   collapses. What have you measured?
# + What happens on the day that the feed fails
# - What the feed is worth over never having had it
# - How much of the fraud is committed on shared devices
# Why: That network learnt to rely on devices and has never seen them missing. One trained without
#   them might have found the same fraud through addresses, so the collapse can overstate what the
#   feed is worth.
#
# Q: A network catches 18 of a rare kind's 20 frauds, and XGBoost catches 10. The 20 come from two
#   episodes. How strong is the evidence for the network?
# - Strong, because it nearly doubles the number caught
# - Strong, because both were tested on the same payments
# + Weak, because one episode could be the whole difference
# Why: An episode's payments tend to be caught or missed together, so this is nearer to two
#   observations than to twenty. Testing on the same payments is fair, but does not make them
#   independent.

# %% [markdown]
# ## Further reading
#
# - Hu et al., [Heterogeneous Graph Transformer](https://arxiv.org/abs/2003.01332): HGT.
# - [Lesson 09c](09c_public_graphs.ipynb) takes graph aggregates to two public graphs.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A transformer for typed graphs (14 minutes): HGT scores an edge by a query, a key and a matrix
#   that belongs to the relation. That gives it several times a GAT's parameters.
# - What does a third layer cost? (4 minutes): Each hop multiplies the size of the neighbourhood. To
#   judge depth fairly, hold the number of edges about equal.
# - The contest (5 minutes): Neither HGT nor another depth closes the gap to XGBoost. Train the same
#   network twice to see what luck alone can do.
# - By kind of fraud (12 minutes): A model that loses overall might still cover a blind spot, so
#   look at each kind of fraud. Count episodes, not payments, as the evidence.
# - Remove each relation in turn (14 minutes): Take a feed out and train again. Feeds that tell the
#   same story cover for each other, so remove them together too.
# - The answer (6 minutes): A cleverer network does no better here. The GAT wants devices or
#   addresses and does not miss transfers; repeat the test on the model that you deploy.
# ### Misconceptions
# - *"A larger or deeper network must do at least as well."* It has only the same few frauds to
#   learn from. In the contest HGT is behind the GAT, and one layer is close to two.
# - *"If the interval leaves out zero, the change caused it."* The intervals leave out the luck of
#   training. The control differs from the GAT although nothing was changed.
# - *"A relation that is not missed holds no signal."* It adds nothing for this network, beside the
#   other relations, on these labels. Compare removing addresses alone with removing devices and
#   addresses together.
# ### Discussion
# - The privacy review asks whether the bank can stop storing addresses. What do you answer? *Listen
#   for:* the GAT loses little while it has devices; the test must be repeated on XGBoost and over
#   seeds; thieves who hide their devices would change the answer.
# - Why might transfers matter to the bank although no network here misses them? *Listen for:* the
#   labels are about card payments, while transfers show where the money goes; another task, such as
#   finding mules, needs its own test.
# ### What to cut
# - Show the figure in *A transformer for typed graphs*, and run the exercise and the class without
#   discussing them: 10 minutes.
# - Run *What does a third layer cost?* without discussing it: 4 minutes.
# - Show the solution of the pruning exercise: 6 minutes.
