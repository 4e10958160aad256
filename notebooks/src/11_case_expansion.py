# %% [markdown]
# # 11 · Case expansion
#
# > "An alert gives me two or three names. I then spend the afternoon clicking through their
# > accounts, addresses and payees to find who else is involved. Can the graph do the clicking?"
#
# A **case** is the set of nodes that belong to one investigation. Its **core** is the few that
# opened it, and **case expansion** is finding the rest. The bank's closed cases, whose members are
# known, give us something to learn from and to test on.
#
# After this lesson you will be able to:
#
# - test an investigator's hunch before building on it;
# - frame the task so that it works for a case that no model has seen;
# - compute personalised PageRank around a core without visiting the whole graph, and tune it;
# - train a ranker, and use it to turn any core into a ranked, drawn case.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for XGBoost and intervals, and
# [lesson 03](03_tabular_to_graph.ipynb) for nodes, edges and degree.
# **Time:** 75 minutes, with half a minute of computing.

# %% tags=["parameters"]
data = "simulated"  # or the folder of the contest's files
rows = 300_000  # the bank's size, as in other lessons: this graph has 2 nodes for every 15 rows
nodes = None  # or give the graph's size directly
seed = 0
device = "auto"

# %%
import networkx as nx
import numpy as np
import polars as pl
from scipy import sparse

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import public
from fraudlab.datasets.amlsim import read_amlsim
from fraudlab.datasets.bank.cases import simulate_cases
from fraudlab.datasets.contest import read_contest
from fraudlab.datasets.investigation import RELATIONS, split_cases
from fraudlab.evaluation import compare
from fraudlab.cases.evaluation import best_cutoff, compare_expansions, tally
from fraudlab.cases.features import candidate_features, own_features
from fraudlab.cases.graphs import ROLES, best_first, case_graphs
from fraudlab.graphs.pagerank import TOLERANCE, Links, Walk, overlap, pagerank, within_two_hops
from fraudlab.hardware import describe_hardware
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.pipeline.expansion import labelled_candidates, train_expander, tune_walk
from fraudlab.pipeline.revealed import rank_accounts, reveal
from fraudlab.plots.cases import draw_case

nodes = rows * 2 // 15 if nodes is None else nodes
graph = simulate_cases(nodes, seed) if data == "simulated" else read_contest(data)
links = Links.of(graph)  # every edge, both ways, arranged for finding neighbours
split = split_cases(graph.members, seed=seed)
print(describe_hardware(device))
print(f"{graph.nodes.height:,} nodes and {graph.edges.height:,} edges")
for name, part in vars(split).items():
    cases, core = part["case"].n_unique(), part["core"].sum()
    sizes = f"{core / cases:.1f} core nodes and {(part.height - core) / cases:.1f} others"
    print(f"{name:<11}{cases:>5} cases, with on average {sizes}")

# %% [markdown]
# ## The graph and its cases
#
# This graph is not the one of cards and merchants. It is simulated, in the layout of a contest that
# Oracle Labs and NECSTLab ran in 2020. Customers hold accounts and have addresses. A **derived
# entity** is a name read off a document, and an **external entity** is a person or firm at another
# bank. Transfers are small, medium or large, and similar names are joined by a weak, medium or
# strong match.
#
# Our cases are mule rings (accounts that pass stolen money among them), synthetic identities
# (invented customers) and chains of shell companies (firms that exist only to pass money on). The
# people in them also have families, former addresses, namesakes and honest dealings, and their
# victims pay them. Here is one closed case, with the neighbours of its core.

# %%
sizes = split.training.group_by("case").len()
typical = sizes.sort((pl.col("len").cast(int) - 13).abs(), "case")["case"][0]  # about 13 nodes
closed = split.training.filter(case=typical)
beside = links.matrix()[closed.filter("core")["node"].to_numpy()].indices
others = pl.DataFrame({"node": np.setdiff1d(beside, closed["node"])[:30]}, {"node": pl.Int64})
drawn = pl.concat([closed, others], how="diagonal").with_columns(pl.col("core").fill_null(False))
canvas, axes = plots.figure("Being next to the core does not put a node in the case", height=4.4)
draw_case(axes, graph, drawn.with_columns(chosen=False), truth=closed["node"])
plots.show(canvas, "A small graph. Ringed nodes are in the case; many next to its core are not.")

# %% tags=["claims"]
assert others.height >= 3

# %% [markdown]
# ## Test the hunch first
#
# Many names in `graph.nodes` look like keyboard noise, and an investigator suggests that criminals
# type these. Call a name gibberish if none of its words occurs in any other name. Then, for the
# three kinds of node that have a name, count how often each sort is in a training case.

# %%
is_party = pl.col("organisation").is_not_null()  # a person or a firm, not an account or address
parties = graph.nodes.with_row_index("node").filter(is_party)
words = parties.select("node", word=pl.col("name").str.split(" "))
words = words.explode("word", empty_as_null=True)  # one row per word
familiar = words.filter(pl.col("word").is_duplicated())["node"]
parties = parties.with_columns(
    gibberish=~pl.col("node").is_in(familiar.implode()),
    in_case=pl.col("node").is_in(split.training["node"].implode()),
)

# %%
pooled = pl.concat([parties.with_columns(kind=pl.lit("all three")), parties.cast({"kind": str})])
rates = pooled.sort("kind", "gibberish").pivot(
    "gibberish", index="kind", values="in_case", aggregate_function="mean"
)
share = pooled.group_by("kind").agg(pl.mean("gibberish").alias("share gibberish"))
rates = rates.rename({"false": "in a case if readable", "true": "in a case if gibberish"})
rates.join(share, "kind", maintain_order="left").with_columns(pl.col(float).round(3))

# %% tags=["claims"]
readable, gibberish = rates.drop("kind").to_numpy().T
assert readable[0] > 1.3 * gibberish[0]
per_kind = parties.group_by(pl.col("kind").cast(str)).agg(pl.col("gibberish").sum()).sort("kind")
noise = np.sqrt(readable[1:] * (1 - readable[1:]) / per_kind["gibberish"].to_numpy())
assert (np.abs(readable[1:] - gibberish[1:]) < 3 * noise).all()

# %% [markdown]
# The first line seems to say that the hunch is backwards, and that gibberish marks the innocent.
# But within each kind, the gap shrinks to what chance could give. Customers are the likeliest to be
# in a case and the least likely to have such a name, so in the pooled figure the name stands in for
# the kind of node. In our bank, some source systems scramble names for privacy.
#
# ## A class per case cannot work
#
# Each node in a case has a case number, so it is tempting to train a classifier to predict it. That
# can score well on held-out nodes, but real life holds out whole cases.

# %%
shuffled = graph.members.sample(fraction=1, shuffle=True, seed=seed)
held = split.test.height
splits = {"nodes": (shuffled[held:], shuffled[:held]), "cases": (split.training, split.test)}
seen = {}
for name, (trained_on, tested_on) in splits.items():
    seen[name] = tested_on["case"].is_in(trained_on["case"].implode()).mean()
    print(f"Holding out {name}: {seen[name]:4.0%} of test nodes have a class seen in training")

# %% tags=["claims"]
assert seen["nodes"] > 0.95
assert seen["cases"] == 0

# %% [markdown]
# A classifier has no output for tomorrow's case. Nor will a fraud score do, since it cannot say
# whose case a node belongs in.
#
# So we score **pairs**: given this core, does that node belong with it? What is learnt about pairs,
# such as how much a shared address is worth, carries over to any case. Each method will
# rank nodes around a core, and a **cutoff** turns the ranking into a choice: it sets the lowest
# score to accept, and the largest number of nodes to take. Cutoffs are set on the validation cases,
# and methods are judged on the test cases.
#
# ### Exercise: pool the F1 (5 minutes)
# `chosen` and `wanted` are lists with one set of nodes per case: those that a method chose, and the
# true members, cores left out. Return **F1**, the harmonic mean of precision and recall. Add up
# each count over all the cases before dividing. A node is right only in its own case.
#
# $$F_1 = \frac{2 \cdot \text{right}}{\text{chosen} + \text{wanted}}$$


# %% tags=["exercise"]
def pooled_f1(chosen, wanted):
    # HINT: `len(a & b)` counts the right choices of one case.
    # BEGIN SOLUTION
    right = sum(len(a & b) for a, b in zip(chosen, wanted, strict=True))
    return 2 * right / (sum(map(len, chosen)) + sum(map(len, wanted)))
    # END SOLUTION


pooled_f1 = check(pooled_f1)

# %% [markdown]
# ## Everything within two hops
#
# The simplest expansion is a button that opens every neighbour of the core, and then theirs.

# %%
chosen = {"two hops": within_two_hops(links, split.test)}
sets = []
for table in (chosen["two hops"], split.test.filter(~pl.col("core"))):
    nodes_of = dict(table.group_by("case").agg("node").rows())
    sets.append([set(nodes_of.get(case, [])) for case in split.test["case"].unique().sort()])
counts = tally(chosen["two hops"], split.test)  # per case: chosen, wanted and right
recall = counts["right"].sum() / counts["wanted"].sum()
print(f"F1 {pooled_f1(*sets):.3f}, finding {recall:.0%} of the wanted nodes")
print(f"Chosen per case: median {counts['chosen'].median():.0f}, most {counts['chosen'].max():,}")

# %% tags=["claims"]
assert np.isclose(pooled_f1(*sets), compare_expansions(chosen, split.test)["two hops"].value)
assert counts["chosen"].max() > 4 * counts["chosen"].median() > 20 * counts["wanted"].mean()
assert counts["right"].sum() < 0.7 * counts["wanted"].sum()

# %% [markdown]
# It is both too wide and too narrow. One transfer to a **hub**, a node with very many edges, drags
# in everyone else who paid it. Yet from one mule to another is three hops: to their account, to the
# other's account, and to its holder.
#
# **Neighbourhood overlap** cures the first fault, though it still stops at two hops. A node scores
# 1 for each edge to the core. For each neighbour that it shares with the core it adds 1 divided by
# that neighbour's degree, so a shared hub is worth almost nothing.
#
# ## Personalised PageRank
#
# Put a walker on one case's core. At each step it follows a random edge or, with the chance
# `restart`, jumps back to the core. A node's **personalised PageRank** is the share of time that
# the walker spends there. It reaches any distance, adds up every route, and thins out at hubs. In
# the drawing, the orange node is the core.

# %%
tiny = nx.Graph([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4), (0, 5)])
tiny.add_edges_from((5, leaf) for leaf in range(6, 12))
known = nx.pagerank(tiny, alpha=0.7, personalization={0: 1}, tol=1e-9)
places = {0: (0, 0), 1: (-1, 0.6), 2: (-1, -0.6), 3: (-2, 0), 4: (-3, 0), 5: (1.2, 0)}
places |= {leaf: (2.5, (leaf - 8.5) / 2.5) for leaf in range(6, 12)}
canvas, axes = plots.figure(
    "The walk favours nodes with several routes, and thins out beyond a hub"
)
areas, colors = [4_000 * known[n] for n in tiny], [plots.FRAUD] + [plots.CARD] * 11
nx.draw(tiny, places, axes, node_size=areas, node_color=colors, edge_color=plots.MUTED)
for node, (x, y) in places.items():
    axes.text(x, y + 0.05 + known[node] ** 0.5 / 2.2, f"{known[node]:.3f}", ha="center", size=9)
plots.show(
    canvas,
    "A core with a tight group on one side and a hub on the other. Two hops out, the node in the "
    "group has several times the PageRank of a node beyond the hub.",
)

# %% tags=["claims"]
assert known[3] > 3 * known[6]

# %% [markdown]
# ### Exercise: walk and restart (8 minutes)
# `adjacency` is a square NumPy array, with 1 at `[a, b]` and `[b, a]` where an edge joins those
# nodes. Every node has an edge. `start` has each node's share of the walker at first, which is 0
# outside the core. Repeat `steps` times: every node deals its share out equally along its edges,
# the result is scaled by `1 - restart`, and `restart * start` is added. Return the final shares.


# %% tags=["exercise"]
def walk_with_restart(adjacency, start, restart, steps):
    # HINT: `(share / degree) @ adjacency` is one step of the walk.
    # BEGIN SOLUTION
    share, degree = start, adjacency.sum(1)
    for _ in range(steps):
        share = (1 - restart) * (share / degree) @ adjacency + restart * start
    return share
    # END SOLUTION


walk_with_restart = check(walk_with_restart)

# %%
by_hand = walk_with_restart(nx.to_numpy_array(tiny), np.eye(12)[0], restart=0.3, steps=50)
print(by_hand.round(3))

# %% tags=["claims"]
assert np.allclose(by_hand, [known[node] for node in tiny], atol=1e-5)

# %% [markdown]
# Those are NetworkX's numbers from the drawing. But each step visits every edge in the bank, for
# each case, to move shares that are nearly all tiny. The **push** method moves a node's share only
# if it is at least a **tolerance** times the node's degree, and leaves the rest waiting. Its cost
# depends on that tolerance and not on the size of the graph.
#
# In SciPy's sparse arrays, `.data` has the entries that are not zero and `.indices` their columns.
# With one row per case, all the cases go at once.

# %% tags=["from-package"]
from fraudlab.graphs.pagerank import push

# %%
adjacency, start = nx.to_numpy_array(tiny), sparse.csr_array(np.eye(12)[:1])
degree = adjacency.sum(1)
steps = sparse.csr_array(adjacency / degree[:, None])
pushed = {each: push(start, steps, 0.3, each * degree).toarray()[0] for each in (0.1, 1e-5)}
for tolerance, shares in pushed.items():
    print(f"tolerance {tolerance:<6}", shares.round(3))

# %% tags=["claims"]
assert not pushed[0.1][6:].any()
assert np.allclose(pushed[1e-5], by_hand, atol=1e-3)

# %% [markdown]
# With a coarse tolerance the walk never gets past the hub, and with a fine one it gives your
# answer. What does a coarse one cost on the bank's graph?

# %%
plain = {}
for tolerance in (TOLERANCE, TOLERANCE / 20):
    scored = pagerank(links, split.validation, Walk(), tolerance)
    reached = scored.height / scored["case"].n_unique()
    plain[tolerance] = best_cutoff(scored, split.validation)[1]
    print(f"tolerance {tolerance:.0e}: {reached:6,.0f} nodes a case, F1 {plain[tolerance]:.3f}")

# %% tags=["claims"]
assert np.ptp(list(plain.values())) < 0.01

# %% [markdown]
# The far nodes were never going to be chosen, so the coarse tolerance loses next to nothing.
#
# A baseline deserves the tuning that we would give a model of our own. `tune_walk` tries other
# values for three things: the restart, a weight on each relation, and a penalty for hubs, which
# divides each score by a power of the node's degree. It keeps whatever raises F1 on the validation
# cases.

# %%
walk = tune_walk(links, split.validation)
print(f"restart {walk.restart}, scores divided by degree ** {walk.hub_penalty}")
weights = dict(zip(RELATIONS, walk.weights, strict=True))
weights

# %% tags=["claims"]
assert weights["large transfer"] >= 4 * weights["small transfer"]
assert min(weights["medium match"], weights["strong match"]) >= 4 * weights["weak match"]

# %% [markdown]
# The tuned walker follows large transfers and close matches, and mostly passes over small transfers
# and weak matches.
#
# ## Rank the candidates
#
# Our walker cannot tell a transfer into a core account from one out of it, nor a company from a
# person. XGBoost can. It need not score the whole bank: PageRank proposes a short list of
# **candidates**, and XGBoost, the *ranker*, puts it in order. What the list leaves out is lost for
# good, so measure that first.

# %%
walked, ceiling = pagerank(links, split.validation, walk), {}
for most in (20, 40, 80, 160):
    counts = tally(best_first(walked, most), split.validation)
    ceiling[most] = counts["right"].sum() / counts["wanted"].sum()
    print(f"{most:>4} candidates a case hold {ceiling[most]:.0%} of the wanted nodes")

# %% tags=["claims"]
assert 0.6 < ceiling[80] < 0.85
assert ceiling[160] - ceiling[80] < 0.1

# %% [markdown]
# We take 80, as doubling the work again would find fewer than ten more in a hundred. Some members
# are tied to their case only by cash or through another bank, where we have no edge. Those still
# count as misses.
#
# `case_graphs` cuts out a small graph per case, of its core and candidates. Each edge runs both
# ways, and has a **role** at the node where it arrives: its relation and, for a transfer, whether
# the money came in to that node or went out. The features say how the core reaches a candidate,
# role by role.
#
# ### Exercise: sum the neighbours by role (8 minutes)
# `values` has a number for each node. Edge `i` carries the value of node `source[i]` to node
# `target[i]`, in the role `role[i]`. Return an array [nodes, `num_roles`] with the sum of what
# arrives at each node in each role. Several edges may share a target and a role. Given 1 for the
# core and 0 elsewhere, this counts each node's edges from the core.


# %% tags=["exercise"]
def sum_by_role(values, source, target, role, num_roles):
    # HINT: `np.add.at(sums, (rows, columns), amounts)` adds even where a place repeats.
    # BEGIN SOLUTION
    sums = np.zeros((len(values), num_roles))
    np.add.at(sums, (target, role), values[source])
    return sums
    # END SOLUTION


sum_by_role = check(sum_by_role)

# %%
graphs = {name: case_graphs(graph, links, part, walk) for name, part in vars(split).items()}
training = graphs["training"]
is_core, belongs = training.rows["core"].to_numpy(), training.labels(split.training)
from_core = sum_by_role(is_core, *training.edges.to_numpy().T, len(ROLES))
reached_by = {role: ~is_core & (from_core[:, at] > 0) for at, role in enumerate(ROLES)}
inside = {role: belongs[reached].mean() for role, reached in reached_by.items()}
canvas, axes = plots.figure("One hop from the core can mean a great deal or almost nothing")
plots.bars(axes, inside, "share of candidates in the case, by their edge from the core", ".0%")
plots.show(
    canvas, "Bars by role. Close names and large transfers in far outdo weak and small ones."
)

# %% tags=["claims"]
from fraudlab.cases.features import path_features

assert np.allclose(from_core, path_features(links, training).select(r"^one step.*$")[:, :-1])
small_or_weak = max(inside["small transfer in"], inside["small transfer out"], inside["weak match"])
assert min(inside["large transfer in"], inside["strong match"]) > 2 * small_or_weak

# %% [markdown]
# So a candidate that received a large transfer from the core is often in the case, and one that
# sent it a small one seldom is. `candidate_features` repeats your sum for two and three steps, and
# adds each node's PageRank, degrees and own record. *XGBoost with paths* gets these columns, none
# of which names a node or a case. As a graph-free baseline, a second XGBoost model gets only the
# records: kind, size, and whether the name resembles one in the core. That baseline is flattered,
# since the graph found its candidates. Every method scores the validation cases, to set its cutoff,
# and the test cases.

# %%
judged = split.validation, split.test
scored = {
    "overlap": [overlap(links, cases) for cases in judged],
    "plain PageRank": [pagerank(links, cases, Walk()) for cases in judged],
    "tuned PageRank": [pagerank(links, cases, walk) for cases in judged],
}
describers = {
    "XGBoost, records only": lambda each: own_features(graph, each),
    "XGBoost, with paths": lambda each: candidate_features(graph, links, each),
}
for name, describe in describers.items():
    columns = {part: describe(each) for part, each in graphs.items()}
    train = labelled_candidates(training, columns["training"], split.training)
    validate = labelled_candidates(graphs["validation"], columns["validation"], split.validation)
    ranker = fit_xgboost(train, validate, seed=seed, device=device)
    scored[name] = [graphs[p].scored(predict(ranker, columns[p])) for p in ("validation", "test")]

# %%
for name, (on_validation, on_test) in scored.items():
    chosen[name] = best_cutoff(on_validation, split.validation)[0].apply(on_test)
level = compare_expansions(chosen, split.test)
gain = compare_expansions(chosen, split.test, against="tuned PageRank")
title = "Tuning lifts PageRank, and a ranker that reads the paths lifts it again"
canvas, (left, right) = plots.figure(title, 2, sharey=True)
plots.intervals(left, level, "F1 on the test cases")
plots.intervals(right, gain, "gain over tuned PageRank", gains=True)
for axes in (left, right):
    axes.margins(x=0.1)
plots.show(canvas, "F1 with 95% intervals. Two hops is last by far, and XGBoost with paths first.")
counts = tally(chosen["XGBoost, with paths"], split.test).drop("case").mean()
taken, wanted, found = counts.row(0)
print(f"In the average case the ranker takes {taken:.1f} nodes, and {found:.1f} are right.")
print(f"It misses {wanted - found:.1f}.")

# %% tags=["claims"]
assert gain["XGBoost, with paths"].low > 0.01
assert gain["plain PageRank"].high < 0
assert gain["XGBoost, records only"].high < 0
assert level["two hops"].high < min(each.low for each in list(level.values())[1:])
assert 0.35 < found / taken < 0.65
assert found / wanted < 0.5

# %% [markdown]
# The intervals resample whole cases. The ranker's lead over tuned PageRank is clear, but roughly
# half of its choices are wrong, and it misses more than half of the case. This is a reading list
# for an investigator, and no ground for closing anyone's account.
#
# ### Stretch: find the best threshold (10 minutes)
# A threshold chooses every candidate whose `score` is at least that high. Try each score as the
# threshold, and return the one with the best F1. `best_cutoff` does this with one sort: do the
# same. The scores are distinct, `right` is true for the candidates that belong, and `num_wanted`
# also counts the members that never became candidates.


# %% tags=["exercise"]
def threshold_with_best_f1(score, right, num_wanted):
    # HINT: Sort by falling score. `cumsum` then counts the right choices among the first k.
    # BEGIN SOLUTION
    order = np.argsort(-score)
    f1 = 2 * right[order].cumsum() / (np.arange(1, len(score) + 1) + num_wanted)
    return score[order][f1.argmax()]
    # END SOLUTION


threshold_with_best_f1 = check(threshold_with_best_f1)

# %% [markdown]
# ## Expand a case of your own
#
# `train_expander` packs up the walk, the ranker and the cutoff. `expand` takes the ids of any
# nodes. We give it the core of the first test case of ordinary size; try your own in `core_ids`.

# %%
expander = train_expander(graph, split, walk, seed=seed, device=device)
ordinary = split.test.filter(pl.len().over("case").is_between(10, 16))
core_ids = graph.nodes["id"].gather(ordinary.filter("core", case=ordinary["case"][0])["node"])

# %%
case = expander.expand(core_ids.to_list())
opened = graph.members.join(case.filter("core"), "node", "semi").filter("core")
truth = graph.members.join(opened, "case", "semi")["node"]  # empty if no closed case had this core
canvas, axes = plots.figure("From a core to a case: the first 20 candidates, by rank", height=4.6)
draw_case(axes, graph, case.head(len(core_ids) + 20), truth)
plots.show(canvas, "A core and its numbered candidates. Rings mark those in the closed case.")
case.head(10).select("rank", "id", "kind", "name", pl.col("score").round(2), "chosen")

# %% tags=["claims"]
packaged = {"packaged": expander.cutoff.apply(expander.score(split.test))}
assert compare_expansions(packaged, split.test)["packaged"] == level["XGBoost, with paths"]

# %% [markdown]
# ## An outside check
#
# We wrote this bank, so try the idea on IBM's AMLSim, which marks the accounts that launder money
# but has no cases. We reveal 30% of them as one large core and rank all the other accounts, by
# average precision.
#
# XGBoost learns to tell the revealed accounts from the rest, so no hidden label is used. It gets an
# account's own transfers, and then also its nearness to the core. That is computed out of fold,
# from other members of the core, so that an account is not near the core merely by being in it.

# %%
if path := public.find("amlsim"):
    amlsim = read_amlsim(path)
    revealed = reveal(amlsim.accounts["label"], share=0.3, seed=seed)
    scores = rank_accounts(amlsim, revealed, seed, device)
    ranked = {name.replace("trees", "XGBoost"): each[~revealed] for name, each in scores.items()}
    label, account = amlsim.accounts.filter(~revealed).select("label", "account")
    outside = compare(label, ranked, account)
    lead = compare(label, ranked, account, against="XGBoost, own transfers")
    print(f"{'by chance':<24}{label.mean():.3f}")
    for name in ranked:
        print(f"{name:<24}{outside[name]}   against own transfers {lead[name]:+.3f}")
else:
    print("To run this section: fraudlab data get amlsim")

# %% tags=["claims"]
if path:
    assert outside["two hops"].value < label.mean() + 0.02
    assert outside["tuned PageRank"].low > 3 * label.mean()
    assert lead["tuned PageRank"].high < -0.15
    assert 0 < lead["XGBoost, with nearness"].value < 0.06

# %% [markdown]
# Two hops from so large a core is no better than chance. PageRank is far better, yet loses to
# XGBoost on an account's own transfers, because AMLSim's launderers behave oddly in plain sight.
# Nearness adds a few hundredths to that.
#
# ## The answer
#
# It can do the first pass. Let a tuned, local PageRank propose candidates, and let XGBoost, trained
# on closed cases, rank them. That beats both the two-hop button and PageRank alone on cases never
# seen, and leaves the judging to the investigator. [Lesson 11b](11b_case_networks.ipynb) asks
# whether embeddings and GNNs rank the same candidates better.
#
# If you have the contest's files, `fraudlab run 11 -p data FOLDER` runs this lesson on them, and
# [the manual](../docs/investigations.md#case-expansion) gives their layout. That run has not been
# made for this course.
#
# ## When not to use this
#
# - **You have few closed cases.** Use PageRank, with weights chosen by an investigator.
# - **Your graph has changed since the cases closed.** Ours is one snapshot without dates, so we
#   split cases at random. With dates, split by time and give each case the graph as it stood when
#   it opened. Edges that an investigator added would give the answer away.
# - **Closed cases were built with the two-hop button.** The ranker will learn the button, and F1
#   will reward it for that.
# - **You want to act without review.** Victims, relatives and landlords are all near the core.

# %% [markdown] tags=["quiz"]
# Q: Ann shares a house with the core, and only they live there. Bob shares three payees with the
#   core, each paid by a thousand accounts. Whom does neighbourhood overlap rank higher?
# + Ann, since a shared neighbour is divided by its degree
#   Why: The house has degree 2 and gives Ann a half. Bob gets three thousandths.
# - Bob, since he has three shared neighbours to her one
#   Why: Each of his is divided by a thousand. Counting them alike lets hubs flood the list.
# - Neither, since both of them are two hops from the core
#   Why: Both are two hops away, but overlap also weighs the node in between.
#
# Q: PageRank's candidates hold 60 of 100 wanted nodes. A perfect ranker chooses those 60 and
#   nothing else. What is its F1?
# - 0.60
#   Why: That is the recall. The precision is 1, and F1 combines the two.
# + 0.75
#   Why: F1 is twice 60, divided by 60 chosen plus 100 wanted.
# - 1.00
#   Why: That forgets the 40 members that never became candidates.
#
# Q: A colleague trains a classifier to predict each node's case number, holds out a fifth of the
#   nodes, and gets 90% right. How will it do on a case opened tomorrow?
# - About as well, since it never saw the held-out nodes
#   Why: The held-out nodes were new, but their cases were not.
# - A little worse, since tomorrow's case has a small core
#   Why: The size of the core is not the trouble: the classifier has no output for this case.
# + It cannot name that case, which is none of its classes
#   Why: Hold out whole cases, and score pairs of a core and a node.

# %% [markdown]
# ## Further reading
#
# - Oracle Labs and NECSTLab, [Graph ML Challenge: Automatic Graph
#   Expansion](https://github.com/AlbertoParravicini/high-performance-graph-analytics-2020/tree/main/track-ml)
#   (2020): the task, its files and its measure.
# - Andersen, Chung and Lang, *Local Graph Partitioning using PageRank Vectors*, FOCS 2006: the push
#   method.
# - IBM, [AMLSim](https://github.com/IBM/AMLSim).

# %% [markdown] tags=["teaching"]
# ### Plan
# - The graph and its cases (5 minutes): A case's members lie among customers, accounts, addresses
#   and similar names. Being next to its core does not put a node in the case.
# - Test the hunch first (10 minutes): Test a hunch before building on it, and within each kind of
#   node. In a pooled rate, a sign can merely stand in for the kind.
# - A class per case cannot work (10 minutes): Tomorrow's case is a class that no classifier has
#   seen. Score pairs of a core and a node, and hold out whole cases.
# - Everything within two hops (5 minutes): Opening every neighbour's neighbours is too wide at
#   hubs, and too narrow for members three hops away.
# - Personalised PageRank (15 minutes): A walker that restarts at the core adds up every route and
#   thins out at hubs. Pushing only the large shares keeps it local.
# - Rank the candidates (15 minutes): PageRank proposes a short list, and XGBoost reads the paths
#   and puts it in order. What the list leaves out is lost for good.
# - Expand a case of your own (5 minutes): Any few nodes can be a core. The result is a reading list
#   for an investigator, with many wrong names in it.
# - An outside check (5 minutes): On AMLSim, nearness to known launderers adds only a little to
#   XGBoost on an account's own transfers.
# - The answer (5 minutes): The graph can do the first pass: a tuned walk proposes, XGBoost ranks,
#   and the investigator judges.
# ### Misconceptions
# - *"A neighbour of the core is probably in the case."* It depends on the edge. The bars by role
#   show that small transfers and weak matches seldom lead to a member.
# - *"A finer tolerance gives a better expansion."* It reaches many times as many nodes for about
#   the same F1, since the far ones are never chosen.
# - *"A better ranker would find the whole case."* It sees only the candidates, and the printed
#   shares show how many members those leave out.
# ### Discussion
# - F1 prices a wrong name and a missed member alike. Would your investigators? *Listen for:*
#   minutes spent reading against an accomplice left at work, harm to the innocent, and setting the
#   cutoff on validation cases for that cost.
# - The labels are the cases as investigators closed them. What might the ranker learn besides
#   crime? *Listen for:* the old tool's reach, where people stopped looking, and true members
#   counted as wrong choices.
# ### What to cut
# - *An outside check*: skip it, as nothing later needs it (5 minutes).
# - *Test the hunch first*: skip it, as nothing later needs it (10 minutes).
# - The *walk and restart* exercise: run it without discussing (8 minutes).
