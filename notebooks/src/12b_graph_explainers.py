# %% [markdown]
# # 12b · Explaining a graph network
#
# > "Your network read a hundred edges around this account and raised an alert. I have time to look
# > at three. Which three, and why should I believe the tool that picks them?"
#
# An **explainer** for a graph network ranks the edges that it read. There are many explainers, they
# disagree, and each draws a convincing picture. So we put them to lesson 12's two tests: is an
# explanation true to the model, and is it true to the crime?
#
# After this lesson you will be able to:
#
# - follow attention along paths, and draw it as edge thickness;
# - explain an alert with GNNExplainer, PGExplainer and GraphMask, and say how they differ;
# - score explainers by deletion and against the planted cause, beside controls;
# - decide which to trust, knowing what each costs per alert.
#
# **Before you start:** [lesson 09](09_attention.ipynb) for the network, and [lesson
# 12](12_explainability.ipynb) for the two tests.
# **Time:** 70 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import copy
import time
from contextlib import contextmanager

import numpy as np
import polars as pl
import torch
import torch.nn.functional as F
from scipy.special import logit
from torch import nn

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.explain import Explainer, GNNExplainer

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.evaluation import Estimate
from fraudlab.explain.reasons import tree_shap
from fraudlab.features.accounts import AccountHistory
from fraudlab.features.neighbourhood_aggregates import EARLIER, OWN, neighbourhood_aggregates
from fraudlab.features.signals import EDGE
from fraudlab.hardware import describe_hardware
from fraudlab.models.focal import score_payments, train_attention
from fraudlab.models.xgboost import fit_xgboost, predict, sample_legitimate
from fraudlab.plots.viewer import Dot, Drawing, Line, draw_network

activity = simulate_activity(load_bank(data, rows, seed))
history, new_year = AccountHistory.of(activity.events), activity.table.clock_at("2019-01-01")
network = train_attention(history, new_year, seed=seed, device=device)
network = network.cpu().requires_grad_(False)  # frozen, and explainers need no GPU
torch.manual_seed(seed)
print(describe_hardware(device))

# %% [markdown]
# ## What there is to explain
#
# The cell above trained lesson 09's attention network. Here a payment is an alert if it scores
# higher than 98% of legitimate payments, which about fills the team's review capacity. We explain
# alerts on fraud in 2019, one per episode so that a long burst counts once. Explainers that need
# training get payments from before 2019.

# %%
payments = activity.events.hstack(activity.truth).with_row_index("event").filter(kind="payment")
past = payments.head(activity.table.labels_known_at(new_year))
at, weights = sample_legitimate(past["label"].to_numpy(), min(1, 8_000 / past.height), seed)
sample = past[at]
ordinary = sample.filter(label=0).sample(fraction=0.25, shuffle=True, seed=seed)["event"].to_numpy()
threshold = np.quantile(score_payments(network, history, ordinary), 0.98)


def alerts_among(payments):
    frauds = payments.filter(label=1).sample(fraction=1, shuffle=True, seed=seed)
    return frauds.filter(score_payments(network, history, frauds["event"].to_numpy()) > threshold)


old_alerts = alerts_among(past)["event"].to_numpy()
alerts = alerts_among(payments.slice(activity.table.rows_before(new_year)))
alerts = alerts.unique("episode", keep="first", maintain_order=True)
batch = history.neighbourhoods(alerts["event"].to_numpy())

# %% [markdown]
# The network reads one neighbourhood per payment: a small tree, in the graph sense, with the paying
# account at its root. `batch` holds one for each alert. The payment's **own edges**, from its
# merchant, device and IP address, are on the analyst's screen already. So the explainers rank only
# the earlier edges, and we never delete an own edge.
#
# The planted cause is now a set of edges: those that the same thief or crew made. They may be the
# burst's earlier payments, logins, transfers, or fraud on somebody else's card. No explainer sees
# which they are.

# %%
count, edges = len(batch), torch.arange(len(batch.root))
age = batch.edge_attr[:, EDGE.index("age")]
own = age == 0
above = torch.where(batch.hop == 1, edges, batch.parent - count)  # the first-hop edge on its path
# One number per crew, or else per episode, and 0 for an event that no thief made.
culprit = activity.truth.select(pl.coalesce(-pl.col("crew").cast(int), "episode", 0)).to_series()
planted = culprit.gather(batch.event.numpy()) == culprit.gather(alerts["event"])[batch.root.numpy()]
planted = torch.tensor(planted.to_numpy()) & ~own
print(f"{count} alerts, each with {(~own).sum() / count:.0f} earlier edges on average,")
print(f"of which {planted.sum() / count:.1f} are planted.")

# %% [markdown]
# Every explainer will give each edge a number, its `merit`, and we record how long that took.
# `ranks` turns those numbers into an order within each neighbourhood.

# %%
merit, seconds = {}, {}


@contextmanager
def timed(name):
    started = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - started


def ranks(values):
    """Each edge's place in its neighbourhood, from 0. Own edges come last, and ties go by lot."""
    frame = pl.DataFrame(
        {"root": batch.root.numpy(), "value": values.masked_fill(own, -torch.inf).numpy()}
    )
    place = pl.col("value").rank("random", descending=True, seed=seed).over("root") - 1
    return torch.tensor(frame.select(place.cast(int)).to_series().to_numpy())


# %% [markdown]
# ## Attention
#
# The network already weighs its edges, so the cheapest explanation is to read those weights. But
# they add up to 1 at *each node*. The only edge into a distant device weighs 1, even if the root
# ignores that device. What matters is the path: a second-hop edge speaks to its parent in the first
# layer, and the parent speaks to the root in the last.
#
# ### Exercise: follow the path (5 minutes)
# The tensors `early` and `late` have each edge's weight in the first and last layer. For a
# second-hop edge `e`, `above[e]` is the first-hop edge that leads from it to the root. For a
# first-hop edge it is `e` itself. Return one weight per edge. A first-hop edge keeps its late
# weight, and any other gets its early weight times the late weight of the edge above it.


# %% tags=["exercise"]
def attention_to_root(early, late, above):
    # HINT: The first-hop edges are those where `above == torch.arange(len(above))`.
    # BEGIN SOLUTION
    return torch.where(above == torch.arange(len(above)), late, early * late[above])
    # END SOLUTION


attention_to_root = check(attention_to_root)

# %% [markdown]
# `look_inside` runs the layers one by one, and keeps their attention and each node's vector, or
# **state**, between them. We also enter the first layer's raw weights, with no path followed.


# %%
def look_inside(batch):
    """Node states before and after each layer, and each layer's attention averaged over heads."""
    states, attention = [network.encode(**batch.inputs)], []
    for layer in network.layers:
        ends = states[-1], states[-1]
        state, (_, heads) = layer(ends, batch.edge_index, return_attention_weights=True)
        states.append(state.relu())
        attention.append(heads.mean(1))
    return states, attention


with timed("attention, raw"):
    merit["attention, raw"] = look_inside(batch)[1][0]
with timed("attention along paths"):
    merit["attention along paths"] = attention_to_root(*look_inside(batch)[1], above)

# %% [markdown]
# Here is the account behind an alert with planted edges at both hops, cut down to its most attended
# edges. Thickness is attention along paths.

# %%
# How many planted edges each alert has at the first hop, and at the second.
near, far = (torch.bincount(batch.root, 1.0 * (planted & (batch.hop == h))) for h in (1, 2))
example = int(torch.minimum(near, far).argmax())
mine, one = batch.root == example, history.neighbourhoods(alerts["event"].to_numpy()[[example]])


def draw(axes, shown, width, legend=True):
    shown = (torch.isin(edges, above[shown & mine]) | shown)[mine]
    part = one.keep(shown)
    dots = [Dot(kind, "", "") for kind in history.graph.nodes["kind"].gather(part.node.numpy())]
    columns = part.parent, range(1, len(dots)), *(x[mine][shown] for x in (width, planted, own))
    lines = [Line(int(a), b, "", *map(float, style)) for a, b, *style in zip(*columns, strict=True)]
    opened = tuple(part.parent.tolist())
    draw_network(axes, Drawing(dots, lines, 1, opened, "planted", "own edge"), legend)


# %%
attention = merit["attention along paths"]
canvas, axes = plots.figure(
    "Attention as thickness: some edges get far more than others", height=4.6
)
draw(axes, own | (ranks(attention) < 24), 0.5 + 9 * attention / attention[mine].max())
plots.show(
    canvas, "An account and two rings of neighbours. A few edges are thick and most are thin."
)

# %% tags=["claims"]
assert torch.equal(one.event, batch.event[mine])
assert attention[mine].max() > 2 * attention[mine].topk(24).values[-1]

# %% [markdown]
# A thick edge is one that the network listened to. That does not say what it heard: the message may
# have been "all is well".
#
# ## Masks
#
# The other three explainers ask instead: *how few edges would give the same answer?* Trying every
# subset is hopeless, so they multiply each edge's message by a **mask** between 0 and 1, and lower
# it by gradient descent. They differ in where the mask comes from, and in what must stay the same.

# %%
recipes = {
    "GNNExplainer": "nothing|one free number\nper edge|message\ntimes mask|still says\nfraud",
    "PGExplainer": "final\nstates|one small\nnetwork|message\ntimes mask|still says\nfraud",
    "GraphMask": "one layer's\nstates|a network\nper layer|message or\nstand-in|keeps\nits score",
}
canvas, axes = plots.figure("Three ways to learn a mask, with the network frozen", height=2.6)
for down, steps in enumerate(recipes.values()):
    axes.annotate("", (2.62, down), (0, down), arrowprops={"arrowstyle": "->"})
    for across, text in enumerate(steps.split("|")):
        box = {"boxstyle": "round", "fc": "w", "ec": plots.CARD if across == 1 else plots.MUTED}
        axes.text(across, down, text, ha="center", va="center", size=9, bbox=box)
axes.set_xticks(range(4), ["reads", "learns", "sends", "so that the network"])
axes.set_yticks(range(3), list(recipes))
axes.set(xlim=(-0.5, 3.5), ylim=(2.5, -0.5), frame_on=False)
axes.tick_params(length=0, labeltop=True, labelbottom=False)
plots.show(canvas, "For each of three explainers: what it reads, learns, sends and preserves.")

# %% [markdown]
# PyG lets a **hook**, a function of ours, change a layer's messages on their way. Edges are stored
# in order of hop, and the last layer uses only the first hop's.


# %%
def with_messages(batch, change):
    """The logits when each layer's messages [edges, heads, width] pass through `change`."""
    hooks = [
        layer.register_message_forward_hook(lambda _, __, sent, depth=depth: change(depth, sent))
        for depth, layer in enumerate(network.layers)
    ]
    try:
        return network.logits(batch)
    finally:
        for hook in hooks:
            hook.remove()


def masked(batch, mask):
    return with_messages(batch, lambda depth, sent: sent * mask[: len(sent), None, None])


def step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


# %% [markdown]
# **GNNExplainer** solves a fresh problem for each alert: keep the verdict of fraud, and pay a price
# for every edge kept. Our neighbourhoods share no nodes, so one optimiser can solve them all at
# once.
#
# ### Exercise: put a price on edges (4 minutes)
# `logits` has each alert's log-odds, and `mask` a number for each edge. Return the binary
# cross-entropy of `logits` against the label 1 (fraud), summed over the alerts, plus `price` times
# the sum of `mask`.


# %% tags=["exercise"]
def mask_objective(logits, mask, price):
    # HINT: The cross-entropy of a logit against the label 1 is `F.softplus(-logit)`.
    # BEGIN SOLUTION
    return F.softplus(-logits).sum() + price * mask.sum()
    # END SOLUTION


mask_objective = check(mask_objective)

# %%
PRICE, STEPS = 0.05, 60  # this and the other settings were chosen on alerts from 2018
with timed("GNNExplainer"):
    free = torch.zeros(len(edges), requires_grad=True)
    optimizer = torch.optim.Adam([free], 0.1)
    for _ in range(STEPS):
        step(optimizer, mask_objective(masked(batch, free.sigmoid()), free.sigmoid(), PRICE))
merit["GNNExplainer"] = free.detach()

# %% [markdown]
# PyG has a GNNExplainer too. Given our price and one alert, it should find our mask.

# %%
library = Explainer(
    copy.deepcopy(network),
    GNNExplainer(epochs=STEPS, lr=0.1, edge_size=PRICE, edge_ent=0),
    explanation_type="phenomenon",  # explain the target that we give
    model_config={"mode": "binary_classification", "task_level": "graph", "return_type": "raw"},
    edge_mask_type="object",
)
with timed("library"):
    theirs = library(**one.inputs, target=torch.ones(1)).edge_mask
agreement = np.corrcoef(theirs, merit["GNNExplainer"][mine].sigmoid())[0, 1]
print(f"PyG's mask for the example has a correlation of {agreement:.2f} with ours.")
print(f"For that one alert alone it took {1000 * seconds['library']:.0f} ms.")

# %% tags=["claims"]
assert agreement > 0.9

# %% [markdown]
# **PGExplainer** pays for the search once. It trains a small network to predict an edge's mask from
# the final states of its two ends and the root, with the same objective, on old alerts. A new alert
# then takes one pass.
#
# Two things help its training. The mask is a sigmoid of the prediction plus noise, divided by a
# *temperature*. As that falls, masks move towards 0 and 1, and act more like a choice of edges than
# a dimmer. And the price rises from zero: at the full price from the start, it can shut every edge
# before it has learnt which matter, and never recover.


# %%
def pg_inputs(batch):
    final = look_inside(batch)[0][-1]
    return torch.cat([final[len(batch) :], final[batch.parent], final[batch.root]], 1)


width = network.settings.width
with timed("training PGExplainer"):
    practice = history.neighbourhoods(old_alerts[:192])
    inputs = pg_inputs(practice)
    chooser = nn.Sequential(nn.Linear(3 * width, 32), nn.ReLU(), nn.Linear(32, 1), nn.Flatten(0))
    optimizer = torch.optim.Adam(chooser.parameters(), 0.01)
    for temperature, price in np.c_[np.geomspace(5, 1, 80), np.linspace(0, 0.02, 80)]:
        mask = ((chooser(inputs) + torch.rand(len(inputs)).logit(1e-3)) / temperature).sigmoid()
        step(optimizer, mask_objective(masked(practice, mask), mask, price))
with timed("PGExplainer"):
    merit["PGExplainer"] = chooser(pg_inputs(batch)).detach()

# %% [markdown]
# **GraphMask** is also trained once, and is stricter in three ways. Each edge has a separate mask,
# or *gate*, in each layer, set only from what that layer saw. A closed gate sends a learnt
# stand-in, since a message of zeros is one that the network has never met. And its gates shut
# completely.
#
# ### Stretch: a gate that can shut (8 minutes)
# The **hard concrete** gate is exactly 0 or 1 much of the time, yet has a gradient. `logits` has a
# number for each gate, and `luck` a random one between 0 and 1. Add `luck.logit()` to `logits`,
# multiply by 3 and take the sigmoid. Stretch the result from (0, 1) to (-0.2, 1.2), and clamp it to
# [0, 1].


# %% tags=["exercise"]
def hard_concrete_gate(logits, luck):
    # HINT: The stretch is `1.4 * gate - 0.2`.
    # BEGIN SOLUTION
    return (1.4 * (3 * (logits + luck.logit())).sigmoid() - 0.2).clamp(0, 1)
    # END SOLUTION


hard_concrete_gate = check(hard_concrete_gate)

# %% [markdown]
# GraphMask shuts as many gates as it can while the scores stay close to the originals. Closeness is
# the *KL divergence*: the cross-entropy against the original scores, less the least that it could
# be. The divergence's weight in the loss rises whenever it is over a tolerance. Half of the
# training payments are legitimate, or the stand-in could simply learn to say "fraud".
#
# We train both layers together, where the paper adds one at a time. PyG has a `GraphMaskExplainer`,
# but in version 2.8 it normalises and rectifies every message, and so explains a different network.


# %%
def gate_inputs(batch):
    messages, source = [], batch.edge_index[0]
    with_messages(batch, lambda depth, sent: messages.append(sent.flatten(1)))
    return [
        torch.cat([state[source[: len(sent)]], state[batch.parent[: len(sent)]], sent], 1)
        for state, sent in zip(look_inside(batch)[0], messages, strict=False)
    ]


def gate_logits(inputs):  # the 2 makes every gate start open
    return [gate(each)[:, :, None] + 2 for gate, each in zip(gates, inputs, strict=True)]


def gated(depth, sent):
    gate = hard_concrete_gate(logits[depth], torch.rand_like(logits[depth]).clamp(1e-6))
    return gate * sent + (1 - gate) * stand_in[depth].view(sent.shape[1:])


# %%
with timed("training GraphMask"):
    practice = history.neighbourhoods(np.append(old_alerts[:128], ordinary[:128]))
    inputs, original = gate_inputs(practice), network.logits(practice).sigmoid()
    gates = nn.ModuleList(
        nn.Sequential(nn.Linear(3 * width, 32), nn.LayerNorm(32), nn.ReLU(), nn.Linear(32, 1))
        for _ in network.layers
    )
    stand_in, weight = torch.zeros(len(gates), width, requires_grad=True), 3.0
    optimizer = torch.optim.Adam([*gates.parameters(), stand_in], 0.01)
    for _ in range(120):
        logits = gate_logits(inputs)
        surprise = F.binary_cross_entropy_with_logits(with_messages(practice, gated), original)
        divergence = surprise - F.binary_cross_entropy(original, original)
        still_open = (torch.cat(logits) + np.log(6) / 3).sigmoid().mean()  # P(gate > 0)
        step(optimizer, still_open + weight * divergence)
        weight *= np.exp(0.1 * min(1, divergence.item() / 0.01 - 1))
with timed("GraphMask"):
    early, late = (each.detach().flatten() for each in gate_logits(gate_inputs(batch)))
    # An edge ranks by the more open of its gates. Only first-hop edges have a late one.
    merit["GraphMask"] = early.maximum(F.pad(late, (0, len(early) - len(late)), value=-torch.inf))
print(f"{still_open:.0%} of the gates stay open, at a divergence of {divergence:.3f}.")

# %% [markdown]
# ## Four explanations of one alert
#
# Each panel thickens the five edges that one explainer ranks highest. Planted edges are orange. On
# any one alert the explainers may agree, so the line below the panels averages over all the alerts.

# %%
names = ["attention along paths", "GNNExplainer", "PGExplainer", "GraphMask"]
named = torch.stack([ranks(merit[name]) < 5 for name in names]) & ~own
canvas, panels = plots.figure(
    "On average, the four explainers agree on only some of their edges", 2, 6, 2
)
for axes, name, chosen in zip(panels.flat, names, named, strict=True):
    draw(axes, named.any(0) | own, 0.7 + 5 * chosen, legend=False)
    axes.set_title(name)
plots.show(canvas, "One small graph four times, each with one explainer's five edges drawn thick.")
unanimous = named.all(0).sum() / count
print(f"Over all the alerts, the four agree on {unanimous:.1f} of their five edges.")

# %% tags=["claims"]
assert 0.3 < unanimous < 3.5

# %% [markdown]
# ## Rivals
#
# Pictures cannot settle this. Before testing, we add two controls that never look at the network:
# random edges, and the account's newest edges, which is where an analyst would start. We also add
# brute force: delete each edge in turn, and rank it by how far the score falls.

# %%
merit["random edges"] = torch.rand(len(edges))
merit["newest edges"] = -age - 10 * batch.hop
with timed("brute force"):
    turn, before = ranks(merit["random edges"]), network.logits(batch)
    merit["brute force"] = falls = torch.zeros(len(edges))
    for number in range(turn.max() + 1):  # every neighbourhood loses one edge in each pass
        gone = turn == number
        falls[gone] = (before - network.logits(batch.keep(~gone)))[batch.root[gone]]

# %% [markdown]
# TreeSHAP cannot explain a network, but it can explain the network's rival in lesson 09: XGBoost on
# aggregates of the same neighbourhoods. An aggregate covers a whole **branch**, such as everything
# beyond the payment's device, so we spread each branch's share evenly over its edges. Its deletion
# test is run on its own model, with its own random control.

# %%
columns = neighbourhood_aggregates(history.neighbourhoods(sample["event"].to_numpy()))
trees = fit_xgboost((columns, sample["label"].to_numpy(), weights), None, 80, seed, device)
relation = pl.Series(batch.edge_type[above].numpy())
branch = relation.replace_strict(OWN, default=None).zip_with(
    pl.Series(own[above].numpy()), relation.replace_strict(EARLIER)
) + pl.Series(batch.hop.numpy()).replace_strict({1: ".near", 2: ".far"})
with timed("TreeSHAP, on XGBoost"):
    shares = tree_shap(trees, neighbourhood_aggregates(batch))[0].with_row_index("root")
    of_branch = shares.unpivot(index="root").group_by(
        pl.col("root").cast(int), branch=pl.col("variable").str.extract(r"(.*)\.")
    )
    spread = pl.DataFrame({"root": batch.root.numpy(), "branch": branch}).join(
        of_branch.agg(pl.col("value").sum()), ["root", "branch"], "left", maintain_order="left"
    )
    spread = spread.select(pl.col("value").fill_null(0) / pl.len().over("root", "branch"))
merit["TreeSHAP, on XGBoost"] = torch.tensor(spread["value"].to_numpy())
merit["random edges, on XGBoost"] = merit["random edges"]


# %% [markdown]
# ## By deletion
#
# A mask only quietens an edge. The test deletes each explainer's top three, with whatever hung from
# them, and scores again.


# %%
def log_odds(batch, name):
    if "XGBoost" in name:
        return torch.tensor(logit(predict(trees, neighbourhood_aggregates(batch))))
    return network.logits(batch)


def with_interval(values):
    mean, margin = values.mean().item(), 1.96 * values.std().item() / len(values) ** 0.5
    return Estimate(mean, mean - margin, mean + margin)


rank = {name: ranks(values) for name, values in merit.items()}
fall = {
    name: with_interval(log_odds(batch, name) - log_odds(batch.keep(own | (places >= 3)), name))
    for name, places in rank.items()
}
fall = dict(sorted(fall.items(), key=lambda pair: ("XGBoost" in pair[0], -pair[1].value)))
title = "Masks and attention along paths beat random edges; none beats brute force"
canvas, axes = plots.figure(title, height=4.4)
plots.intervals(axes, fall, "fall in log-odds when the top three edges are deleted", gains=True)
plots.show(
    canvas, "Falls with intervals. Random edges are near zero, and brute force is at the top."
)
alone = (network.logits(batch.keep(own)) - before).mean()
print(f"With every earlier edge deleted, the network's log-odds change by {alone:+.2f}.")

# %% tags=["claims"]
assert all(fall[name].low > fall["random edges"].high for name in names)
assert all(fall[name].value < fall["brute force"].high for name in names)
assert fall["TreeSHAP, on XGBoost"].low > fall["random edges, on XGBoost"].value + 0.03
assert fall["attention along paths"].value > 1.5 * fall["attention, raw"].value
assert fall["attention along paths"].value > 0.7 * max(fall[name].value for name in names)
assert fall["newest edges"].value < 0.4 * fall["brute force"].value
assert alone > -0.5 * fall["brute force"].value

# %% [markdown]
# The intervals are 95% intervals over alerts. Brute force has an advantage here, since it rehearses
# the very test. Even so, attention along paths keeps up with the learnt masks, while raw attention
# is far weaker.
#
# Now read the printed line. Deleting *all* the earlier edges lowers the score less than deleting
# the right three, and can even raise it. Attention is a fixed budget: an edge that goes leaves its
# share to the others, and in the end to the payment's own edges, which are often damning. A mask
# silences a message but leaves its share unspent. So a mask and a deletion are different
# experiments, and "these three edges" is never the whole reason for a score.
#
# ## Against the planted cause
#
# ### Exercise: count the hits (5 minutes)
# Edge `e` lies in neighbourhood `root[e]`, where an explainer ranks it `rank[e]`, from 0.
# `planted[e]` is true if the thief made it. For each neighbourhood, count the planted edges whose
# rank is below `top`. Divide by the most that were possible: `top`, or its number of planted edges
# if that is fewer. Return a tensor of these shares, with NaN (0 divided by 0) where nothing was
# planted.


# %% tags=["exercise"]
def planted_hit_share(root, rank, planted, top):
    # HINT: `torch.bincount(root, flags.float())` counts per root, and `clamp(max=top)` caps it.
    # BEGIN SOLUTION
    hits = torch.bincount(root, (planted & (rank < top)).float())
    return hits / torch.bincount(root, planted.float()).clamp(max=top)
    # END SOLUTION


planted_hit_share = check(planted_hit_share)

# %%
hits = {name: planted_hit_share(batch.root, rank[name], planted, 3) for name in fall}
hits = {name: with_interval(each[near + far > 0]) for name, each in hits.items()}
title = "Explainers find the thief's edges, but none clearly beats the newest edges"
canvas, axes = plots.figure(title, height=4.2)
order = sorted(list(hits)[:-1], key=lambda name: -hits[name].value)
plots.intervals(
    axes,
    {name: hits[name] for name in order},
    "planted edges in the top three, as a share of the most possible",
)
plots.show(canvas, "Hit shares with intervals. No explainer is clearly ahead of the newest edges.")

# %% tags=["claims"]
assert all(hits[name].low > hits["random edges"].high for name in [*names, "TreeSHAP, on XGBoost"])
assert max(each.value for each in hits.values()) < hits["newest edges"].high
assert hits["attention along paths"].value > max(hits[name].value for name in names) - 0.15
assert hits["TreeSHAP, on XGBoost"].value < hits["attention along paths"].value - 0.05

# %% [markdown]
# The newest edges did badly by deletion and do well here. Fraud comes in bursts, so the latest
# edges are the thief's whether or not the score rests on them. That is why one test is not enough:
# an explainer can point at the crime and say little about the model. TreeSHAP has the opposite
# trouble. It is faithful to its model, but names a branch and cannot choose among its edges.
#
# ## What it costs
#
# These times are for all the alerts in one batch. One alert alone costs more, as PyG's run showed.

# %%
print(f"{'':<24}{'deletion':>9}{'planted':>9}{'ms per alert':>14}{'training, s':>13}")
for name in (name for name in fall if name in seconds):
    scores = f"{fall[name].value:>9.2f}{hits[name].value:>9.2f}"
    training = f"{seconds[key]:.1f}" if (key := f"training {name}") in seconds else "none"
    print(f"{name:<24}{scores}{1000 * seconds[name] / count:>14.2f}{training:>13}")

# %% [markdown]
# ## The answer
#
# For this network, show the three edges with the most attention along paths. It takes one pass, has
# no settings, and keeps up with the learnt masks on both tests. Before a decision rests on an edge,
# confirm it by deleting it and scoring again: that is the only figure here which is a fact about
# the model and not an estimate, and with neighbourhoods this small every edge can have its turn. Do
# not show raw attention.
#
# GNNExplainer needs dozens of passes per alert. PGExplainer and GraphMask need one, but must be
# trained and tuned again for each new network. None of the three earned that here. They are for
# networks with no attention, and neighbourhoods too large to delete edge by edge.
#
# TreeSHAP is a poor guide to single edges. But it alone adds up to the score, and it covers the
# payment's own columns, which no ranking of edges mentions. Where every score must be accounted
# for, trust TreeSHAP on a tree model, with lesson 12's case file beside it for the edges.
#
# ## When not to use this
#
# - **Without running the tests on your own network.** Attention did well on these small
#   neighbourhoods. It does not say whether an edge raised the score or lowered it, and paths are
#   harder to follow in a deeper network or one with cycles.
# - **To conclude that an edge is innocent.** Two edges that say the same thing cover for each
#   other, so deleting either does nothing.
# - **When the reason is not an edge.** A node's counts of earlier payments stay the same when we
#   delete its edges, and so do the payment's amount and channel.

# %% [markdown] tags=["quiz"]
# Q: An account gives one of its devices an attention of 0.02. That device has one earlier edge,
#   which therefore has an attention of 1. What is that edge's attention along paths?
# - 1
# - 0.51
# + 0.02
# Why: Weights multiply along the path to the root. The raw weight of 1 says only that the edge had
#   no rival at its device, and the account hardly listens to that device.
#
# Q: An explainer's top three edges are nearly always the thief's, but deleting them barely moves
#   the score. What have you learnt?
# + It finds the crime, but not what the score rests on
# - It is faithful, since the edges that it names are fraud
# - The network's alerts on these payments are mistakes
# Why: Faithfulness is about the model, and only deletion tests it. The newest edges are often the
#   thief's, and picking them needs no network at all.
#
# Q: Deleting either of two logins changes nothing, and deleting both clears the alert. How does
#   brute force, one edge at a time, rank them?
# - Both high, since the score depends on the pair
# - One high and one low, whichever it tries first
# + Both low, since each covers for the other
# Why: Each edge is deleted with every other edge in place, so neither shows a fall, whatever the
#   order. A small fall does not show that an edge is innocent.
#
# Q: An edge has half of a node's attention. You set its mask to 0, and in a second experiment you
#   delete it. What happens to the node's other messages?
# - They count for twice as much in both experiments
# + They count for twice as much only after deletion
# - They count for the same as before in both
# Why: Attention adds up to 1 over the edges that exist. A masked edge sends nothing but keeps its
#   half, and a deleted edge leaves its half to the others.

# %% [markdown]
# ## Further reading
#
# - [GNNExplainer: Generating Explanations for Graph Neural
#   Networks](https://arxiv.org/abs/1903.03894).
# - [Parameterized Explainer for Graph Neural Network](https://arxiv.org/abs/2011.04573):
#   PGExplainer.
# - Schlichtkrull, De Cao and Titov, [Interpreting Graph Neural Networks for NLP With Differentiable
#   Edge Masking](https://arxiv.org/abs/2010.00577): GraphMask.

# %% [markdown] tags=["teaching"]
# ### Plan
# - What there is to explain (6 minutes): An explainer ranks the earlier edges of a payment's
#   neighbourhood. The simulator knows which of them the thief made.
# - Attention (12 minutes): Attention adds up to 1 at each node, so raw weights cannot be compared.
#   Multiply them along the path to the account.
# - Masks (20 minutes): A mask asks how few edges would give the same answer. GNNExplainer searches
#   for each alert, while PGExplainer and GraphMask learn to predict the mask.
# - Four explanations of one alert (3 minutes): Each explainer draws a convincing picture, and they
#   agree on only some of their edges.
# - Rivals (4 minutes): Explainers need controls too: random edges, the newest edges, and deleting
#   every edge in turn.
# - By deletion (7 minutes): Delete the top three edges and score again. Attention along paths keeps
#   up with the learnt masks, and raw attention does not.
# - Against the planted cause (9 minutes): No explainer finds the thief clearly better than the
#   newest edges do, yet those say little about the model. One test is not enough.
# - What it costs (2 minutes): A search for each alert takes many passes. A trained explainer takes
#   one, but must be trained again for each new network.
# - The answer (7 minutes): For this network, show the edges with the most attention along paths,
#   and confirm them by deleting and scoring again.
# ### Misconceptions
# - *"A thick edge is evidence of fraud."* Attention says that the network listened, and not what it
#   heard. In the first drawing, edges that the thief did not make get attention too.
# - *"An explainer that finds the thief's edges is faithful."* The newest edges do well against the
#   planted cause and badly by deletion, without looking at the network.
# - *"Deleting more edges lowers the score more."* Deleting every earlier edge does less than
#   deleting the right three, as the line under the deletion chart shows.
# ### Discussion
# - Your own data has no planted cause. How would you test an explainer? *Listen for:* deletion
#   beside random and newest edges, closed cases as a rough stand-in, and not trusting a picture
#   because it looks right.
# - Should an analyst see the edges that moved the score, or those most likely to be the thief's?
#   *Listen for:* checking a model against investigating a crime, and showing both with honest
#   labels.
# ### What to cut
# - PGExplainer and GraphMask in *Masks*: show the diagram, and run their cells without discussing
#   (10 minutes).
# - TreeSHAP in *Rivals*, and *What it costs*: run without discussing (4 minutes).
