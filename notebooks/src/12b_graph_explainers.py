# %% [markdown]
# # 12b · Explaining a GNN
#
# > *"Your network read dozens of earlier payments and raised an alert. I have time to look at
# > three. Which three, and why should I believe the tool that picks them?"*
#
# An **explainer** for a GNN ranks the edges that it read. There are many explainers, they disagree,
# and each draws a convincing picture. So we put them to two tests: is an explanation true to the
# model, and is it true to the crime?
#
# After this lesson you will be able to:
#
# - measure how much of a score the edges carry;
# - explain an alert with attention, GNNExplainer, PGExplainer, GraphMask and leave-one-out;
# - score explainers by fidelity and against planted causes, beside simple baselines;
# - decide which to trust, knowing what each costs per alert.
#
# **Before you start:** [lesson 09](09_attention.ipynb) for the graph attention network (GAT), and
# [lesson 12](12_explainability.ipynb) for SHAP values and leave-one-out.
# **Time:** 70 minutes, with about a minute of computing.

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
from torch import nn

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.utils import scatter

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.evaluation import Estimate, average_precision
from fraudlab.explain.reasons import tree_shap
from fraudlab.hardware import describe_hardware
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline import Settings
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.networks import reader_of
from fraudlab.pipeline.split import split_by_time
from fraudlab.plots.viewer import Dot, Drawing, Line, draw_network

activity = simulate_activity(load_bank(data, rows, seed))
table = activity.table
print(describe_hardware(device))

# %% [markdown]
# ## What there is to explain
#
# We train a GAT briefly, and freeze it. Each node is a payment, with edges from the latest earlier
# payments of its card, merchant, device and IP address, and the GAT reads two hops. It also gets
# all of XGBoost's inputs, history features included.

# %%
split = split_by_time(table, -np.inf, "2018-07-01", "2019-01-01", 30_000, seed, tested_rows=4_000)
training = TrainingSettings(most_steps=150, check_every=50, batch_size=256, weight_decay=0.05)
settings = Settings(model="history", training=training, seed=seed, device=device)
ladder = Ladder.of(table, split, settings)
fitted, span = ladder.fit("gat"), ladder.span
graph = reader_of(fitted.network, table, span.first, span.features)
gat = fitted.network.module.requires_grad_(False)
_ = torch.manual_seed(seed)

# %% [markdown]
# A payment is an alert if it outscores 98% of legitimate ones, which about fills the review
# capacity. We explain the test set's alerts on fraud, one per **episode** (one misuse of one card)
# so that a long burst counts once. Explainers that need training get the validation set's alerts.

# %%
payments = table.rows.hstack(activity.truth[activity.payments]).with_row_index("row")
scored = payments[split.at[split.validation.start :]].with_columns(log_odds=fitted.log_odds)
scored = scored.sample(fraction=1, shuffle=True, seed=seed)
is_test = pl.col("row") >= split.at[split.test][0]
ordinary = scored.filter(~is_test, label=0)
caught = scored.filter(pl.col("log_odds") > ordinary["log_odds"].quantile(0.98), label=1)
old_alerts = caught.filter(~is_test)["row"]
alerts = caught.filter(is_test).unique("episode", keep="first", maintain_order=True)["row"]

# %% [markdown]
# To save time, the package's GAT drops the outer edges after its first layer. PyG's explainers
# expect every layer to see every edge, and we want to delete edges freely. So here is the same
# forward pass, untrimmed, with the same weights. `neighbourhoods` gives each payment a tree-shaped
# graph of its own, with that payment at the root, and encodes each node as a vector, its **state**.


# %%
def neighbourhoods(at):
    batch = graph.batch(at, span.features[at - span.first].to_numpy())
    batch.own, batch.state = gat.encode(batch)  # `own` is from the roots' XGBoost inputs
    return batch


class Untrimmed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.head = copy.deepcopy(gat.layers), gat.head

    def forward(self, x, edge_index, own):
        for layer in self.layers:
            x = layer(x, edge_index).relu()
        return self.head(torch.cat([own, x[: len(own)]], 1)).flatten()


def log_odds(batch, keep=slice(None)):
    """With only the edges in `keep`."""
    return untrimmed(batch.state, batch.edge_index[:, keep], batch.own)


untrimmed, batch = Untrimmed().eval(), neighbourhoods(alerts)
whole = log_odds(batch)
print(f"Largest difference from the GAT: {(whole - gat(batch).flatten()).abs().max():.0e}")

# %% tags=["claims"]
assert torch.allclose(whole, gat(batch).flatten(), atol=1e-5)

# %% [markdown]
# Look at the head: `own` reaches it without crossing an edge. Before ranking edges, ask how much
# they carry. We delete them all, and score the test set again.

# %%
tested = [neighbourhoods(part) for part in map(pl.Series, np.array_split(split.at[split.test], 8))]
labels, weights = split.labels[split.test], split.weights[split.test]
canvas, panels = plots.figure(
    "With every edge deleted, the GAT still tells most fraud apart", 2, 3, sharex=True, sharey=True
)
gaps = []
for axes, name, keep in zip(panels, ("all", "no"), (slice(None), slice(0)), strict=True):
    each = torch.cat([log_odds(part, keep) for part in tested]).numpy()
    gaps.append(each[labels == 1].mean() - each[labels == 0].mean())
    for label, kind, color in ((0, "legitimate", plots.LEGITIMATE), (1, "fraud", plots.FRAUD)):
        axes.hist(each[labels == label], 30, density=True, color=color, alpha=0.7, label=kind)
    precision = average_precision(labels, each, weights)
    axes.set(title=f"{name} edges: average precision {precision:.2f}", xlabel="log-odds")
panels[0].set_ylabel("density")
panels[1].legend()
plots.show(canvas, "Log-odds of fraud and legitimate payments, well apart with or without edges.")
print(f"Mean gap between the classes: {gaps[0]:.1f} with all edges, {gaps[1]:.1f} with none.")
print(f"So the edges carry {1 - gaps[1] / gaps[0]:.0%} of it.")

# %% tags=["claims"]
assert 0.5 * gaps[0] < gaps[1] < gaps[0]

# %% [markdown]
# Most of the gap survives. A history feature such as "payments on this card in the last hour" has
# already summarised the neighbours, and deleting their edges leaves it as it was. Everything below
# explains only the smaller part of a score.
#
# An earlier payment is **planted** if it belongs to the same episode as the alert, or to the same
# crew of thieves. No explainer sees which those are. One payment can be reached by several edges,
# say through both card and device, so we rank it by its best edge, and delete all its edges
# together.

# %%
count, edges = len(alerts), torch.arange(batch.num_edges)
root, first_hop = batch.batch[count:], batch.edge_index[1] < count
pairs, payment = torch.stack([root, batch.n_id[count:]]).unique(dim=1, return_inverse=True)
alert_of, row_of = pairs  # of each earlier payment, whose number for edge e is `payment[e]`
# One number per crew, or else per episode, and 0 for a legitimate payment.
culprit = payments.select(pl.coalesce(-pl.col("crew").cast(int), "episode", 0)).to_series()
culprit = torch.tensor(culprit.to_numpy())
planted = culprit[row_of] == culprit[batch.n_id[alert_of]]
print(f"{count} alerts. On average each reads {len(planted) / count:.0f} earlier payments")
print(f"along {len(edges) / count:.0f} edges, and {planted.sum() / count:.0f} of them are planted.")

# %%
importance, seconds = {}, {}  # each explainer's number for every edge, and the time that it took


@contextmanager
def timed(name):
    started = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - started


def ranks(of_edges):
    """Each earlier payment's place among its alert's, from 0. Ties go by lot."""
    best = scatter(of_edges, payment, reduce="max")
    frame = pl.DataFrame({"alert": alert_of.numpy(), "best": best.numpy()})
    place = pl.col("best").rank("random", descending=True, seed=seed).over("alert") - 1
    return torch.tensor(frame.select(place.cast(int)).to_series().to_numpy())


# %% [markdown]
# ## Attention
#
# The GAT already weighs its edges, so the cheapest explanation is to read those weights. But they
# add up to 1 at *each node*: the only edge into a neighbour weighs 1, even if the root ignores that
# neighbour. What matters is the path. Payment $k$ speaks to $j$ in the first layer, and $j$ to the
# root $i$ in the second, so its **attention along paths** is
#
# $$\alpha^{(1)}_{k \to j} \cdot \alpha^{(2)}_{j \to i}$$
#
# ### Exercise: follow the path (5 minutes)
# The tensors `early` and `late` have each edge's weight in the first and last layer. For a
# second-hop edge `e`, `above[e]` is the first-hop edge that leads from it to the root. For a
# first-hop edge it is `e` itself. Return a tensor with one weight per edge: a first-hop edge keeps
# its late weight, and any other gets the product above.


# %% tags=["exercise"]
def attention_to_root(early, late, above):
    # HINT: The first-hop edges are those where `above == torch.arange(len(above))`.
    # BEGIN SOLUTION
    return torch.where(above == torch.arange(len(above)), late, early * late[above])
    # END SOLUTION


attention_to_root = check(attention_to_root)


# %%
def look_inside(batch):
    """Node states before and after each layer, and each layer's attention averaged over heads."""
    states, attention = [batch.state], []
    for layer in untrimmed.layers:
        state, (_, heads) = layer(states[-1], batch.edge_index, return_attention_weights=True)
        states.append(state.relu())
        attention.append(heads.mean(1))
    return states, attention


above = torch.where(first_hop, edges, batch.edge_index[1] - count)
with timed("raw attention, layer 1"):  # with no path followed
    importance["raw attention, layer 1"] = look_inside(batch)[1][0]
with timed("attention along paths"):
    importance["attention along paths"] = attention_to_root(*look_inside(batch)[1], above)

# %% [markdown]
# Here is an alert with a few planted payments, cut down to its most attended edges. A payment
# that is reached by several edges appears once for each.

# %%
example = int((torch.bincount(alert_of, planted.float()) - 4).abs().argmin())
mine, attention = edges[root == example], importance["attention along paths"]
shown = mine[attention[mine].argsort(descending=True)[:28]]
shown = torch.cat([above[shown], shown]).unique()
place = {example: 0} | {count + int(edge): at for at, edge in enumerate(shown, 1)}
kinds = [kind for kind, _ in fitted.network.relations]
dots = [Dot("the alert", "", "")] + [
    Dot(f"same {kinds[k]}", "", "") for k in batch.edge_type[shown]
]
width = 0.5 + 9 * attention / attention[mine].max()
lines = [
    Line(place[int(to)], place[int(start)], "", float(width[e]), bool(planted[payment[e]]))
    for e, start, to in zip(shown, *batch.edge_index[:, shown], strict=True)
]
canvas, axes = plots.figure(
    "Attention as thickness: some edges get far more than others", height=4.4
)
draw_network(axes, Drawing(dots, lines, 1, tuple(place.values()), "planted"))
plots.show(canvas, "An alert amid earlier payments. A few edges are thick and most are thin.")

# %% tags=["claims"]
assert attention[shown].max() > 3 * attention[shown].median()

# %% [markdown]
# A path never outweighs its first-hop edge, so the top places go mostly to direct neighbours. A
# thick edge is one that the GAT listened to. That does not say what it heard: the message may have
# been "all is well".
#
# ## Masks
#
# The next three explainers ask instead: *how few edges would give the same answer?* Trying every
# subset is hopeless, so they multiply each edge's message by a **mask** $m_e$ between 0 and 1, and
# lower it by gradient descent. They differ in where the mask comes from, and in what must stay the
# same.

# %%
recipes = {
    "GNNExplainer": "nothing|one free number\nper edge|message\ntimes mask|still says\nfraud",
    "PGExplainer": "final\nstates|one small\nnetwork|message\ntimes mask|still says\nfraud",
    "GraphMask": "one layer's\nstates|a network\nper layer|message or\nstand-in|keeps\nits score",
}
canvas, axes = plots.figure("Three ways to learn a mask, with the GAT frozen", height=2.6)
for down, steps in enumerate(recipes.values()):
    axes.annotate("", (2.62, down), (0, down), arrowprops={"arrowstyle": "->"})
    for across, text in enumerate(steps.split("|")):
        box = {"boxstyle": "round", "fc": "w", "ec": plots.CARD if across == 1 else plots.MUTED}
        axes.text(across, down, text, ha="center", va="center", size=9, bbox=box)
axes.set_xticks(range(4), ["reads", "learns", "sends", "so that the GAT"])
axes.set_yticks(range(3), list(recipes))
axes.set(xlim=(-0.5, 3.5), ylim=(2.5, -0.5), frame_on=False)
axes.tick_params(length=0, labeltop=True, labelbottom=False)
plots.show(canvas, "For each of three explainers: what it reads, learns, sends and preserves.")

# %% [markdown]
# PyG lets a **hook**, a function of ours, change a layer's messages on their way. Edges are stored
# in order of hop, so this works on the quicker, trimmed GAT too.


# %%
def with_messages(batch, change):
    """The log-odds when each layer's messages [edges, heads, width] pass through `change`."""
    hooks = [
        layer.register_message_forward_hook(lambda _, __, sent, depth=depth: change(depth, sent))
        for depth, layer in enumerate(gat.layers)
    ]
    try:
        return gat(batch).flatten()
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
# $\lambda$ for every edge kept. Our alerts share no nodes, so one optimiser solves them all. With
# $z_i(m)$ for alert $i$'s log-odds under the mask, and $\sigma$ for the sigmoid, it minimises
#
# $$\sum_i -\log \sigma\big(z_i(m)\big) + \lambda \sum_e m_e$$
#
# ### Exercise: put a price on edges (4 minutes)
# `logits` has each $z_i$, `mask` each $m_e$, and `price` is $\lambda$. Return the objective as a
# tensor.


# %% tags=["exercise"]
def mask_objective(logits, mask, price):
    # HINT: Minus the log of a sigmoid is `F.softplus(-logits)`.
    # BEGIN SOLUTION
    return F.softplus(-logits).sum() + price * mask.sum()
    # END SOLUTION


mask_objective = check(mask_objective)

# %%
PRICE, STEPS = 0.05, 60  # the explainers' settings were chosen on a bank with another seed
with timed("GNNExplainer"):
    free = torch.zeros(len(edges), requires_grad=True)
    optimizer = torch.optim.Adam([free], 0.1)
    for _ in range(STEPS):
        step(optimizer, mask_objective(masked(batch, free.sigmoid()), free.sigmoid(), PRICE))
importance["GNNExplainer"] = free.detach()
empty = (torch.bincount(root, 1.0 * (free > 0)) == 0).float().mean()
print(f"For {empty:.0%} of the alerts, no edge keeps a mask above 0.5.")

# %% tags=["claims"]
assert empty > 0.1

# %% [markdown]
# Where the history features alone say "fraud", no edge is worth its price. The mask is then empty,
# and its ranking rests on which edges faded last.
#
# PyG has a GNNExplainer too, which should find much the same mask. It averages over the alerts
# where we sum, so we divide the price by their number.

# %%
explainer = Explainer(
    Untrimmed().eval(),
    GNNExplainer(epochs=STEPS, lr=0.1, edge_size=PRICE / count, edge_ent=0),
    explanation_type="phenomenon",  # explain the target that we give
    model_config={"mode": "binary_classification", "task_level": "graph", "return_type": "raw"},
    edge_mask_type="object",
)
theirs = explainer(batch.state, batch.edge_index, own=batch.own, target=torch.ones(count)).edge_mask
agreement = np.corrcoef(theirs, importance["GNNExplainer"].sigmoid())[0, 1]
print(f"PyG's mask has a correlation of {agreement:.2f} with ours.")

# %% tags=["claims"]
assert agreement > 0.8

# %% [markdown]
# **PGExplainer** pays for the search once. On old alerts, and with the same objective, it trains a
# small network to predict an edge's importance $\omega_e$ from the final states of its two ends and
# the root. A new alert then takes one pass. In training, with $u$ uniform between 0 and 1,
#
# $$m_e = \sigma\big((\omega_e + \operatorname{logit} u) / \tau\big)$$
#
# As the *temperature* $\tau$ falls, masks move towards 0 and 1. We also raise the price from zero,
# so that it does not shut every edge before it has learnt which matter.


# %%
def pg_inputs(batch):
    final, roots = look_inside(batch)[0][-1], batch.batch[batch.batch_size :]
    return torch.cat([*final[batch.edge_index], final[roots]], 1)


size = batch.state.shape[1]
with timed("training PGExplainer"):
    practice = neighbourhoods(old_alerts[:128])
    inputs = pg_inputs(practice)
    chooser = nn.Sequential(nn.Linear(3 * size, 32), nn.ReLU(), nn.Linear(32, 1), nn.Flatten(0))
    optimizer = torch.optim.Adam(chooser.parameters(), 0.01)
    for temperature, price in np.c_[np.geomspace(5, 1, 80), np.linspace(0, 0.003, 80)]:
        mask = ((chooser(inputs) + torch.rand(len(inputs)).logit(1e-3)) / temperature).sigmoid()
        step(optimizer, mask_objective(masked(practice, mask), mask, price))
with timed("PGExplainer"):
    importance["PGExplainer"] = chooser(pg_inputs(batch)).detach()

# %% [markdown]
# **GraphMask** is also trained once, and is stricter in three ways. Each edge has a separate mask,
# or *gate*, in each layer, set only from what that layer saw. A closed gate sends a learnt
# stand-in, since the GAT has never met a message of zeros. And its gates shut completely.
#
# ### Stretch: a gate that can shut (8 minutes)
# The **hard concrete** gate is exactly 0 or 1 much of the time, yet has a gradient. Return it as a
# tensor, with `logits` for $\omega$ and `luck` for $u$:
#
# $$g = \operatorname{clamp}\big(1.4\,\sigma(3(\omega + \operatorname{logit} u)) - 0.2, 0, 1\big)$$


# %% tags=["exercise"]
def hard_concrete_gate(logits, luck):
    # HINT: Tensors have the methods `logit`, `sigmoid` and `clamp`.
    # BEGIN SOLUTION
    return (1.4 * (3 * (logits + luck.logit())).sigmoid() - 0.2).clamp(0, 1)
    # END SOLUTION


hard_concrete_gate = check(hard_concrete_gate)

# %% [markdown]
# GraphMask shuts as many gates as it can while the new scores $q$ stay close to the originals $p$,
# by their *KL divergence*, which is 0 for equal probabilities and grows as they part. It minimises
#
# $$\operatorname{mean}_e P(g_e > 0) + \beta \operatorname{KL}(p \,\|\, q)$$
#
# and raises $\beta$ whenever the divergence is over a tolerance. Half of its training payments are
# legitimate, or the stand-in could simply learn to say "fraud". Unlike the paper, we train both
# layers together. PyG 2.8's `GraphMaskExplainer` normalises every message and applies `relu`, so we
# do not use it.


# %%
def gate_inputs(batch):
    messages = []
    with_messages(batch, lambda depth, sent: messages.append(sent.flatten(1)))
    return [
        torch.cat([*state[batch.edge_index[:, : len(sent)]], sent], 1)
        for state, sent in zip(look_inside(batch)[0], messages, strict=False)
    ]


def gate_logits(inputs):  # the 2 makes every gate start open
    return [gate(each)[:, :, None] + 2 for gate, each in zip(gates, inputs, strict=True)]


def gated(depth, sent):
    gate = hard_concrete_gate(logits[depth], torch.rand_like(logits[depth]).clamp(1e-6))
    return gate * sent + (1 - gate) * stand_in[depth].view(sent.shape[1:])


# %%
with timed("training GraphMask"):
    practice = neighbourhoods(pl.concat([old_alerts[:96], ordinary["row"][:96]]))
    inputs, original = gate_inputs(practice), log_odds(practice).sigmoid()
    gates = nn.ModuleList(
        nn.Sequential(nn.Linear(3 * size, 32), nn.LayerNorm(32), nn.ReLU(), nn.Linear(32, 1))
        for _ in gat.layers
    )
    stand_in, beta = torch.zeros(len(gates), size, requires_grad=True), 3.0
    optimizer = torch.optim.Adam([*gates.parameters(), stand_in], 0.01)
    for _ in range(100):
        logits = gate_logits(inputs)
        surprise = F.binary_cross_entropy_with_logits(with_messages(practice, gated), original)
        divergence = surprise - F.binary_cross_entropy(original, original)
        still_open = (torch.cat(logits) + np.log(6) / 3).sigmoid().mean()  # P(gate > 0)
        step(optimizer, still_open + beta * divergence)
        beta *= np.exp(0.1 * min(1, divergence.item() / 0.01 - 1))
with timed("GraphMask"):
    early, late = (each.detach().flatten() for each in gate_logits(gate_inputs(batch)))
    # An edge ranks by the more open of its gates. Only first-hop edges have a late one.
    late = F.pad(late, (0, len(early) - len(late)), value=-torch.inf)
    importance["GraphMask"] = early.maximum(late)
print(f"{still_open:.1%} of the gates stay open, at a divergence of {divergence:.3f}.")

# %% [markdown]
# ## Leave-one-out and the baselines
#
# **Leave-one-out** learns nothing: it deletes each earlier payment in turn, and ranks it by how far
# the log-odds fall. The package's case files do this. We add three baselines that never look at the
# GAT: random payments, random ones from the first hop, and the newest, which a person might try.

# %%
importance["random"] = torch.rand(len(planted))[payment]
importance["random, first hop"] = importance["random"] + first_hop
importance["newest"] = row_of[payment]
with timed("leave-one-out"):
    turn, falls = ranks(importance["random"]), torch.zeros(len(planted))
    for number in range(turn.max() + 1):  # every alert loses one payment in each pass
        gone = turn == number
        falls[gone] = (whole - log_odds(batch, ~gone[payment]))[alert_of[gone]]
    importance["leave-one-out"] = falls[payment]

# %% tags=["claims"]
its = alerts[alert_of[turn == 0].numpy()]
left_out = graph.batch(its, span.features[its - span.first].to_numpy(), row_of[turn == 0].numpy())
assert torch.allclose(
    whole[alert_of[turn == 0]] - gat(left_out).flatten(), falls[turn == 0], atol=1e-4
)

# %% [markdown]
# TreeSHAP cannot explain a GNN, but it can explain XGBoost on the same inputs. Its SHAP values
# belong to columns, so we add up those about the card, divide the sum among the card's first-hop
# edges, and do the same for the other relations.

# %%
with timed("TreeSHAP on XGBoost"):
    shap = tree_shap(fitted.trees[0], span.features[alerts - span.first])[0]
    sums = shap.select(pl.sum_horizontal(pl.col(rf"^{kind}\..*$")).alias(kind) for kind in kinds)
    group = root * len(kinds) + batch.edge_type
    members = torch.bincount(group, first_hop.float()).clamp(min=1)
    each = torch.tensor(sums.to_numpy()).flatten()[group] / members[group]
    importance["TreeSHAP on XGBoost"] = each * first_hop

# %%
TOP, rank = 3, {name: ranks(values) for name, values in importance.items()}
four = ["attention along paths", "GNNExplainer", "PGExplainer", "GraphMask"]
unanimous = torch.stack([rank[name] < TOP for name in four]).all(0).sum() / count
print(f"Attention and the three masks agree on {unanimous:.1f} of their top {TOP}, on average.")

# %% [markdown]
# ## Fidelity
#
# An explanation is faithful if the score depends on what it names. **Fidelity** measures that: we
# delete the top three payments $S_i$ from each alert's neighbourhood $G_i$, and score again. Papers
# call this fidelity+, and often use probabilities, which hide any change near 0 or 1.
#
# $$\text{fidelity} = \operatorname{mean}_i \big(z(G_i) - z(G_i \setminus S_i)\big)$$


# %%
def with_interval(values):
    mean, margin = values.mean().item(), 1.96 * values.std().item() / len(values) ** 0.5
    return Estimate(mean, mean - margin, mean + margin)


def best_first(estimates):
    return dict(sorted(estimates.items(), key=lambda pair: -pair[1].value))


fall = {name: whole - log_odds(batch, each[payment] >= TOP) for name, each in rank.items()}
fidelity = best_first({name: with_interval(each) for name, each in fall.items()})
title = "No learnt mask clearly beats attention along paths, and raw attention fails"
canvas, axes = plots.figure(title, height=4.4)
plots.intervals(axes, fidelity, "fall in log-odds when the top three are deleted", gains=True)
plots.show(canvas, "Fidelity with intervals. Raw attention and random payments are near zero.")
fall_for_all = (whole - log_odds(batch, slice(0))).mean()
print(f"Fall in log-odds when every edge is deleted: {fall_for_all:+.2f}")

# %% tags=["claims"]
paths, chance = fidelity["attention along paths"], fidelity["random, first hop"]
assert all(fidelity[name].value < paths.high for name in four)
assert min(paths.low, fidelity["leave-one-out"].low) > chance.high
assert fidelity["leave-one-out"].value > 0.7 * paths.value
assert abs(fidelity["raw attention, layer 1"].value) < 0.2 * paths.value
assert chance.high < fidelity["newest"].value < paths.low
assert fidelity["TreeSHAP on XGBoost"].value < 0.5 * paths.value
assert fall_for_all < 1.5 * paths.value and unanimous < 2

# %% [markdown]
# The intervals are 95% intervals over alerts. Attention along paths and leave-one-out do well, and
# raw attention does no better than chance. Leave-one-out need not come first, although it rehearses
# this very test: payments that say the same thing cover for each other, so deleting one shows
# little. TreeSHAP is low, but it explains another model, and cannot choose among a card's payments.
#
# The masks can keep up, but on some seeds they fall far behind, so try a few. When a network hardly
# needs its edges, shutting them all meets the objective, and little is left to rank by.
#
# Now read the printed line. Deleting *every* edge can lower a score less than deleting the right
# three payments does. Attention is a fixed budget, so the weight of those three passes to the
# remaining neighbours, which mostly look innocent. A mask silences a message but leaves its weight
# unspent. Masking and deleting are different experiments.
#
# ## Against the planted cause
#
# ### Exercise: count the hits (5 minutes)
# Earlier payment `p` belongs to alert `root[p]`, where an explainer ranks it `rank[p]`, from 0.
# For each alert, count the `planted` payments whose rank is below `top`. Divide by the most that
# were possible: `top`, or its number of planted payments if that is fewer. Return a tensor of these
# hit rates, with NaN (0 divided by 0) where nothing was planted.


# %% tags=["exercise"]
def planted_hit_share(root, rank, planted, top):
    # HINT: `torch.bincount(root, flags.float())` counts per root, and `clamp(max=top)` caps it.
    # BEGIN SOLUTION
    hits = torch.bincount(root, (planted & (rank < top)).float())
    return hits / torch.bincount(root, planted.float()).clamp(max=top)
    # END SOLUTION


planted_hit_share = check(planted_hit_share)

# %%
hits = {name: planted_hit_share(alert_of, each, planted, TOP) for name, each in rank.items()}
hits = best_first({name: with_interval(each[~each.isnan()]) for name, each in hits.items()})
title = "The best explainers find the thief's payments, but so does picking the newest"
canvas, axes = plots.figure(title, height=4.4)
plots.intervals(axes, hits, "planted payments in the top three, as a share of the most possible")
plots.show(
    canvas, "Hit rates with intervals. The newest payments are close to the best explainers."
)

# %% tags=["claims"]
chance = hits["random, first hop"]
assert min(hits[name].low for name in ("attention along paths", "newest")) > chance.high
assert hits["newest"].value > 0.75 * max(each.value for each in hits.values())

# %% [markdown]
# The newest payments come close to the best explainers here, although their fidelity was clearly
# lower. Fraud comes in bursts, so the latest payments are the thief's whether or not the score
# rests on them. That is why one test is not enough.
#
# ## What it costs
#
# These times are for all the alerts in one batch, and depend on your machine.

# %%
print(f"{'':<24}{'fidelity':>9}{'hit rate':>9}{'ms per alert':>14}{'training, s':>13}")
for name in (name for name in fidelity if name in seconds):
    scores = f"{fidelity[name].value:>9.2f}{hits[name].value:>9.2f}"
    trained = f"{seconds[key]:.1f}" if (key := f"training {name}") in seconds else "none"
    print(f"{name:<24}{scores}{1000 * seconds[name] / count:>14.2f}{trained:>13}")

# %% [markdown]
# ## The answer
#
# For this GAT, show the three payments with the most attention along paths. It takes one pass, has
# no settings, and no learnt mask clearly beats its fidelity. Before a decision rests on a payment,
# confirm it by leave-one-out, which measures the model's response, gives its sign, and works for
# any network. Never compare raw attention weights across nodes.
#
# GNNExplainer needs dozens of passes per alert. PGExplainer and GraphMask need one, but must be
# trained and tuned for each new network. None of the three earned that here. Try them where there
# is no attention, and neighbourhoods are too large for leave-one-out.
#
# And tell the analyst that the three payments are the smaller part of the reason. Most of it is in
# the features, which no ranking of edges mentions. Lesson 12's SHAP values speak for those.
#
# ## When not to use this
#
# - **Without running the tests on your own network.** Attention did well on these small,
#   tree-shaped neighbourhoods. It does not say whether an edge raised the score or lowered it, and
#   paths are harder to follow in a deeper network or one with cycles.
# - **To conclude that a payment is innocent.** Another may be covering for it.
# - **To ask what would have happened without a payment.** Deleting its edges leaves it counted in
#   every history feature.

# %% [markdown] tags=["quiz"]
# Q: An explainer's top three payments are nearly always the thief's, but deleting them barely moves
#   the score. What have you learnt?
# + It finds the crime, but not what the score rests on
#   Why: The newest payments are often the thief's, and picking them needs no network at all.
# - It is faithful, since the payments that it names are fraud
#   Why: Fidelity is about the model, not about the labels.
# - The network's alerts on these payments are false positives
#   Why: The alerts may well be right. They only rest on something else.
#
# Q: Deleting either of two payments changes nothing, and deleting both clears the alert. How does
#   leave-one-out rank them?
# - Both high, since the score depends on the pair
#   Why: It never deletes both, so it cannot see what they do together.
# - One high and one low, whichever it tries first
#   Why: Each is put back before the next is tried, so the order does not matter.
# + Both low, since each covers for the other
#   Why: Each is deleted with the other in place, so neither shows a fall.
#
# Q: An alert scores 0.999 with or without its edges. What mask does GNNExplainer learn?
# - One that keeps the thief's edges
#   Why: It knows nothing of thieves, and keeps only what the score needs.
# + One that is near 0 everywhere
#   Why: Every edge has a price. You can still draw the mask's top three, so check first how much
#   the edges carry.
# - One that is near 1 everywhere
#   Why: Each edge that it keeps has a price, and here buys nothing.

# %% [markdown]
# ## Further reading
#
# - [GNNExplainer: Generating Explanations for Graph Neural
#   Networks](https://arxiv.org/abs/1903.03894).
# - [Parameterized Explainer for Graph Neural Network](https://arxiv.org/abs/2011.04573):
#   PGExplainer.
# - Schlichtkrull, De Cao and Titov, [Interpreting Graph Neural Networks for NLP With Differentiable
#   Edge Masking](https://arxiv.org/abs/2010.00577): GraphMask.
# - [Networks](../docs/networks.md): the GAT and its batches.

# %% [markdown] tags=["teaching"]
# ### Plan
# - What there is to explain (10 minutes): An explainer ranks the earlier payments that a GNN read.
#   History features carry most of a score, so the edges explain only the smaller part.
# - Attention (11 minutes): Attention adds up to 1 at each node, so raw weights cannot be compared.
#   Multiply them along the path to the alert.
# - Masks (20 minutes): A mask asks how few edges would give the same answer. GNNExplainer searches
#   for each alert, while PGExplainer and GraphMask learn to predict the mask.
# - Leave-one-out and the baselines (4 minutes): Leave-one-out deletes each payment in turn. Random
#   payments and the newest show what can be had without looking at the network.
# - Fidelity (7 minutes): Delete the top three payments and score again. No learnt mask clearly
#   beats attention along paths, and raw attention does no better than chance.
# - Against the planted cause (9 minutes): The newest payments find the thief nearly as well as the
#   best explainers, with lower fidelity. One test is not enough.
# - What it costs (2 minutes): A search for each alert takes many passes. A trained explainer takes
#   one, but must be trained again for each new network.
# - The answer (7 minutes): For this GAT, show the payments with the most attention along paths,
#   confirm them by leave-one-out, and say that most of the reason is in the features.
# ### Misconceptions
# - *"A GNN's score comes from its edges."* With every edge deleted, the first figure still shows
#   the two classes well apart.
# - *"An explainer that finds the thief's payments is faithful."* The newest payments do well
#   against the planted cause and less well on fidelity, without looking at the network.
# - *"Deleting more edges lowers the score more."* Deleting every edge can do less than deleting the
#   right three payments. Compare the fidelity chart with the line under it.
# ### Discussion
# - Your own data has no planted cause. How would you test an explainer? *Listen for:* fidelity
#   beside random and newest payments, closed cases as a rough stand-in, and not trusting a picture
#   because it looks right.
# - Should an analyst see the payments that moved the score, or those most likely to be the thief's?
#   *Listen for:* checking a model against investigating a crime, and showing both with honest
#   labels.
# ### What to cut
# - PGExplainer and GraphMask in *Masks*: show the diagram, and run their cells without discussing
#   (10 minutes).
# - TreeSHAP, and *What it costs*: run without discussing (4 minutes).
