# %% [markdown]
# # 06c · Money laundering
#
# > *"Each of these transfers is ordinary, and so is each account. It is the route that the money
# > takes that gives it away. Can a model follow the money?"*
#
# Banks must look for criminal money passing through them, which is called **anti-money laundering**
# (AML). Here the evidence lies several hops away, and depends on direction and on time. You will
# build a **temporal GNN** that reads all three, out of lesson 02's running totals.
#
# After this lesson you will be able to:
#
# - say why plain message passing cannot see direction or cycles;
# - pass messages through time with no snapshot, no sampling and no look-ahead;
# - measure what each hop is worth, and each day that a score may wait.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for running totals, and
# [lesson 03b](03b_first_gnn.ipynb) for layers, modules and training. Your own table works best if
# its [mapping](../docs/reading-files.md) names payer and payee as `same_accounts`.
# **Time:** 75 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 60_000
seed = 0
device = "auto"

# %%
import networkx as nx
import numpy as np
import polars as pl
import torch
from torch import nn
from torch.nn import functional as F

from fraudlab import plots
from fraudlab.course import check
from fraudlab.evaluation import average_precision, compare
from fraudlab.features import history_features, row_features
from fraudlab.hardware import describe_hardware
from fraudlab_support.payments import load_transfers

payments = load_transfers(data, columns, rows, seed)
table, day, split = payments.table, payments.schedule.day, payments.split(seed)
payer, payee = table.entities[:2]
print(describe_hardware(device), "This lesson's networks are small, and stay on the CPU.")
print(f"{len(table):,} transfers, of which {table.rows['label'].mean():.1%} are labelled 1")

# %% [markdown]
# ## Fans, cycles and layering
#
# A launderer puts distance between money and its source by passing it through many accounts, which
# is called **layering**. Here are five usual shapes of route. A sixth, gather-scatter, is a fan-in
# and then a fan-out.

# %%
shapes = {
    "fan-out": [(0, 1), (1, 2), (1, 3), (1, 4)],
    "fan-in": [(2, 1), (3, 1), (4, 1), (1, 0)],
    "chain": [(0, 1), (1, 2), (2, 3), (3, 4)],
    "cycle": [(0, 1), (1, 2), (2, 3), (3, 0)],
    "scatter-gather": [(0, 1), (0, 2), (0, 3), (1, 4), (2, 4), (3, 4)],
}
canvas, panels = plots.figure(
    "Laundering has shapes: dots are accounts, and arrows transfers", 5, 2
)
for axes, (name, transfers) in zip(panels, shapes.items(), strict=True):
    route = nx.DiGraph(transfers)
    if name in ("chain", "cycle"):
        places = nx.circular_layout(route)
    else:
        places = nx.multipartite_layout(route, dict(enumerate(nx.topological_generations(route))))
    axes.margins(0.25)
    nx.draw(route, places, axes, node_size=70, node_color=plots.CARD, edge_color=plots.FRAUD)
    axes.set_title(name, loc="center")
plots.show(canvas, "Five small directed graphs: two fans, a chain, a cycle, and a fan out and in.")

# %% [markdown]
# Honest money makes these shapes too: a payroll fans out, and rent fans in. Our simulated bank has
# such look-alikes for each, with the same sums and pace. It was built to hold one mechanism: dirty
# money moves on within days through *several* accounts that have never dealt with each other. So it
# shows how a network works, and not what one would gain at your bank.
#
# ## What plain message passing cannot see
#
# Lesson 03b gave every edge its reverse. That makes the fan-in and the fan-out above the same
# graph. Leave the reverses out, and an account never hears of what it has sent. The cure is
# **reverse message passing**: send messages both ways, and keep the two sums apart.
#
# ### Exercise: send both ways (7 minutes)
# `h` has a row per account, and `edge_index` has a row of payers above a row of payees. Return two
# tensors shaped like `h`. For each account, the first adds up the vectors of those who paid it, and
# the second the vectors of those whom it paid. Lesson 03b added up with
# `torch.zeros_like(h).index_add(0, target, h[source])`.


# %% tags=["exercise"]
def send_both_ways(h, edge_index):
    # HINT: The second sum is the first with `source` and `target` exchanged.
    # BEGIN SOLUTION
    source, target = edge_index
    from_payers = torch.zeros_like(h).index_add(0, target, h[source])
    return from_payers, torch.zeros_like(h).index_add(0, source, h[target])
    # END SOLUTION


send_both_ways = check(send_both_ways)

# %% [markdown]
# That tells the fans apart. Cycles are harder. Compare six accounts in one cycle with six in two
# triangles. Every account has one payer and one payee, and so have they, however far you look. So
# all twelve get the same vector, from any number of layers with any weights.

# %%
for name in ("fan-out", "fan-in"):
    heard = send_both_ways(torch.ones(5, 1), torch.tensor(shapes[name]).T)
    print(f"The hub of a {name} hears {heard[0][1].item():.0f} in, {heard[1][1].item():.0f} out")

hexagon = torch.tensor([[0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0]])
triangles = torch.tensor([[0, 1, 2, 3, 4, 5], [1, 2, 0, 4, 5, 3]])
after = {}
for name, edge_index in {"hexagon": hexagon, "triangles": triangles}.items():
    h = torch.ones(6, 1)
    for _ in range(5):
        from_payers, from_payees = send_both_ways(h, edge_index)
        h = (0.5 * h + 0.7 * from_payers - 0.3 * from_payees).tanh()
    after[name] = h[:, 0]
    print(f"{name:<10} after five layers: {h[:, 0].numpy().round(3)}")

# %% tags=["claims"]
assert torch.equal(after["hexagon"], after["triangles"])

# %% [markdown]
# Egressy et al. (AAAI 2024) prove that three additions let a GNN detect any directed pattern, given
# enough layers. Reverse message passing is one. **Port numbers** let a node tell its edges apart,
# so that ten transfers from one payer differ from ten payers. An **ego ID** marks the node being
# scored, so that it can know its own message when it comes back.
#
# ### Stretch: does the money come back? (8 minutes)
# Give `node` a mark of 1 and all other accounts 0. In each round, replace every account's mark with
# the sum of its payers' marks. Return `True` if `node` is marked after any of `hops` rounds.


# %% tags=["exercise"]
def comes_back(edge_index, num_nodes, node, hops):
    # HINT: Start from `(torch.arange(num_nodes) == node).float()`, and look after each round.
    # BEGIN SOLUTION
    source, target = edge_index
    mark = (torch.arange(num_nodes) == node).float()
    for _ in range(hops):
        mark = torch.zeros_like(mark).index_add(0, target, mark[source])
        if mark[node] > 0:
            return True
    return False
    # END SOLUTION


comes_back = check(comes_back)
print("Within three hops:", comes_back(hexagon, 6, 0, 3), "and", comes_back(triangles, 6, 0, 3))

# %% [markdown]
# An ego ID needs a separate pass for each node, so our network will do without. It will know a
# cycle only as a chain.
#
# ## From running totals to messages
#
# Money must arrive before it leaves, so make each *transfer* a node, and let it hear only from the
# last three days' transfers. For direction, it keeps four sums apart, one for each **relation**:
# what its payer sent, what its payer received, and the same for its payee.
#
# A busy shop would need millions of edges. But you met a way round in lesson 02. List the transfers
# by account and then by time. Any account's last three days are then one stretch of that list, and
# the sum over a stretch is one running total less another:
#
# $$\sum_{\text{start} \le k < \text{stop}} m_k = R_\text{stop} - R_\text{start},
# \qquad R_n = \sum_{k < n} m_k$$
#
# ### Exercise: add up a window (10 minutes)
# `messages` has a row per transfer, and `messages[order]` is that list. `bounds` holds places in
# it, with a start and a stop along its last dimension. Return the sum of the messages from each
# start up to, but not including, its stop. `F.pad(x, (0, 0, 1, 0))` puts a row of zeros on top of
# `x`. Indexing keeps the index's shape, so `running[bounds[..., 0]]` looks up every start at once.


# %% tags=["exercise"]
def window_totals(messages, order, bounds):
    # HINT: The running totals are `messages[order].cumsum(0)`, under a row of zeros.
    # BEGIN SOLUTION
    running = F.pad(messages[order].cumsum(0), (0, 0, 1, 0))
    return running[bounds[..., 1]] - running[bounds[..., 0]]
    # END SOLUTION


window_totals = check(window_totals)

# %% [markdown]
# `windows_of` makes `order` and `bounds` for a table. If every transfer's message is 1, the totals
# must be a history feature that you know.

# %%
from fraudlab_support.transfers import windows_of

features = row_features(table).hstack(history_features(table, payments.schedule.windows))
order, bounds = windows_of(table, day)
counts = window_totals(torch.ones(len(table), 1), order, bounds)
name = f"{payer}.payments_{list(payments.schedule.windows)[1]}"
agrees = np.array_equal(counts[:, 0, 0], features[name].fill_nan(0))
print(f"Totals by transfer, relation and message: {list(counts.shape)}. Equal to {name}: {agrees}")

# %% tags=["claims"]
assert agrees

# %% [markdown]
# So a history feature is message passing with a message fixed by hand. Let the message be learnt
# instead, from 0 to 1, and its total is a count of whichever transfers turn out to matter.
#
# ## Build the network
#
# One **hop** writes four such messages from each transfer's vector $h$, and adds what it hears:
#
# $$m = \operatorname{sigmoid}\big(\text{send}(\text{norm}(h)) - 1\big), \qquad
# h' = h + \operatorname{relu}\Big(h + \text{read}\big(\log(1 + \text{totals of } m)\big)\Big)$$
#
# **Layer normalisation**, $\text{norm}$, gives each vector a mean of 0 and a spread of 1, so that
# no message gets stuck at 0 or 1. The $-1$ starts the messages quiet, and the logarithm tames busy
# accounts. A second hop sends on what the first has heard, and so follows the money one account
# further back.
#
# ### Exercise: write the hop (12 minutes)
# `send` is an `nn.Linear` from `width` numbers to 4, and `read` one from `heard` numbers back to
# `width`. `add_up(m)` gives each transfer's totals as one row of `heard` numbers. Tensors have the
# methods `sigmoid()`, `relu()` and `log1p()`, which is $\log(1 + x)$. The norm is
# `F.layer_norm(h, h.shape[1:])`.


# %% tags=["exercise"]
class Hop(nn.Module):
    def __init__(self, width, heard):
        # HINT: Call `super().__init__()`, and make the two layers. `forward` is the equation.
        # BEGIN SOLUTION
        super().__init__()
        self.send = nn.Linear(width, 4)
        self.read = nn.Linear(heard, width)
        # END SOLUTION

    def forward(self, h, add_up):
        # BEGIN SOLUTION
        messages = (self.send(F.layer_norm(h, h.shape[1:])) - 1).sigmoid()
        return h + (h + self.read(add_up(messages).log1p())).relu()
        # END SOLUTION


Hop = check(Hop)

# %% [markdown]
# A transfer's first vector comes from just three of its features: its amount, and whether its two
# accounts have dealt before, in each direction. We chose these three, called `told`, knowing how
# this bank launders: it has too few laundering transfers to learn messages from many more. All the
# features that XGBoost gets, called `own`, join in at the end. Dividing by 10 starts their part
# small, and subtracting 2 starts every score low, as laundering is rare.


# %%
class TemporalGNN(nn.Module):
    def __init__(self, hops, told, own, heard):
        super().__init__()
        self.start = nn.Linear(told, 16)
        self.hops = nn.ModuleList(Hop(16, heard) for _ in range(hops))
        self.head = nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 1))
        self.own = nn.Linear(own, 1)

    def forward(self, told, add_up, at, own):
        """Every transfer passes messages, and those in the positions `at` are scored."""
        h = self.start(told).relu()
        for hop in self.hops:
            h = hop(h, add_up)
        return (self.head(h[at]) + self.own(own) / 10).squeeze(1) - 2


# %% [markdown]
# `adder` makes a table's `add_up` from your `window_totals`. `network_scores` trains the network,
# on batches in which laundering is made common, and scores the test set. Leave `wait` at 0 for now.

# %%
from fraudlab_support.payment_gnn import balanced_batches, scaled_inputs

at, labels = torch.tensor(split.at.to_list()), torch.tensor(split.labels).float()
history = features[split.at]
own = scaled_inputs(history, history[split.training])
pairs = {f"{payer}.{payee}.payments", f"{payee}.{payer}.payments"} & set(features.columns)
size = pl.col("^amount$").abs().log1p()
size -= size.head(1000).drop_nans().mean()
told = features.select(size, pl.col(sorted(pairs)) == 0).cast(pl.Float32).fill_nan(0).to_torch()


def adder(table, wait, precision=torch.float64):
    order, bounds = windows_of(table, 3 * day, wait * day)
    # Scores use 64 bits, so that rounding in a long total carries no news of other accounts.
    return lambda messages: window_totals(messages.to(precision), order, bounds).float().flatten(1)


def network_scores(hops, wait=0):
    past = table.before(payments.validate_from)  # training sees nothing later
    in_training, told_then = adder(past, wait, torch.float32), told[: len(past)]
    torch.manual_seed(seed)
    heard = in_training(torch.ones(len(past), 4)).shape[1]
    model = TemporalGNN(hops, told.shape[1], own.shape[1], heard)
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.03, weight_decay=0.05)
    batches = balanced_batches(labels[split.training], seed, steps=100, frauds=1000, others=4000)
    fading = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, 2 - step / 50))
    for batch in batches:
        logits = model(told_then, in_training, at[batch], own[batch])
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(logits, labels[batch]).backward()
        optimiser.step()
        fading.step()
    with torch.no_grad():
        return model(told, adder(table, wait), at[split.test], own[split.test]).numpy()


# %% [markdown]
# ## What is a hop worth?
#
# We train it with one, two and three hops, beside XGBoost with history features. A sceptic would
# also hand XGBoost the totals that an analyst might think of: of all transfers, of **first
# meetings** (transfers between accounts that have never dealt before) and of those meetings'
# amounts. Adding up those totals once more gives it two hops.


# %%
def hand_made_scores(hops, wait=0):
    add_up, new = adder(table, wait), told[:, -len(pairs) :].prod(1, keepdim=True)
    totals = [add_up(new), add_up(torch.ones_like(new)), add_up(new * told[:, :1].exp())]
    if hops == 2:
        totals.append(add_up(new * totals[0]))
    extra = pl.DataFrame(torch.cat(totals, 1)[at].numpy())
    return split.test_scores(history.hstack(extra), seed, device)


scores = {"XGBoost, history": split.test_scores(history, seed, device)}
scores |= {f"XGBoost, {hops}-hop totals": hand_made_scores(hops) for hops in (1, 2)}
scores |= {f"GNN, {hops}-hop": network_scores(hops) for hops in (1, 2, 3)}

test = split.test_rows
level = compare(test["label"], scores, test[payer])
gain = compare(test["label"], scores, test[payer], against="XGBoost, history")["GNN, 2-hop"]
title = payments.title("The second hop is where the gain is", "Average precision, by hops")
canvas, axes = plots.figure(title, height=3.2)
plots.intervals(axes, level, "test average precision, with 95% intervals")
plots.show(canvas, f"{title}. Three XGBoost models and three GNNs.")
print(f"Two-hop GNN less XGBoost with history features: {gain:+.3f}")

# %% tags=["claims"]
value = {name: estimate.value for name, estimate in level.items()}
assert gain.low > 0 and gain.value > 0.05
assert value["GNN, 2-hop"] > value["GNN, 1-hop"] + 0.05
assert value["GNN, 2-hop"] > value["XGBoost, 1-hop totals"] + 0.03
assert value["XGBoost, 2-hop totals"] > value["XGBoost, 1-hop totals"] + 0.03
assert value["GNN, 3-hop"] - value["GNN, 2-hop"] < value["GNN, 2-hop"] - value["GNN, 1-hop"]

# %% [markdown] tags=["bank"]
# **On the simulated bank** the two-hop network is well ahead of history features. One hop adds
# little, since honest money often passes through one account too. Hand-made two-hop totals do about
# as well as the network, or better. Both had our help: we told the totals what to count, and the
# network which three features to read.

# %% [markdown]
# ## Which transfers does it catch?
#
# The simulator knows each transfer's pattern, and its **step**: how many transfers the money has
# already been through. Let the two-hop network, and XGBoost with only history features, each raise
# alerts on its top 3%. A table of your own has no such ground truth, and skips this figure.

# %%
caught = {}
if payments.truth is not None:
    pair = {name: scores[name] for name in ("XGBoost, history", "GNN, 2-hop")}
    alerts = {name: score > np.quantile(score, 0.97) for name, score in pair.items()}
    dirty = payments.truth[split.at[split.test]].with_columns(**alerts).filter(test["label"] == 1)
    dirty = dirty.with_columns(pl.col("step").clip(0, 3).cast(pl.String).replace("3", "3 or more"))
    canvas, panels = plots.figure("The network gains once the money has moved twice", 2, 3.2)
    for axes, key in zip(panels, ("pattern", "step"), strict=True):
        caught[key] = dirty.group_by(key).agg(pl.mean(*pair)).sort(key)
        caught[key].to_pandas().plot.barh(x=key, ax=axes, color=[plots.MUTED, plots.CARD])
        axes.set(xlabel="share of laundering transfers caught", xlim=(0, 1))
        axes.invert_yaxis()
    panels[0].get_legend().remove()
    plots.show(canvas, "Bars by pattern and by step. The GNN's lead lies in the later steps.")

# %% tags=["claims"]
lead = {key: each["GNN, 2-hop"] - each["XGBoost, history"] for key, each in caught.items()}
assert lead["step"][2:].min() > 0.15 and caught["step"]["GNN, 2-hop"][0] < 0.2
assert (lead["pattern"] > 0).sum() >= 4

# %% [markdown] tags=["bank"]
# **On the simulated bank** the network leads on most patterns, and its lead comes from step 2 on. A
# scheme's first transfer is nearly always missed. It has no past yet: its evidence is in the
# future.

# %% [markdown]
# ## What is a day's wait worth?
#
# A card payment must be scored in a blink. An AML alert is usually raised in a batch, days later,
# and by then the money has moved on. So give each transfer a second window, over the days *after*
# it. That is no look-ahead if the score really waits that long.
#
# Each hop reaches one window further, so two hops can wait twice as long as one. We count the whole
# wait. The messages carry no label, or a later transfer could bring back news of this one's.

# %%
waits = [0, 2, 6]  # in days
by_wait = {
    "GNN, 2-hop": [network_scores(2, wait / 2) for wait in waits[1:]],
    "XGBoost, 2-hop totals": [hand_made_scores(2, wait / 2) for wait in waits[1:]],
    "XGBoost, 1-hop totals": [hand_made_scores(1, wait) for wait in waits[1:]],
}
title = payments.title("A score that may wait sees far more", "Average precision, by the wait")
canvas, axes = plots.figure(title, height=3)
waited = {}
for (name, later), style in zip(by_wait.items(), ("o-", "s--", "^:"), strict=True):
    waited[name] = [average_precision(test["label"], each) for each in (scores[name], *later)]
    axes.plot(waits, waited[name], style, label=name)
axes.set(xlabel="days that the score waits", ylabel="test average precision", xticks=waits)
axes.set_ylim(bottom=0)
axes.legend(loc="lower right")
plots.show(canvas, f"{title}. A line for the GNN, and two for XGBoost with hand-made totals.")

# %% tags=["claims"]
assert waited["GNN, 2-hop"] == sorted(waited["GNN, 2-hop"])
assert (
    waited["GNN, 2-hop"][-1]
    > max(waited["GNN, 2-hop"][0], waited["XGBoost, 1-hop totals"][-1]) + 0.1
)

# %% [markdown] tags=["bank"]
# **On the simulated bank** waiting pays, and after six days the two-hop models are well ahead,
# learnt or hand-made. The price is that the money has gone further by the time that anyone looks.

# %% [markdown]
# ## On real data
#
# The package's **temporal network** is this one, enlarged: three hops, four windows, and
# **attention**, a learnt weighting of the latest messages. `fraudlab train --model temporal` blends
# its score with XGBoost's, and a mapping's
# [`review_every`](../docs/networks.md#an-end-of-day-review) lets it wait.
#
# Real laundering labels are not public. **Bitcoin OTC** has the same form: real traders' ratings of
# each other, with direction and time. Will this rating be negative? A `Ladder` trains several
# models on one split, with the same inputs.

# %%
from fraudlab.datasets import public
from fraudlab.datasets.bitcoin_otc import read_bitcoin_otc
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.settings import Settings
from fraudlab.pipeline.split import split_by_time

real = {}
if path := public.find("bitcoin_otc"):
    ratings = read_bitcoin_otc(path)
    starts = (ratings.clock[int(share * len(ratings))] for share in (0, 0.7, 0.85))
    brief = TrainingSettings(most_steps=80)
    settings = Settings(model="history", seed=seed, device=device, training=brief)
    ladder = Ladder.of(ratings, split_by_time(ratings, *starts, seed=seed), settings)
    fitted = {"history": ladder.fit("history").test, "blend": ladder.fit("temporal").test}
    real = ladder.compare(fitted, against="history")
    print(f"XGBoost with history features: {ladder.compare(fitted)['history']}")
    print(f"Gain from the temporal network: {real['blend']:+.3f}")
else:
    print("To run this section: fraudlab data get bitcoin_otc")

# %% tags=["claims"]
assert not real or -0.01 < real["blend"].value < 0.05

# %% [markdown]
# The gain is far smaller there, and some of it may come from blending two models, not from the
# graph. Known bad ratings of a trader, one hop away, already say much.
# [Performance](../docs/performance.md#the-temporal-network) has the results on laundering data that
# others simulated.
#
# ## The answer
#
# Yes, if its messages keep their direction and their time. Running totals make that cheap, and each
# hop follows the money one account further. Expect a gain where the evidence really is several hops
# away, and more if the score may wait. The gain is owed to the hops, which XGBoost can be given
# too.
#
# ## When not to use this
#
# - **When you know the pattern.** Hand-made two-hop totals may do as well, and are easier to
#   explain to a regulator.
# - **When the chain leaves your bank.** You cannot follow money through transfers that you never
#   see.
# - **With labels from a rule.** Real AML labels are mostly past alerts that someone confirmed. A
#   model trained on them learns the old rules' blind spots too.

# %% [markdown] tags=["quiz"]
# Q: Each account in a graph has the same features, one payer and one payee. How many layers does a
#   plain GNN need to find the cycles of length three?
# - Three, one for each transfer
#   Why: The message does come back, but the account cannot tell that it is its own.
# - Six, to go round in both directions
#   Why: Every account still hears the same as every other.
# + No number will do
#   Why: All accounts keep equal vectors. An ego ID breaks the tie.
#
# Q: A shop took 100,000 payments in the window, and a florist took three. What does it cost to read
#   their totals?
# + The same for both
#   Why: Each is two look-ups in the running totals, and a subtraction.
# - Far more for the shop, unless we sample
#   Why: That holds for a list of edges. Running totals add up each message only once.
# - Far more for the florist
#   Why: A short stretch has a start and a stop like any other.
#
# Q: A model has three hops, and each also reads the next two days. When can its score be ready?
# - At once, as no label is used
#   Why: The transfers themselves have yet to happen.
# - After two days
#   Why: A neighbour two days ahead has read two days beyond itself.
# + After six days
#   Why: Each hop reaches two days further.

# %% [markdown]
# ## Further reading
#
# - Egressy et al., [Provably Powerful Graph Neural Networks for Directed
#   Multigraphs](https://arxiv.org/abs/2306.11586) (AAAI 2024).
# - Kumar et al., *Edge Weight Prediction in Weighted Signed Networks* (ICDM 2016): Bitcoin OTC.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Fans, cycles and layering (5 minutes): Laundering shows in the route that money takes, and
#   honest money makes the same shapes.
# - What plain message passing cannot see (15 minutes): Direction needs messages sent both ways and
#   kept apart. Cycles need a mark on the node being scored.
# - From running totals to messages (16 minutes): A window's sum is one running total less another.
#   A history feature is message passing with a fixed message.
# - Build the network (18 minutes): A hop writes a learnt message, and reads its totals. Each hop
#   follows the money one account further back.
# - What is a hop worth? (5 minutes): The second hop lifts the network far above history features.
#   Hand-made totals gain from it too.
# - Which transfers does it catch? (3 minutes): The gain is in a scheme's later steps. Its first
#   transfer has no past to read.
# - What is a day's wait worth? (5 minutes): A score that waits may read later transfers. Count the
#   wait over all the hops.
# - On real data (3 minutes): On Bitcoin OTC the gain is small.
# - The answer (5 minutes): A GNN can follow money if its messages keep their direction and time.
# ### Misconceptions
# - *"With enough layers, a GNN can learn any pattern."* The hexagon and the triangles get the same
#   vectors after any number.
# - *"Reading later transfers is always a leak."* It is a leak only if the score is claimed before
#   they happen. The last figure counts the wait.
# - *"Only a network can use two hops."* The hand-made totals do too, given someone who knows what
#   to count.
# ### Discussion
# - You launder money, and know of this model. What do you change? *Listen for:* waiting longer than
#   the window, reusing old counterparties, and passing through another bank; and what each costs.
# - How long should your own alerts wait? *Listen for:* whether the aim is to stop the money or to
#   report it, and the legal deadline for a report.
# ### What to cut
# - The exercise "send both ways": type it together (4 minutes).
# - Which transfers does it catch? (3 minutes).
# - On real data (3 minutes).
