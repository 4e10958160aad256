# %% [markdown]
# # 03b · Your first GNN
#
# > *"One mule account looks almost like any other. But mules send money to mules. Can a model learn
# > to judge an account by the company that it keeps?"*
#
# In lesson 03 you chose what to average over a node's neighbours. A **graph neural network** (GNN)
# learns what to average, from the labels. You watched one in lesson 00. Here you write one: its
# layer, its module and its training loop.
#
# After this lesson you will be able to:
#
# - compute a message-passing layer by hand, and with PyTorch Geometric;
# - build and train a GNN, and read its learning curve;
# - say when it beats XGBoost, and why more layers stop helping.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for average precision (AP), and
# [lesson 03](03_tabular_to_graph.ipynb) for tensors. You need never have trained a neural network.
# **Time:** 70 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import networkx as nx
import numpy as np
import polars as pl
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.nn import functional as F

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import add_self_loops, homophily, remove_self_loops, to_undirected

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import public
from fraudlab.evaluation import average_precision, compare
from fraudlab.hardware import describe_hardware
from fraudlab.pipeline.split import split_of

print(describe_hardware(device), "This lesson's networks are small, and stay on the CPU.")
if data != "simulated":
    print("This lesson reads no payments: it simulates a graph of its own.")

# %% [markdown]
# ## A graph of accounts
#
# This lesson scores accounts, not payments. A **mule** is an account that receives stolen money and
# passes it on. Predicting a label for each node is called **node classification**.
#
# We make a small world that is built to suit a GNN, so that you can see the mechanism, and end on
# real data. Accounts come in circles of twelve, such as families or clubs, and one circle in ten is
# a mule ring. Each account sends two transfers within its circle and one to anybody, so a ring has
# the same shape as an honest circle. An account has six features, which you can think of as
# measures of its spending. A mule's are only slightly higher.
#
# **PyTorch Geometric** (PyG) is the most widely used GNN library. Its `Data` holds the features `x`
# with a row per node, the labels `y`, and `edge_index`: a row of source nodes above a row of
# targets. A **mask** is `True` for the nodes in a set.


# %%
def simulate_accounts(circles, seed):
    torch.manual_seed(seed)
    account = torch.arange(12 * circles)
    circle = account // 12
    y = (torch.rand(circles) < 0.1).float()[circle]
    x = torch.randn(len(account), 6) + 0.4 * y[:, None]
    friends = 12 * circle + torch.randint(12, (2, len(account)))
    anybody = torch.randint(len(account), (1, len(account)))
    transfers = torch.stack([account.repeat(3), torch.cat([friends, anybody]).flatten()])
    edge_index = to_undirected(remove_self_loops(transfers)[0])  # adds the reverse edges
    part = torch.randint(4, (circles,))[circle]  # whole circles, so that test rings are new ones
    masks = {"train_mask": part < 2, "val_mask": part == 2, "test_mask": part == 3}
    return Data(x, edge_index, y=y, circle=circle, **masks)


size = max(300, rows // 300)  # in circles
graph = simulate_accounts(size, seed)
graph

# %% [markdown]
# **Homophily** is the tendency of neighbours to share a label. It is usually reported as the share
# of edges that join equal labels, which is high whenever one label is rare. For fraud, ask instead
# how many of a mule's neighbours are mules.

# %%
source, target = graph.edge_index
is_mule = graph.y == 1
mules_near = {
    "a mule": graph.y[source[is_mule[target]]].mean().item(),
    "an honest account": graph.y[source[~is_mule[target]]].mean().item(),
}
print(f"Edges that join equal labels: {homophily(graph.edge_index, graph.y.long()):.0%}")

canvas, (left, right) = plots.figure("A mule hardly stands out, but its neighbours do", 2, 2.7)
for name, chosen, colour in [
    ("honest", ~is_mule, plots.LEGITIMATE),
    ("mule", is_mule, plots.FRAUD),
]:
    left.hist(graph.x[chosen, 0], 25, density=True, histtype="step", lw=2, ec=colour, label=name)
left.set(xlabel="the first feature", ylabel="density")
left.legend()
plots.bars(right, mules_near, "share of neighbours that are mules", ".0%", plots.FRAUD)
right.set_xticks([])
plots.show(
    canvas, "Two histograms that mostly overlap. Bars: most of a mule's neighbours are mules."
)

# %% tags=["claims"]
assert mules_near["a mule"] > 0.5 > 0.1 > mules_near["an honest account"]

# %% [markdown]
# No model here will be shown a neighbour's label. But each neighbour's *features* are another weak
# clue to the same secret, and the mean of several weak clues is a strong one.
#
# ## One layer, by hand
#
# A GNN works by **message passing**: each node sends its vector of numbers along its edges, and
# combines what arrives with its own. The layer that we use is **GraphSAGE**'s:
#
# $$h'_v = h_v W_\text{own} + \Big(\operatorname*{mean}_{u \to v} h_u\Big) W_\text{near}$$
#
# $h_v$ is node $v$'s vector, at first its features, and $h'_v$ is its new one. The numbers in the
# two matrices are **weights**, which training will learn. All nodes share them. In the drawing,
# $W_\text{own}$ doubles a vector and $W_\text{near}$ swaps its two numbers.

# %%
from fraudlab_support.drawing import box

canvas, axes = plots.figure("One layer, as node 0 sees it", height=2.6)
itself = box(axes, (0.07, 0.85), "node 0\n[1, 0]", plots.CARD)
top = box(axes, (0.07, 0.5), "node 1\n[2, 0]")
low = box(axes, (0.07, 0.15), "node 2\n[4, 2]")
mean = box(axes, (0.28, 0.32), "mean\n[3, 1]", sources=[top, low])
news = box(axes, (0.56, 0.32), "times $W_{near}$\n[1, 3]", sources=[mean])
own = box(axes, (0.56, 0.85), "times $W_{own}$\n[2, 0]", sources=[itself])
box(axes, (0.88, 0.58), "sum: node 0's\nnew vector\n[3, 3]", plots.CARD, [own, news])
plots.show(canvas, "Node 0's vector, doubled, plus its neighbours' mean, swapped, gives [3, 3].")

# %% [markdown]
# ### Exercise: write the layer (10 minutes)
# `h` has a row per node. Return the tensor of new vectors, by the equation. A node that receives
# nothing has a mean of zeros. `@` multiplies matrices.
#
# With `source, target = edge_index`, the messages are `h[source]`.
# `torch.zeros_like(h).index_add(0, target, messages)` adds each message to its target's row, and
# `torch.bincount(target, minlength=len(h))` counts them. Divide by `counts.clamp(min=1)[:, None]`,
# which turns a count of 0 into 1 and makes the counts a column.


# %% tags=["exercise"]
def sage_layer(h, edge_index, w_own, w_near):
    # HINT: Find each node's mean message first. Then return `h @ w_own + mean @ w_near`.
    # BEGIN SOLUTION
    source, target = edge_index
    total = torch.zeros_like(h).index_add(0, target, h[source])
    received = torch.bincount(target, minlength=len(h)).clamp(min=1)
    return h @ w_own + total / received[:, None] @ w_near
    # END SOLUTION


sage_layer = check(sage_layer)

# %% [markdown]
# PyG calls this layer `SAGEConv`. You give it the lengths of the old and new vectors. It keeps
# $W_\text{own}$ in `lin_r` and $W_\text{near}$ in `lin_l`, and `load_state_dict` sets them to the
# drawing's. It should then agree with you.

# %%
h = torch.tensor([[1.0, 0.0], [2.0, 0.0], [4.0, 2.0]])
into_node_0 = torch.tensor([[1, 2], [0, 0]])
double, swap = 2 * torch.eye(2), torch.eye(2).flip(0)

layer = SAGEConv(2, 2, bias=False)
layer.load_state_dict({"lin_r.weight": double, "lin_l.weight": swap})
print("by hand:", sage_layer(h, into_node_0, double, swap).tolist())
print("PyG:    ", layer(h, into_node_0).tolist())

# %% tags=["claims"]
assert torch.equal(sage_layer(h, into_node_0, double, swap), layer(h, into_node_0))
assert layer(h, into_node_0)[0].tolist() == [3, 3]

# %% [markdown]
# ## Stack two layers
#
# After one layer, a node's vector describes its neighbours too. A second layer passes those vectors
# on, so it brings news from two hops away. The nodes that can affect a score are its **receptive
# field**, and each layer widens that by one hop.

# %%
whole = nx.Graph(graph.edge_index.T.tolist())
centre = (is_mule & graph.test_mask).nonzero()[0].item()
shells = list(nx.bfs_layers(nx.ego_graph(whole, centre, 2), centre))
field = whole.subgraph(node for shell in shells for node in shell)
places = nx.kamada_kawai_layout(field)
title = f"A mule's receptive field: {len(shells[1])} neighbours, and {len(shells[2])} beyond them"
canvas, axes = plots.figure(title, height=3.6)
colours = [plots.FRAUD if is_mule[node] else plots.LEGITIMATE for node in field]
hops = {node: hop for hop, shell in enumerate(shells) for node in shell}
style = {"node_color": colours, "edge_color": plots.MUTED, "font_color": "white", "font_size": 10}
nx.draw(field, places, axes, labels=hops, node_size=[480 - 140 * hops[n] for n in field], **style)
canvas.supxlabel("A number is the hops from the account being scored. Mules are orange.", size=9)
plots.show(canvas, "One mule and all nodes within two hops. Its ring lies close around it.")

# %% [markdown]
# In PyTorch a model is a **module**: a subclass of `nn.Module`. Its `__init__` makes the parts that
# hold weights, and `forward` does the arithmetic when you call the model. `width` is the length of
# the vectors between layers. Here is one that ignores the edges, a **multilayer perceptron** (MLP).
#
# `nn.Linear` multiplies by a matrix and adds a constant. `relu` sets negative numbers to zero:
# without that bend, any stack of layers would be one linear model. The output is a **logit**, the
# log-odds of being a mule, and `squeeze(1)` turns a column of them into one number per node.


# %%
class MLP(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.second = nn.Linear(width, width)
        self.head = nn.Linear(width, 1)

    def forward(self, x, edge_index):
        h = self.first(x).relu()
        h = self.second(h).relu()
        return self.head(h).squeeze(1)


# %% [markdown]
# ### Exercise: write the module (8 minutes)
# Turn that into a GNN. Make the first two layers `SAGEConv`s of the same sizes, each called with
# the vectors and `edge_index`. Keep both `relu`s and the linear head.


# %% tags=["exercise"]
class GNN(nn.Module):
    def __init__(self, inputs, width):
        # HINT: Copy the MLP. `nn.Linear(a, b)` becomes `SAGEConv(a, b)`, and `self.first(x)`
        # HINT: becomes `self.first(x, edge_index)`.
        # BEGIN SOLUTION
        super().__init__()
        self.first = SAGEConv(inputs, width)
        self.second = SAGEConv(width, width)
        self.head = nn.Linear(width, 1)
        # END SOLUTION

    def forward(self, x, edge_index):
        # BEGIN SOLUTION
        h = self.first(x, edge_index).relu()
        h = self.second(h, edge_index).relu()
        return self.head(h).squeeze(1)
        # END SOLUTION


GNN = check(GNN)

# %% [markdown]
# ## Train it
#
# The weights start at random. Training lowers the **loss**, one number that says how wrong the
# scores are. Ours is the **cross-entropy**, as in logistic regression. With node $v$'s label $y_v$,
# and its probability $p_v = 1 / (1 + e^{-\text{logit}})$:
#
# $$L = -\operatorname*{mean}_{v \text{ in the training set}}
# \big[y_v \log p_v + (1 - y_v) \log (1 - p_v)\big]$$
#
# One pass over the training set is an **epoch**, and takes four steps:
#
# 1. Score every node: `logits = model(graph.x, graph.edge_index)`.
# 2. Measure the loss on a mask: `F.binary_cross_entropy_with_logits(logits[mask], graph.y[mask])`.
# 3. Find the **gradient**, which is how the loss changes with each weight. `optimiser.zero_grad()`
#    clears the last one, and `loss.backward()` computes the new one.
# 4. Move each weight a little downhill: `optimiser.step()`.
#
# ### Exercise: write the training loop (12 minutes)
# Make the **optimiser**, which moves the weights: `torch.optim.Adam(model.parameters(), lr=0.01)`.
# `lr`, the learning rate, is the size of a step.
# Run `epochs` epochs on `graph.train_mask`. Return a list with a pair for each epoch: the training
# loss, and the loss of the same logits on `graph.val_mask`. `.item()` turns a loss into a number.


# %% tags=["exercise"]
def train_gnn(model, graph, epochs):
    # HINT: Make the optimiser once, before the loop. Call `backward` on the training loss only.
    # BEGIN SOLUTION
    optimiser, curve = torch.optim.Adam(model.parameters(), lr=0.01), []
    for _ in range(epochs):
        logits = model(graph.x, graph.edge_index)
        training, validation = (
            F.binary_cross_entropy_with_logits(logits[mask], graph.y[mask])
            for mask in (graph.train_mask, graph.val_mask)
        )
        optimiser.zero_grad()
        training.backward()
        optimiser.step()
        curve.append((training.item(), validation.item()))
    return curve
    # END SOLUTION


train_gnn = check(train_gnn)

# %% [markdown]
# The two losses by epoch are the **learning curve**. `fit` draws on it for **early stopping**: it
# finds the epoch with the lowest validation loss, and trains again from the same start to there.


# %%
def fit(design, graph, epochs=250):
    """`design` is a class, such as `GNN`."""
    torch.manual_seed(seed)
    curve = np.array(train_gnn(design(graph.num_features, 32), graph, epochs))
    torch.manual_seed(seed)
    model = design(graph.num_features, 32)
    train_gnn(model, graph, curve[:, 1].argmin())
    return model.requires_grad_(False), curve  # no more gradients are needed


gnn, curve = fit(GNN, graph)
best = curve[:, 1].argmin()
canvas, axes = plots.figure("The network learns the pattern first, and then memorises", height=2.9)
axes.plot(curve[:, 0], "--", label="training")
axes.plot(curve[:, 1], label="validation")
axes.axvline(best, color=plots.LEGITIMATE, lw=1, label=f"stop at epoch {best}")
axes.set(xlabel="epoch", ylabel="cross-entropy", ylim=(0, 0.5))
axes.legend()
plots.show(canvas, "Training loss keeps falling. Validation loss falls, turns and rises.")

# %% tags=["claims"]
assert 10 < best < 200
assert curve[-1, 0] < curve[best, 0] and curve[-1, 1] > 1.1 * curve[best, 1]

# %% [markdown]
# At first both losses fall. Then the network starts to recognise single training accounts, which is
# no help with any others. That is **overfitting**. If neither loss falls, look for a bug, such as a
# missing `step`.
#
# ## Does it win?
#
# Four models stand beside it. XGBoost and the MLP get each account's own features. XGBoost then
# also gets its neighbours' means, one and two hops out, which your layer computes if $W_\text{own}$
# is zero and $W_\text{near}$ changes nothing. Last comes a **control**: the same GNN, on edges
# whose ends have been dealt to random accounts.


# %%
def neighbour_mean(h, edge_index):
    unchanged = torch.eye(h.shape[1])
    return sage_layer(h, edge_index, 0 * unchanged, unchanged)


def xgboost_scores(graph):
    masks = graph.train_mask, graph.val_mask, graph.test_mask
    split = split_of(pl.DataFrame({"label": graph.y.numpy()}), *map(np.flatnonzero, masks))
    one_hop = neighbour_mean(graph.x, graph.edge_index)
    with_means = torch.cat([graph.x, one_hop, neighbour_mean(one_hop, graph.edge_index)], dim=1)
    return {
        name: split.test_scores(pl.DataFrame(columns.numpy())[split.at], seed, "cpu")
        for name, columns in {"XGBoost": graph.x, "XGBoost + neighbour means": with_means}.items()
    }


def test_scores(model, graph):
    return model(graph.x, graph.edge_index)[graph.test_mask].numpy()


# %%
shuffled = graph.clone()
shuffled.edge_index = torch.randperm(graph.num_nodes)[graph.edge_index]
scores = xgboost_scores(graph) | {
    "MLP": test_scores(fit(MLP, graph)[0], graph),
    "GNN": test_scores(gnn, graph),
    "GNN, shuffled edges": test_scores(fit(GNN, shuffled)[0], shuffled),
}
truth, circles = graph.y[graph.test_mask].numpy(), graph.circle[graph.test_mask].numpy()
level = compare(truth, scores, circles)
lead = compare(truth, scores, circles, against="XGBoost + neighbour means")["GNN"]
canvas, axes = plots.figure("Models that hear from the neighbours are far ahead", height=3)
plots.intervals(axes, level, "test average precision, with 95% intervals by circle")
plots.show(canvas, "The GNN and XGBoost with neighbour means score far above the other three.")
print(f"GNN less XGBoost with neighbour means: {lead:+.3f}")

# %% tags=["claims"]
for name in ("XGBoost", "MLP", "GNN, shuffled edges"):
    assert level["GNN"].low > level[name].high
    assert level["XGBoost + neighbour means"].value > level[name].value + 0.25
assert lead.value > -0.06

# %% [markdown]
# The gain comes from the edges: a neural network without them, or with the wrong ones, is no better
# than XGBoost. Hand-made neighbour means do about as well, because here we knew what to average.
# A GNN may do better where nobody knows, and we will test that on real data.
#
# Our test was **transductive**: the test accounts were in the graph during training, with only
# their labels hidden. Production is **inductive**: the model meets nodes that it has never seen.
# No weight of ours belongs to a node, so it can score a wholly new graph.

# %%
new = simulate_accounts(size, seed + 100)
on_new_graph = average_precision(new.y, gnn(new.x, new.edge_index))
print(f"AP on the test accounts: {level['GNN'].value:.3f}. On a new graph: {on_new_graph:.3f}")

# %% tags=["claims"]
assert abs(on_new_graph - level["GNN"].value) < 0.1

# %% [markdown]
# ## Why not twenty layers?
#
# To see what depth does, leave out the weights. Score each account by the sum of its features, and
# replace that again and again by the mean over the account and its neighbours. A **self-loop**,
# an edge from a node to itself, puts the account among its own neighbours.

# %%
score, quality, spread = graph.x.sum(1, keepdim=True), [], []
with_itself = add_self_loops(graph.edge_index)[0]
for _ in range(41):
    quality.append(average_precision(graph.y, score[:, 0]))
    spread.append(score.std().item())
    score = neighbour_mean(score, with_itself)

title = "A few rounds of averaging remove noise, and more wear the signal away"
canvas, (left, right) = plots.figure(title, 2, 2.7)
left.plot(quality)
left.set(xlabel="rounds of averaging", ylabel="AP on all accounts", ylim=(0, 1))
right.semilogy(spread)
right.set(xlabel="rounds of averaging", ylabel="spread of the scores")
plots.show(canvas, "Average precision peaks early and declines. The scores' spread falls steadily.")

# %% tags=["claims"]
assert 2 <= np.argmax(quality) <= 15 and max(quality) > on_new_graph
assert quality[-1] < max(quality) - 0.1 and spread[-1] < spread[0] / 50
assert quality[20] < max(quality) - 0.1

# %% [markdown]
# The first rounds pool a circle's clues. They even pass our GNN, since this score reaches further
# and was handed the right weights. Later rounds mix in everybody else's clues, until all nodes look
# alike. This is **over-smoothing**. A layer's own term, $W_\text{own}$, slows it, but the receptive
# field also grows by a multiple with every hop, and so does the cost. Most GNNs have two or three
# layers.
#
# ### Stretch: measure the receptive field (8 minutes)
# Return how many of the `num_nodes` nodes can affect `node` through `layers` layers, counting
# itself. Messages travel only from an edge's source to its target.


# %% tags=["exercise"]
def receptive_field_size(edge_index, num_nodes, node, layers):
    # HINT: Keep a mask of the nodes reached. In each round, add the sources of the edges whose
    # HINT: target is in it.
    # BEGIN SOLUTION
    source, target = edge_index
    reached = torch.arange(num_nodes) == node
    for _ in range(layers):
        reached[source[reached[target]]] = True
    return int(reached.sum())
    # END SOLUTION


receptive_field_size = check(receptive_field_size)
{n: receptive_field_size(graph.edge_index, graph.num_nodes, centre, n) for n in (1, 2, 4, 8)}

# %% [markdown]
# ## On a real graph
#
# **Tolokers** is a public graph of workers on a crowdsourcing platform, joined if they worked on
# the same task. The label says who was banned. We run the same code on its first official split,
# and report ROC AUC, as papers on it do. Each node gets its degree as one more feature, since a
# mean cannot count.
#
# A million edges are slow to pass one by one, so the GNN gets them as a **sparse matrix**, a
# node-by-node table that stores only its nonzero cells. `SAGEConv` takes either form.

# %%
from fraudlab_support.tolokers import sparse_edges, tolokers_graph

auc = {}
if path := public.find("tolokers"):
    workers = tolokers_graph(path)
    scores = xgboost_scores(workers)
    workers.edge_index = sparse_edges(workers)
    scores["GNN"] = test_scores(fit(GNN, workers)[0], workers)
    auc = {name: roc_auc_score(workers.y[workers.test_mask], s) for name, s in scores.items()}
    canvas, axes = plots.figure("On real data too, the neighbours make the difference", height=2.2)
    plots.bars(axes, auc, "test ROC AUC on Tolokers (0.5 is guessing)")
    axes.set_xlim(0.5, 0.9)
    plots.show(canvas, "Three bars. The two models that use the graph are ahead of plain XGBoost.")
else:
    print("To run this section: fraudlab data get tolokers")

# %% tags=["claims"]
if auc:
    assert auc["GNN"] > auc["XGBoost"] + 0.03
    assert auc["XGBoost + neighbour means"] > auc["XGBoost"] + 0.03

# %% [markdown]
# Nobody built this graph for us, and both models that use it beat plain XGBoost. But the GNN does
# not beat the neighbour means, which is a common finding in benchmarks of fraud graphs.
#
# ## The answer
#
# Yes. Where neighbours share a label and each gives a weak clue, two layers of message passing beat
# both models that see one account at a time. XGBoost on neighbour means is the model to compare
# with, and is often as good or better. [Lesson 04](04_rgcn.ipynb) adds several types of node and
# edge, and learns with no labels.
#
# ## When not to use this
#
# - **Without homophily.** A thief who deals only with honest victims is hidden by a mean, not
#   exposed.
# - **On payments, as it stands.** This graph has no clock. A payment may hear only from earlier
#   ones.
# - **On a graph beyond memory.** Each epoch here reads all of it. Lesson 04 samples neighbours.

# %% [markdown] tags=["quiz"]
# Q: Account 1 pays 2, 2 pays 3 and 3 pays 4, and every edge has its reverse. Whose features can
#   affect account 1's score in a GNN of two layers?
# - Those of 1 and 2
#   Why: That is one layer. The second brings what 2 heard from 3.
# + Those of 1, 2 and 3
#   Why: Each layer widens the receptive field by one hop.
# - Those of all four
#   Why: Account 4 is three hops from account 1, so it would take a third layer.
#
# Q: One node in a hundred is fraud, and 98% of the edges join equal labels. Is that homophily that
#   a GNN can use?
# - Yes, since nearly all neighbours agree
#   Why: Random edges would agree 98% of the time too, as nearly every node is legitimate.
# - No, since the classes are too unequal
#   Why: A rare class can still keep to itself, as our mules do.
# + You cannot tell yet
#   Why: Count how many of a fraud's neighbours are fraud, and compare that with 1%.
#
# Q: The training loss is still falling, and the validation loss has been rising for 100 epochs.
#   What do you do?
# + Keep the weights of an earlier epoch
#   Why: The network is overfitting. Early stopping takes it back to where validation was best.
# - Train until the training loss stops falling
#   Why: That loss falls because the network is memorising its training nodes.
# - Add the validation nodes to the loss
#   Why: Their loss would fall, but it would no longer say anything about new nodes.

# %% [markdown]
# ## Further reading
#
# - Hamilton et al., [Inductive Representation Learning on Large
#   Graphs](https://arxiv.org/abs/1706.02216): GraphSAGE.
# - Platonov et al., [A Critical Look at the Evaluation of GNNs under
#   Heterophily](https://arxiv.org/abs/2302.11640): Tolokers and its splits.
# - Tang et al., *GADBench* (NeurIPS 2023): tree ensembles on neighbour aggregates, beside GNNs, on
#   ten graphs.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A graph of accounts (7 minutes): A mule's own features are a weak clue, but most of its
#   neighbours are mules. That is homophily.
# - One layer, by hand (14 minutes): A layer is a node's own vector times one matrix, plus the mean
#   of its neighbours' times another.
# - Stack two layers (13 minutes): A GNN is an MLP whose layers also read the edges. Each layer
#   widens the receptive field by one hop.
# - Train it (17 minutes): Score every node, but learn only from the training mask. Stop where the
#   validation loss is lowest.
# - Does it win? (7 minutes): The gain comes from the edges. XGBoost on neighbour means does about
#   as well.
# - Why not twenty layers? (4 minutes): Averaging first removes noise, and then the differences
#   between nodes.
# - On a real graph (3 minutes): The same code gains on Tolokers, and so do neighbour means.
# - The answer (5 minutes): With homophily and weak clues, message passing beats the models of one
#   account at a time.
# ### Misconceptions
# - *"The GNN wins because it is a neural network."* The MLP and the GNN on shuffled edges are
#   neural networks too, and are no better than XGBoost.
# - *"It reads its neighbours' labels."* Labels enter only the loss. It scores a new graph, of which
#   it knows no label, about as well.
# - *"This shows that a GNN will win at our bank."* The world was built for it. On Tolokers it does
#   not beat neighbour means.
# ### Discussion
# - You run a ring, and know that the bank has this model. What do you change? *Listen for:* many
#   small transfers with honest accounts, which dilute the mean; and that attention, in lesson 09,
#   is one reply.
# ### What to cut
# - The exercise "write the module": type it together (5 minutes).
# - Why not twenty layers? (4 minutes).
