# %% [markdown]
# # 07 · Entity resolution
#
# > *"Our pay-later loans keep going bad, and each one is a small order by a new customer. I suspect
# > that they are the same few people. Can you tell me who is who?"*
#
# Until now every card and merchant came with an id that we could trust. People do not. **Entity
# resolution** decides which **records** (here, forms filled in at a checkout) describe the same
# person, and groups them into **entities**. It decides what the nodes of your graph are, so no
# later model can undo its mistakes. We use Splink, an open-source library for the job.
#
# After this lesson you will be able to:
#
# - normalise, block, compare, score and cluster records, using no labels;
# - measure the result by pairs and by people, and say what one bad link costs;
# - find fraud that shows in no single record;
# - turn each entity into a small graph.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for precision, recall and average precision,
# and [lesson 03](03_tabular_to_graph.ipynb) for nodes and edges.
# **Time:** 65 minutes, with half a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"
record_count = 20_000

# %%
from dataclasses import asdict

import networkx as nx
import numpy as np
import polars as pl

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank, public
from fraudlab.datasets.bank.records import customer_records
from fraudlab_support.febrl import read_febrl
from fraudlab.evaluation import compare
from fraudlab.evaluation.clusters import cluster_quality
from fraudlab.entities.identity import BLOCKING_RULES, block_numbers, normalise
from fraudlab_support.matching import exact_groups
from fraudlab.hardware import describe_hardware
from fraudlab.entities.linkage import score_pairs
from fraudlab_support.matching import level_weights
from fraudlab.pipeline.resolution import Resolution, entity_graphs, resolve
from fraudlab_support.entity_plots import draw_entity

customers = customer_records(load_bank(data, rows, seed), record_count)
records = customers.records
person, household, evasive = (
    customers.truth[name].to_numpy() for name in ("person", "household", "evasive")
)
pl.Config(tbl_width_chars=110, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
print(describe_hardware(device))
print(f"{len(records):,} records of {len(set(person)):,} people; {evasive.mean():.0%} are evasive")

# %% [markdown]
# ## The records
#
# In a pay-later order, the bank pays the shop and the customer owes the bank. Each order leaves one
# record of the customer's **details**: names, date of birth, national id, email, phone and address.
# The customers are the bank's cardholders and many people with no card. Honest ones mistype, use
# nicknames, marry, move house and live with relatives. **Evasive** ones, or evaders, do not mean to
# pay, and change a few details at each order so as to pass for somebody new. The simulator tells us
# the true `person`, the ground truth, which we use to choose examples and to mark results. The
# method never sees it. Here is one customer of each kind.

# %%
orders = np.bincount(person)[person]
examples = [person[(orders == 5) & (evasive == kind)][0] for kind in (False, True)]
shown = np.concatenate([np.flatnonzero(person == who) for who in examples])
SHOWN = ["given_name", "surname", "date_of_birth", "national_id", "phone", "street"]
records[shown].select(pl.Series("evasive", evasive[shown]), *SHOWN)

# %% [markdown]
# ## Normalise
#
# The web form, the app and the till each punctuate in their own way. To **normalise** is to give
# each value one spelling, so that the differences that remain mean something.
#
# ### Exercise: one spelling for a phone number (4 minutes)
# `phone` is a Polars series of text; return another. Keep only the digits, and of those the last
# ten, which drops a country code. A value with no digits must become null: two empty strings would
# count as a match. As in pandas, the text methods are under `.str`: look at `replace_all`, which
# takes a regular expression, and `tail`. The series' own `replace` swaps whole values.


# %% tags=["exercise"]
def tidy_phone_numbers(phone):
    # HINT: Chain `.str.replace_all(r"\D", "")`, `.str.tail(10)` and `.replace("", None)`.
    # BEGIN SOLUTION
    return phone.str.replace_all(r"\D", "").str.tail(10).replace("", None)
    # END SOLUTION


tidy_phone_numbers = check(tidy_phone_numbers)

# %% [markdown]
# `normalise` does the like for every detail. It writes a date as the year and then the day and
# month in order of size, so it never has to guess what 03/04/1985 means. Now we can look at the
# commonest values of the details that should belong to one person.

# %%
normalised = normalise(records)
commonest = {}
for name in ("national_id", "date_of_birth", "email", "phone"):
    counts = normalised[name].drop_nulls().value_counts(sort=True)
    (value, commonest[name]), runner_up = counts.row(0), counts["count"][1]
    print(f"{name:<15}{value:<16}{commonest[name]:>5} records; the next has {runner_up}")

# %% [markdown]
# These are **placeholders**: what a hurried clerk types to get past a required field. Matching on
# the national id, the obvious way to find a returning customer, would make hundreds of strangers
# into one. Some give themselves away by how they read, such as "N/A" or a row of nines. But a list
# of those is never complete, so we also detect them by what they do: one value turns up under far
# more names, birthdays or records than is usual for that detail. Such a value is blanked (made
# null), unless nearly all its records are one person's.

# %% tags=["from-package"]
from fraudlab.entities.identity import without_placeholders

# %%
details = without_placeholders(normalised)
blanked = (details.null_count() - normalised.null_count()).row(0, named=True)
print("Values blanked:", ", ".join(f"{name} {n}" for name, n in blanked.items() if n))

# %% tags=["claims"]
assert tidy_phone_numbers(records["phone"]).equals(normalised["phone"])
for name, held in commonest.items():
    assert details[name].null_count() - normalised[name].null_count() == held > 300
assert details["street"].null_count() > normalised["street"].null_count()

# %% [markdown]
# It also blanked one real address, a hall of residence, which identifies nobody either.
#
# ## Block
#
# Comparing every record with every other takes time that grows with the square of their number.
# **Blocking** compares only the records within a **block**: those that agree exactly on the details
# named by a **blocking rule**, such as surname and postcode. (These blocks have nothing to do with
# a sampler's.)
#
# ### Exercise: count the pairs (4 minutes)
# `block` is a NumPy array with each record's block number, counted from 0. Return the number of
# pairs of different records that share a block, each pair counted once.


# %% tags=["exercise"]
def pairs_within_blocks(block):
    # HINT: `np.bincount` gives the sizes, and a block of n records has n(n - 1)/2 pairs.
    # BEGIN SOLUTION
    sizes = np.bincount(block)
    return int((sizes * (sizes - 1) // 2).sum())
    # END SOLUTION


pairs_within_blocks = check(pairs_within_blocks)

# %% [markdown]
# A pair that no rule proposes is never scored, and one typing error defeats any single rule. So we
# use many, and take every pair that any of them proposes. `block_numbers` gives up on a block of
# more than 50 records, which keeps the work in proportion to the table. (If one person fills a
# block, each record is compared with a few neighbours instead.) To judge the rules, we list the
# **true pairs**, two records of one person, and see how many each rule proposes.

# %%
numbered = pl.DataFrame({"a": np.arange(len(records)), "person": person})
true_pairs = numbered.join(numbered.rename({"a": "b"}), on="person").filter(
    pl.col("a") > pl.col("b")
)
rules = [rule for rule in BLOCKING_RULES if set(rule) <= set(details.columns)]
found = {}
for rule in rules:
    block = block_numbers(details, rule)
    found[" + ".join(rule)] = (block[true_pairs["a"]] == block[true_pairs["b"]]).fill_null(False)
recall = {name: found[name].mean() for name in list(found)[:6]}
recall[f"any of {len(rules)} rules"] = together = np.any(list(found.values()), axis=0).mean()

canvas, axes = plots.figure(
    "Each rule misses many true pairs, and together they miss few", height=2.8
)
plots.bars(axes, recall, "share of true pairs proposed", ".0%")
axes.xaxis.set_major_formatter("{x:.0%}")
plots.show(canvas, "Bars for six blocking rules, and a clearly longer one for all rules together.")

# %% tags=["claims"]
assert pairs_within_blocks(person) == len(true_pairs)
assert together > 0.95 and max(each.mean() for each in found.values()) < 0.85

# %% [markdown]
# ## Compare and score
#
# A **comparison** sorts a pair into a **level** for each detail: same, similar or different, say.
# The standard model, Fellegi and Sunter's, then asks two questions of each level:
#
# - $m$: how often does it occur when the two records are the same person?
# - $u$: how often when they are different people?
#
# The level's **match weight** is $\log_2(m/u)$, in bits. Each bit doubles the odds of a match, and
# a probability $p$ has odds $p/(1-p)$. Start from the **prior**, the probability that two random
# records match, and take $\log_2$ of its odds. If the details err independently, each one's weight
# is simply added to that. A missing value adds nothing.
#
# ### Exercise: weigh the evidence (5 minutes)
# The NumPy arrays `m` and `u` hold one entry per detail, for the level that a pair reached. `prior`
# is a probability. Return the pair's total weight in bits, the prior included.


# %% tags=["exercise"]
def total_match_weight(m, u, prior):
    # HINT: Turn the prior into odds first: prior / (1 - prior).
    # BEGIN SOLUTION
    return np.log2(prior / (1 - prior)) + np.log2(m / u).sum()
    # END SOLUTION


total_match_weight = check(total_match_weight)

# %%
m, u = np.array([0.8, 0.85, 0.95]), np.array([0.007, 0.002, 0.0001])  # made-up, but typical
for agreed, name in enumerate(["given name", "and surname", "and date of birth"], 1):
    bits = total_match_weight(m[:agreed], u[:agreed], prior=1 / 10_000)
    print(f"{name:<18}{bits:+6.1f} bits: probability {1 / (1 + 2**-bits):.4f}")

# %% [markdown]
# Where do $m$ and $u$ come from, with no labels? Random pairs are nearly all different people, so
# they give $u$. For $m$, Splink takes pairs that agree on one detail, a mixture of matches and
# coincidences, and runs **expectation maximisation**: guess each pair's chance of being a match,
# count the levels weighted by those chances, and repeat. It can learn nothing about the detail that
# chose the pairs, since they all agree on it. So it runs twice: on pairs with the same date of
# birth, and on pairs with the same name.
#
# Below, `settings` holds the comparisons, the blocking rules and the prior, and the two `estimate`
# calls find $u$ and $m$. Splink turns all this into SQL for DuckDB, a database that runs inside
# Python.

# %% tags=["from-package"]
from fraudlab.entities.linkage import fit_linker

# %%
linker = fit_linker(details, seed)
pairs = score_pairs(linker)
every_pair = pairs_within_blocks(np.zeros(len(records), int))
print(f"{len(pairs):,} pairs scored, of {every_pair:,}")

levels = level_weights(linker).drop_nulls()  # a level that the sample never met keeps a default
learnt = dict(zip(levels["detail"] + ": " + levels["level"], levels["weight"], strict=True))
canvas, axes = plots.figure(
    "Agreeing on a rare thing counts most; a new email says little", height=5
)
colors = np.where(levels["weight"] > 0, plots.CARD, plots.LEGITIMATE)
plots.bars(axes, learnt, "match weight in bits", "+.1f", colors)
plots.show(canvas, "A bar per level of each detail: positive if the same, negative if different.")

# %% tags=["claims"]
assert len(pairs) < every_pair / 500
assert learnt["date_of_birth: same"] > learnt["given_name: same"] + 3
assert learnt["email: different"] > max(-3, learnt["date_of_birth: different"] + 2)
assert learnt["national_id: two edits"] > 6

# %% [markdown]
# Nobody told the model that people have several email addresses and one birthday, or that a
# national id with a digit or two changed is strong evidence *for* a match. Levels that few pairs
# reach, such as half an address, are estimated so roughly that they can come out below a complete
# difference. Our comparisons have two refinements. A shared name is weighted by how rare that name
# is. The parts of an address make one comparison, since a street, town and postcode that agree are
# one fact and not three.
#
# Double counting remains between details, however. Relatives share a surname, an address and often
# a phone, and the model adds these up as if they were three coincidences. Here is a typical pair of
# each of three kinds, among those that it calls a match.

# %%
a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
same, likely = person[a] == person[b], (pairs["weight"] > 0).to_numpy()
kinds = {
    "an honest customer": same & ~evasive[a],
    "an evader": same & evasive[a],
    "two housemates": ~same & (household[a] == household[b]),
}
EVIDENCE = ["given_name", "date_of_birth", "national_id", "surname", "address", "phone", "email"]
canvas, panels = plots.figure(
    "Housemates match on what a household shares", 3, 2.8, sharey=True, sharex=True
)
typical = {}
for axes, (name, kind) in zip(panels, kinds.items(), strict=True):
    some = pairs.filter(kind & likely)
    oddness = sum((some[detail] - some[detail].median()).abs() for detail in EVIDENCE)
    pair = typical[name] = some.row(oddness.arg_min(), named=True)
    evidence = {detail: pair[detail] for detail in EVIDENCE}
    colors = [plots.CARD if bits > 0 else plots.LEGITIMATE for bits in evidence.values()]
    plots.bars(axes, evidence, "bits", "+.0f", colors)
    axes.set(title=f"{name}: {pair['weight']:+.0f}", xlim=(-13, 20))
plots.show(canvas, "The evidence in three pairs. The housemates' personal details count against.")
print(f"{kinds['two housemates'][likely & ~same].mean():.1%} of wrong matches are housemates")

# %% tags=["claims"]
assert kinds["two housemates"][likely & ~same].mean() > 0.95
assert sum(typical["two housemates"][name] for name in EVIDENCE[:3]) < 0

# %% [markdown]
# The totals include the prior. Between two records from one household, the shared details say
# nothing, and only the personal ones (the top three) can tell one member from two. So we add a
# **household rule**: a pair is a **link** if its weight is above a threshold, *and* the personal
# details alone do not speak against it. Our threshold is 0 bits, "more likely than not".
#
# ## Cluster
#
# If A is B and B is C, then A is C. Take the records as nodes and the links as edges. The entities
# are that graph's **connected components**: the groups of records that can reach each other along
# links.

# %% tags=["from-package"]
from fraudlab.pipeline.resolution import cluster, personal_weight

# %%
personal = (personal_weight(pairs) >= 0).to_numpy()
links = pairs.filter(likely & personal)
entity = cluster(links, len(records))

# %% [markdown]
# ### Stretch: components by passing messages (10 minutes)
# Link `i` joins records `a[i]` and `b[i]`. Start each of `count` records with its own number, from
# 0. Let both ends of every link take the smaller of their numbers, and repeat until nothing
# changes. Return the numbers as a NumPy array: records that end with the same number are one
# component. This is [lesson 04](04_rgcn.ipynb)'s message passing, with the minimum in place of the
# mean.


# %% tags=["exercise"]
def spread_smallest_number(a, b, count):
    # HINT: `np.minimum.at(number, a, number[b])` copes with a record that has several links.
    # BEGIN SOLUTION
    number, before = np.arange(count), None
    while not np.array_equal(number, before):
        before = number.copy()
        np.minimum.at(number, a, before[b])
        np.minimum.at(number, b, before[a])
    return number
    # END SOLUTION


spread_smallest_number = check(spread_smallest_number)

# %% [markdown]
# ## How good is it?
#
# **Pairwise precision** is the share of pairs inside our entities that are true pairs. **Pairwise
# recall** is the share of true pairs that we put together, and F1 is the harmonic mean of the two.
# Large entities dominate these, so we also count people: resolved **exactly**, **merged** with
# somebody else, or **split** in pieces. For rivals we group by exact agreement: on the national id,
# or, more strongly, by chaining together any records that share an id, an email or a phone.

# %%
# Link each record to the first that has its id, the first with its email, and so on.
shared = [exact_groups(details, [name]) for name in ("national_id", "email", "phone")]
to_first = pl.concat(pl.DataFrame({"a": numbered["a"], "b": first}) for first in shared)
groupings = {
    "same id, placeholders left in": exact_groups(normalised, ["national_id"]).to_numpy(),
    "same id": shared[0].to_numpy(),
    "same id, email or phone": cluster(to_first, len(records)),
    "Splink": cluster(pairs.filter(likely), len(records)),
    "Splink and the household rule": entity,
}
quality = {name: cluster_quality(groups, person) for name, groups in groupings.items()}
pl.DataFrame({"method": name, **asdict(q)} for name, q in quality.items()).with_columns(
    pl.exclude("method").round(3)
)

# %% tags=["claims"]
by_hand = spread_smallest_number(links["a"].to_numpy(), links["b"].to_numpy(), len(records))
assert cluster_quality(by_hand, entity).f1 == 1
careless, by_id, chained, plain, ours = quality.values()
assert careless.precision < 0.2 and by_id.precision > 0.99 and by_id.recall < 0.6
assert plain.merged > 0.1 and ours.merged < plain.merged / 4
assert ours.exact > 0.95 and ours.recall > together
assert ours.f1 > max(0.975, chained.f1 + 0.03, plain.f1 + 0.03)
wrong = likely & personal & ~same
assert (household[a] == household[b])[wrong].mean() > 0.9

# %% [markdown]
# One placeholder ruins the exact match, and without it the id is precise but finds only about half
# of the pairs. Splink alone merges more than one person in ten with a housemate. The household rule
# undoes most of that. What remains is nearly all housemates with a personal detail in common:
# twins, or a son named after his father. Recall is higher than the share of true pairs that
# blocking proposed, because two records that were never compared can be joined through a third.
#
# Would a higher threshold do the household rule's job? First we resolve the records at a range of
# thresholds, with the rule and without.

# %%
thresholds, curves = np.arange(-8, 29, 4), {}
for name, allowed in {"with the household rule": personal, "without": True}.items():
    kept = (pairs.filter((pairs["weight"] > t).to_numpy() & allowed) for t in thresholds)
    curves[name] = [cluster_quality(cluster(each, len(records)), person).exact for each in kept]

# %% [markdown]
# The curves are on the left. On the right is the risk of clustering, which believes every link: we
# add one false link between our two example customers, and count the false pairs that it makes.

# %%
title = "The household rule forgives a low threshold; one bad link merges two people"
canvas, (left, right) = plots.figure(title, 2)
for name, curve in curves.items():
    left.plot(thresholds, curve, "o-", markersize=4, label=name)
left.set(xlabel="threshold in bits", ylabel="share of people resolved exactly")
left.legend()

bad_link = shown[4], shown[5]
two = nx.Graph(links.filter(pl.col("a").is_in(shown), pl.col("b").is_in(shown))["a", "b"].rows())
two.add_edge(*bad_link)
places = nx.spring_layout(two, seed=0)
nx.draw(two, places, right, node_size=90, node_color=plots.CARD, edge_color=plots.MUTED)
nx.draw_networkx_edges(two, places, [bad_link], ax=right, width=2.5, style="dashed")
bridged = pl.concat(
    [links["a", "b"], pl.DataFrame([bad_link], links["a", "b"].schema, orient="row")]
)
added = pairs_within_blocks(cluster(bridged, len(records))) - pairs_within_blocks(entity)
right.set_title(f"One false link (dashed), {added} false pairs")
plots.show(
    canvas,
    "Left: with the household rule most thresholds resolve nearly everyone; without it only high "
    "ones do. Right: two customers' records, joined into one entity by a single dashed link.",
)

# %% tags=["claims"]
ruled, unruled = (np.array(curve) for curve in curves.values())
near = abs(thresholds) <= 4
assert np.ptp(ruled[near]) < 0.03 and (ruled - unruled)[near].min() > 0.05
assert 0 < ruled.max() - unruled.max() < 0.03 and added >= 16

# %% [markdown]
# A much higher threshold does nearly as well as the rule, but finding it took the ground truth. On
# your own records you would have to review a sample of links by eye.
#
# The number of false pairs that a bad link makes is the product of the two entities' sizes, and
# large entities attract more false links, so errors snowball. In a bank the damage is personal too:
# here an honest customer has just inherited an evader's debts. Always look at your largest
# entities, and keep the links so that a merge can be explained and undone.
#
# ## Fraud that only the merged customer shows
#
# Suppose that we audit the loans on the last day of 2019, with every record to date. One order says
# nothing. But once records are grouped we can count a customer's **changes of detail**: the second
# surname, the third national id. We give each record its group's count, and ask how well that ranks
# the evasive records, under each way of grouping.


# %%
def changes_of_detail(groups):
    extra_values = (pl.all().drop_nulls().n_unique().clip(1) - 1).over(pl.Series(groups))
    return details.select(extra_values).sum_horizontal()


scores = {"one record: its value": records["totalValue"]}
for name in ("same id", "same id, email or phone", "Splink and the household rule"):
    scores[name] = changes_of_detail(groupings[name])
scores["the true person"] = changes_of_detail(person)
caught = compare(evasive, scores, person, draws=200)
canvas, axes = plots.figure("Evaders stand out once their records are put together", height=2.9)
plots.intervals(axes, caught, "average precision for evasive records")
plots.show(canvas, "Average precision with intervals. Resolved entities come close to true people.")

# %% tags=["claims"]
alone, on_id, on_any, resolved, oracle = (each.value for each in caught.values())
assert abs(alone - evasive.mean()) < 0.02 and on_id < 0.2
assert resolved > on_any + 0.05 and resolved > 0.75 and oracle - resolved < 0.08

# %% [markdown]
# An order's value does no better than chance, which is the share of records that are evasive.
# Grouping by id hardly helps, because the id is what evaders change most. Resolution gets most of
# the way to knowing the true person. Our simulated evaders change a few details at a time, though.
# One who invents everything afresh leaves nothing to match, and must be caught through a device or
# a transfer ([lesson 09](09_attention.ipynb)).
#
# This was an audit. To score an order as it arrives, resolve only the records up to that moment: a
# later record can join two entities, and using that join would be looking ahead.
#
# ## A public check: FEBRL
#
# We wrote both the errors and the method, so try data that we did not make. FEBRL (Freely
# Extensible Biomedical Record Linkage) publishes a test set of 5,000 generated records with heavy
# corruption. Its national id is a social-security number. `resolve` runs all of the steps above
# with the same settings. The file's `rec_id` gives the answer away, so `read_febrl` keeps it apart
# for marking.

# %%
on_febrl = {}
if path := public.find("febrl"):
    febrl, truth = read_febrl(path)
    for name, table in {"with": febrl, "without": febrl.drop("national_id")}.items():
        q = on_febrl[name] = cluster_quality(resolve(table, seed=seed).entity, truth)
        figures = f"precision {q.precision:.3f}, recall {q.recall:.3f}, F1 {q.f1:.3f}"
        print(f"{name:>7} the social-security number: {figures}")
else:
    print("To run this section: fraudlab data get febrl")

# %% tags=["claims"]
if on_febrl:
    assert on_febrl["with"].f1 > 0.99 and on_febrl["with"].f1 > on_febrl["without"].f1 > 0.98
    assert on_febrl["without"].precision > on_febrl["without"].recall

# %% [markdown]
# A nearly unique number makes the task easy, and many real tables have none, so read the second
# line. Its loss is in recall. FEBRL has no families, so there the household rule can only cost
# links. The threshold and weights owe nothing to FEBRL's labels, but we did widen the list of
# blocking rules after a first run on it, so this is not a wholly blind test.
#
# ## One small graph per entity
#
# An entity is more than a bag of records: its links say *how* they resemble each other.
# `entity_graphs` keeps just enough links to hold each entity together, the strongest first, and
# breaks ties towards the oldest record. Each edge notes two **match rules**: `R1`, the same names
# and address, and `R2`, the same email. We draw some entities of seven records or more, and measure
# how many of their edges end at the **busiest** record, the one that receives most.

# %%
graphs = entity_graphs(records, Resolution(entity, links), fraud=evasive)
busiest = graphs.edges.group_by("entity", "b").len().group_by("entity").agg(pl.col("len").max())
hub_share = np.zeros(len(graphs))
hub_share[busiest["entity"]] = busiest["len"] / (graphs.sizes[busiest["entity"]] - 1)

title = "Honest records tend to gather round one; an evader's drift away in chains"
canvas, grid = plots.figure(title, 4, rows=2)
hubs = {}
for label, panels in enumerate(grid):
    alike = np.flatnonzero((graphs.fraud == label) & (graphs.sizes >= 7))
    hubs[label] = hub_share[alike].mean()
    for axes, number in zip(panels, alike, strict=False):
        draw_entity(axes, graphs.take([number]))
    panels[0].set_title(["honest", "evasive"][label], loc="left")
plots.show(
    canvas, "Four honest entities, which tend to stars, above four evasive, chain-like ones."
)
print(f"Edges that end at the busiest record: honest {hubs[0]:.0%}, evasive {hubs[1]:.0%}")

# %% tags=["claims"]
assert cluster_quality(resolve(records, seed=seed).entity, entity).f1 > 0.999
assert len(graphs.edges) == len(records) - len(graphs)
assert hubs[0] > hubs[1] + 0.15

# %% [markdown]
# Records are numbered from the oldest, and each arrow points at an older one. An honest customer's
# records are noisy copies of one original. An evader's are each a small change from the last.
# [Lesson 08](08_entity_graphs.ipynb) asks whether a network can read that shape.
#
# ## The answer
#
# Yes. With no labels, nearly all customers can be put together exactly, and the evaders then stand
# out as the entities that keep changing their details. Fitting the model is the easy part. The care
# goes into blanking placeholders, and into not taking a household for a person.
#
# ## When not to use this
#
# - **You have a verified id.** Join on it, once you have looked at its commonest values.
# - **There are few duplicates, or few details.** The weights are learnt from duplicates, and a name
#   and a town cannot tell two James Smiths apart.
# - **A merge would act on someone unchecked.** Errors fall on twins, large households and people
#   with common names. Let a link raise an alert, and let a person close the account.
# - **You want the ring.** Accomplices who share an address are different people. Keep them as
#   separate nodes with an edge between them ([lesson 11](11_case_expansion.ipynb)).

# %% [markdown] tags=["quiz"]
# Q: Two records agree on a detail. For that level, $m$ is 0.8 and $u$ is 0.4. What does the
#   agreement do to the odds of a match?
# + It doubles them
#   Why: The odds are multiplied by $m/u$, which is 2, or one bit.
# - It sets them to four to one
#   Why: That is $m$ written as odds. Evidence multiplies the odds that you had before.
# - It multiplies them by 0.8
#   Why: A high $m$ alone proves little: divide by $u$, how often different people agree.
#
# Q: Entities of four and six records, each one person, are joined by one false link. How many false
#   pairs does that make?
# - 1
#   Why: Only one link is false, but clustering pairs every record of one entity with every record
#   of the other.
# - 10
#   Why: That is the number of records, not of pairs.
# + 24
#   Why: Each of the four records is now paired with each of the six.
# - 45
#   Why: That is all the pairs in the new entity, and 21 of them are true.
#
# Q: Two sisters share a surname, an address and a phone. Their given names, birthdays and ids
#   differ, yet the model calls them a match. What went wrong?
# - The blocking rules proposed a pair that they should have left out
#   Why: Blocking only proposes pairs, and is meant to propose too many.
# + Three details that go together were added as independent evidence
#   Why: Adding weights assumes separate coincidences, but one household explains all three.
# - The prior was too low for people who live at the same address
#   Why: A higher prior would only make the false match surer.
#
# Q: To test a model that scores each order on arrival, a colleague resolves the whole year's
#   records, then counts each entity's earlier orders. Is that sound?
# - Yes, because only earlier orders are counted
#   Why: The orders are earlier, but the record that tied them to one person may not be.
# - Yes, because resolution uses no fraud labels
#   Why: A look-ahead needs no label. Here it is in who is joined to whom.
# + No, because a later record can join two entities
#   Why: Resolve only the records up to each order.

# %% [markdown]
# ## Further reading
#
# - Fellegi and Sunter, *A Theory for Record Linkage*, 1969: the model.
# - [Splink's documentation](https://moj-analytical-services.github.io/splink/): comparisons,
#   training, and charts for reviewing links.
# - [The manual's page on entities](../docs/investigations.md#entity-resolution): resolving your own
#   records, and the
#   limits.

# %% [markdown] tags=["teaching"]
# ### Plan
# - The records (5 minutes): One person leaves many records that disagree. Honest customers make
#   slips and move house; evaders change their details on purpose.
# - Normalise (10 minutes): Give each value one spelling, then blank the placeholders. A default
#   value shared by hundreds of records would make them all one person.
# - Block (9 minutes): Compare only records that agree exactly on something. Any one rule misses
#   many true pairs, so use many rules together.
# - Compare and score (15 minutes): An agreement is worth more the rarer it is between different
#   people. The weights can be learnt without labels, but adding them overcounts what a household
#   shares.
# - Cluster (3 minutes): Entities are the connected components of the links: if A is B and B is C,
#   then A is C.
# - How good is it? (7 minutes): Measure by people as well as by pairs. One false link merges two
#   whole entities, so inspect the largest.
# - Fraud that only the merged customer shows (5 minutes): An evader's single order looks ordinary.
#   Once the records are grouped, the changes of detail give the evader away.
# - A public check: FEBRL (2 minutes): A method should also be tried on errors that its authors did
#   not write.
# - One small graph per entity (3 minutes): An entity's strongest links give it a shape. Honest
#   records tend to gather round one original, and an evader's drift away in chains.
# - The answer (6 minutes): Nearly all customers can be resolved without labels. The care goes into
#   placeholders and households.
# ### Misconceptions
# - *"A national id is unique, so just join on it."* In the table of methods, one placeholder ruins
#   that join's precision. With placeholders blanked, it still misses about half of the true pairs.
# - *"A detail that is not identical counts against a match."* The chart of weights gives an id with
#   a digit or two changed a large positive weight, because two different people seldom come so
#   close.
# - *"One wrong link is one wrong pair."* Clustering joins everything on both sides of it, as the
#   drawing with the dashed link shows.
# ### Discussion
# - Which is worse for the bank, merging two people or splitting one? Would your answer differ
#   between raising an alert and closing an account? *Listen for:* who bears each error, twins and
#   large households, and a person's review before any action.
# - With no ground truth, how would you know that your own resolution is any good? *Listen for:* the
#   commonest values of each detail, the largest entities, and a sample of links near the threshold
#   read by eye.
# ### What to cut
# - Give the solutions to *one spelling for a phone number* and *count the pairs*: 8 minutes.
# - Skip the account of expectation maximisation, and run the cells that fit the model without
#   discussing them: 4 minutes.
# - Skip *A public check: FEBRL*: 2 minutes.
