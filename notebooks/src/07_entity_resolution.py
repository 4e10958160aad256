# %% [markdown]
# # 07 · Entity resolution
#
# > *"Our pay-later loans keep going bad, and each one is a small order by a new customer. I suspect
# > that they are the same few people. Can you tell me who is who?"*
#
# Cards came with an id that we could trust. People do not. **Entity resolution** decides which
# **records** describe the same person, and groups them into **entities**. It decides what your
# graph's nodes are, so no later model can undo its mistakes.
#
# After this lesson you will be able to:
#
# - normalise, block, score and cluster records with Splink, using no labels;
# - measure the result, and say what one bad link costs;
# - find fraud that shows in no single record.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for precision and recall, and
# [lesson 03](03_tabular_to_graph.ipynb) for graphs.
# **Time:** 60 minutes, with half a minute of computing.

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
from splink import Linker, SettingsCreator, block_on
from splink.comparison_library import ExactMatch

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank, public
from fraudlab.datasets.bank.records import customer_records
from fraudlab.entities.identity import BLOCKING_RULES, block_numbers, normalise
from fraudlab.entities.linkage import fit_linker, offline_database, prior_of_a_match, score_pairs
from fraudlab.evaluation import compare
from fraudlab.evaluation.clusters import cluster_quality
from fraudlab.pipeline.resolution import Resolution, entity_graphs, resolve
from fraudlab_support.entity_plots import draw_entity
from fraudlab_support.febrl import read_febrl
from fraudlab_support.matching import exact_groups, level_weights

customers = customer_records(load_bank(data, rows, seed), record_count)
records = customers.records
person, household, evasive = (
    customers.truth[name].to_numpy() for name in ("person", "household", "evasive")
)
pl.Config(tbl_width_chars=110, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
print(f"{len(records):,} records of {len(set(person)):,} people; {evasive.mean():.0%} are evasive")

# %% [markdown]
# ## The records
#
# Each pay-later order leaves a record of the customer's **details**, such as names and phone.
# Honest customers mistype, marry, move house and live with relatives. **Evasive** ones, or evaders,
# do not mean to pay, and change a few details at each order to pass for somebody new. The simulator
# tells us the true `person`, which the method never sees. Here is one customer of each kind.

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
# each value one spelling.
#
# ### Exercise: one spelling for a phone number (4 minutes)
# `phone` is a Polars series of text; return another. Keep only the digits, and of those the last
# ten, which drops a country code. A value with no digits must become null, or two empty strings
# would match. Look at `.str.replace_all`, which takes a regular expression, `.str.tail`, and
# `.replace`, which swaps whole values.


# %% tags=["exercise"]
def tidy_phone_numbers(phone):
    # HINT: Chain `.str.replace_all(r"\D", "")`, `.str.tail(10)` and `.replace("", None)`.
    # BEGIN SOLUTION
    return phone.str.replace_all(r"\D", "").str.tail(10).replace("", None)
    # END SOLUTION


tidy_phone_numbers = check(tidy_phone_numbers)

# %% [markdown]
# `normalise` does the like for every detail. It puts a date's day and month in order of size, so it
# never has to guess what 03/04/1985 means. Now look at the commonest value of each detail that
# should belong to one person.

# %%
normalised = normalise(records)
commonest = {}
for name in ("national_id", "date_of_birth", "email", "phone"):
    counts = normalised[name].drop_nulls().value_counts(sort=True)
    (value, commonest[name]), runner_up = counts.row(0), counts["count"][1]
    print(f"{name:<15}{value:<16}{commonest[name]:>5} records; the next has {runner_up}")

# %% [markdown]
# These are **placeholders**, typed to get past a required field. Matching on them would make
# hundreds of people into one. No list of them is complete, so we also blank any value that has far
# more holders than is usual, unless nearly all are one person. That catches the address of a hall
# of residence too, which identifies nobody either.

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
# ## Block
#
# Comparing all pairs takes time that grows with the square of the records. **Blocking** compares
# only those within a **block**: records that agree exactly on a **blocking rule**, such as surname
# and postcode.
#
# ### Exercise: count the pairs (4 minutes)
# `block` is a NumPy array of each record's block number, from 0. Return how many pairs of records
# share a block, counting each pair once.


# %% tags=["exercise"]
def pairs_within_blocks(block):
    # HINT: `np.bincount` gives the sizes, and a block of n records has n(n - 1)/2 pairs.
    # BEGIN SOLUTION
    sizes = np.bincount(block)
    return int((sizes * (sizes - 1) // 2).sum())
    # END SOLUTION


pairs_within_blocks = check(pairs_within_blocks)

# %% [markdown]
# One typing error defeats any single rule, so we take every pair that any of many rules proposes,
# skipping blocks of over 50 records. How many **true pairs**, two records of one person, do they
# find?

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
# Fellegi and Sunter's model asks how often that level occurs for one person, $m$, and for two
# different people, $u$. Its **match weight** is $\log_2(m/u)$ bits, and each bit doubles the odds
# of a match. Starting from the **prior** $p$, the probability that two random records match:
#
# $$\text{total weight} = \log_2 \frac{p}{1 - p} + \sum_\text{details} \log_2 \frac{m}{u}$$
#
# The odds of a probability are $p / (1 - p)$. The sum assumes that the details are independent. A
# missing value adds nothing.
#
# ### Exercise: weigh the evidence (5 minutes)
# The NumPy arrays `m` and `u` hold one entry per detail, for the level that a pair reached. Return
# the pair's total weight.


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
# ## Fit the model with Splink
#
# Where do $m$ and $u$ come from, with no labels? Random pairs are nearly all different people, so
# they give $u$. Pairs that agree on a detail are a mixture of matches and coincidences. From them,
# **expectation maximisation** finds $m$: guess each pair's chance of being a match, count the
# levels weighted by those chances, and repeat. It learns nothing about the detail that chose the
# pairs, so it must run twice.
#
# **Splink** is an open-source library that does this inside a database, here DuckDB. Its settings
# hold the comparisons, the blocking rules and the prior, which we estimate from the pairs that
# agree on name and date of birth. We start with two levels per detail: same or different.

# %%
compared = ["given_name", "surname", "date_of_birth", "national_id", "email", "phone", "postcode"]
settings = SettingsCreator(
    link_type="dedupe_only",  # match one table against itself
    comparisons=[ExactMatch(name) for name in compared],
    blocking_rules_to_generate_predictions=[block_on(*rule) for rule in rules],
    probability_two_random_records_match=prior_of_a_match(details),
    retain_intermediate_calculation_columns=True,
)
table = offline_database().register(details.with_row_index("unique_id").to_arrow())

# %% [markdown]
# ### Exercise: fit a Splink model (8 minutes)
# Make a `Linker(table, settings, log_level=None)`, train it and return it. Its `training` attribute
# has the methods:
#
# 1. Call `estimate_u_using_random_sampling(max_pairs=500_000, seed=1, num_chunks=1)`.
# 2. Call `estimate_parameters_using_expectation_maximisation(rule)` on the pairs with the same
#    `date_of_birth`, and again on those with the same `given_name` and `surname`. A rule is written
#    `block_on("column", ...)`.


# %% tags=["exercise"]
def fit_splink(table, settings):
    # HINT: Each call is `linker.training.estimate_...(...)`, and changes the linker in place. The
    # HINT: second rule is `block_on("given_name", "surname")`.
    # BEGIN SOLUTION
    linker = Linker(table, settings, log_level=None)
    linker.training.estimate_u_using_random_sampling(max_pairs=500_000, seed=1, num_chunks=1)
    for rule in (block_on("date_of_birth"), block_on("given_name", "surname")):
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    return linker
    # END SOLUTION


fit_splink = check(fit_splink)

# %%
your_linker = fit_splink(table, settings)
your_links = score_pairs(your_linker, at_least=0)  # calls linker.inference.predict
level_weights(your_linker).filter(detail="national_id").with_columns(pl.col(float).round(4))

# %% tags=["claims"]
assert level_weights(your_linker).filter(detail="national_id")["weight"][1] < -2

# %% [markdown]
# To your model, an id with one digit changed is simply different, which counts against a match. The
# package's `fit_linker` makes the same three calls with finer comparisons. It has levels for near
# misses, gives a rare name more weight, and treats an address as one fact.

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
# Nobody told the model that people have several emails, or that a nearly equal id is strong
# evidence *for* a match. Levels that few pairs reach, such as half an address, are estimated only
# roughly.
#
# But relatives share a surname, an address and often a phone, which the model adds up as three
# coincidences. Here are three typical pairs that it calls a match, each with its total weight: the
# bars, plus the prior's negative weight.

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
# Within a household, only the personal details (the top three) can tell one member from two. So we
# add a **household rule**: a pair is a **link** if its total weight is above a threshold, *and* its
# personal details do not speak against it. Our threshold is 0 bits, "more likely than not".
#
# ## Cluster
#
# If A is B and B is C, then A is C. So the entities are **connected components**: groups of records
# that can reach each other along links.

# %% tags=["from-package"]
from fraudlab.pipeline.resolution import cluster, personal_weight

# %%
personal = (personal_weight(pairs) >= 0).to_numpy()
links = pairs.filter(likely & personal)
entity = cluster(links, len(records))

# %% [markdown]
# ### Stretch: components by passing messages (10 minutes)
# Link `i` joins records `a[i]` and `b[i]`. Number the `count` records from 0. Let both ends of
# every link take the smaller of their numbers, and repeat until nothing changes. Return the numbers
# as a NumPy array. This is message passing, with the minimum in place of the mean.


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
# **Pairwise precision** is the share of pairs inside our entities that are true, and **pairwise
# recall** the share of true pairs put together. Large entities dominate both, so we also count
# people: resolved **exactly**, **merged** with somebody else, or **split**. The baselines group by
# exact agreement.

# %%
# Link each record to the first that has its id, the first with its email, and so on.
shared = [exact_groups(details, [name]) for name in ("national_id", "email", "phone")]
to_first = pl.concat(pl.DataFrame({"a": numbered["a"], "b": first}) for first in shared)
groupings = {
    "same id, placeholders left in": exact_groups(normalised, ["national_id"]).to_numpy(),
    "same id": shared[0].to_numpy(),
    "same id, email or phone": cluster(to_first, len(records)),
    "Splink, your model": cluster(your_links, len(records)),
    "Splink, finer comparisons": cluster(pairs.filter(likely), len(records)),
    "Splink and the household rule": entity,
}
quality = {name: cluster_quality(groups, person) for name, groups in groupings.items()}
pl.DataFrame({"method": name, **asdict(q)} for name, q in quality.items()).with_columns(
    pl.exclude("method").round(3)
)

# %% tags=["claims"]
by_hand = spread_smallest_number(links["a"].to_numpy(), links["b"].to_numpy(), len(records))
assert cluster_quality(by_hand, entity).f1 == 1
careless, by_id, chained, yours, plain, ours = quality.values()
assert plain.split < yours.split / 2 and yours.merged > 0.1
assert careless.precision < 0.2 and by_id.precision > 0.99 and by_id.recall < 0.6
assert plain.merged > 0.1 and ours.merged < plain.merged / 4
assert ours.exact > 0.95 and ours.recall > together
assert ours.f1 > max(0.975, chained.f1 + 0.03, plain.f1 + 0.03)
wrong = likely & personal & ~same
assert (household[a] == household[b])[wrong].mean() > 0.9

# %% [markdown]
# One placeholder ruins the exact match, and without it the id finds only about half of the pairs.
# Finer comparisons split fewer people than your model, but both merge over one in ten with a
# housemate. The household rule undoes most of that, though not for twins, or a son named after his
# father. Recall exceeds what blocking proposed, because two records can be joined through a third.
#
# Would a higher threshold do the household rule's job? And what does one false link cost?

# %%
thresholds, curves = np.arange(-8, 29, 4), {}
for name, allowed in {"with the household rule": personal, "without": True}.items():
    kept = (pairs.filter((pairs["weight"] > t).to_numpy() & allowed) for t in thresholds)
    curves[name] = [cluster_quality(cluster(each, len(records)), person).exact for each in kept]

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
# A much higher threshold does nearly as well, but finding it took the true answers. On your own
# records, review a sample of links by eye.
#
# A bad link makes as many false pairs as the product of the two entities' sizes. Here an honest
# customer has just inherited an evader's debts. Inspect your largest entities, and keep the links
# so that a merge can be undone.
#
# ## Fraud that only the merged customer shows
#
# Once records are grouped, we can count a customer's **changes of detail**: the second surname, the
# third national id. How well does that count rank the evasive records?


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
# An order's value does no better than chance. Grouping by id hardly helps, because evaders change
# the id most. Resolution comes close to knowing the true person. The scores are so high because we
# simulated evaders who do just what we count. One who invents everything afresh must be caught
# through a device or a transfer ([lesson 09](09_attention.ipynb)).
#
# This was an audit. To score an order as it arrives, resolve only the records up to that moment: a
# later record can join two entities.
#
# ## A public check: FEBRL
#
# We wrote both the errors and the method, so try data that we did not make. FEBRL is a public set
# of 5,000 generated, heavily corrupted records, whose national id is a social-security number.
# `resolve` runs all the steps above.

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
# A nearly unique number makes the task easy, and many tables have none, so read the second line.
# Its loss is in recall. The test is not blind: we ran on this set while choosing the blocking rules
# and the comparisons.
#
# ## One small graph per entity
#
# `entity_graphs` keeps just enough links to hold each entity together, the strongest first. Each
# edge notes two **match rules**: `R1`, the same names and address, and `R2`, the same email. We
# draw some entities of seven records or more, and measure how many of their edges end at the
# **busiest** record, the one that receives most.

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
# Records are numbered from the oldest, and each arrow points to the earlier one. An honest
# customer's records are noisy copies of one original, while an evader's each differ a little from
# the last. [Lesson 08](08_entity_graphs.ipynb) asks whether a GNN can read that shape.
#
# ## The answer
#
# Yes. With no labels, nearly all customers can be resolved exactly, and evaders then stand out by
# their changing details. The care goes into placeholders and households.
#
# ## When not to use this
#
# - **You have a verified id.** Join on it, after looking at its commonest values.
# - **There are few duplicates or details.** A name and a town cannot tell two James Smiths apart.
# - **A merge would act unchecked.** Errors fall on twins and large households, so let a person
#   close the account.
# - **You want the ring.** Accomplices are different people: keep them as separate nodes
#   ([lesson 11](11_case_expansion.ipynb)).

# %% [markdown] tags=["quiz"]
# Q: A pair reaches a level whose $m$ is 0.8 and $u$ is 0.4. What happens to the odds of a match?
# + They double
#   Why: They are multiplied by $m/u$, which is one bit.
# - They become four to one
#   Why: That is $m$ as odds. Evidence multiplies the odds that you had.
# - They are multiplied by 0.8
#   Why: Divide by $u$, how often different people agree.
#
# Q: One false link joins two people, of four and six records. How many false pairs does it make?
# - 1
#   Why: Clustering joins everything on both sides.
# + 24
#   Why: Each of the four is paired with each of the six.
# - 45
#   Why: That is all the pairs, and 21 are true.
#
# Q: Two sisters share only a surname, an address and a phone, yet the model matches them. Why?
# - Blocking should have left the pair out
#   Why: Blocking is meant to propose too many.
# + It took three related details as independent
#   Why: One household explains all three.
# - The prior was too low
#   Why: A higher prior would make the false match surer.
#
# Q: To score orders on arrival, you resolve the whole year's records, then count each entity's
#   earlier orders. Is that sound?
# - Yes, because only earlier orders are counted
#   Why: The record that tied them together may be later.
# - Yes, because resolution uses no fraud labels
#   Why: A look-ahead needs no label.
# + No, a later record can join two entities
#   Why: Resolve only the records up to each order.

# %% [markdown]
# ## Further reading
#
# - Fellegi and Sunter, *A Theory for Record Linkage*, 1969: the model.
# - [Splink's documentation](https://moj-analytical-services.github.io/splink/): comparisons and
#   charts for reviewing links.
# - [The manual](../docs/resolve.md): resolving your own records with `fraudlab resolve`.

# %% [markdown] tags=["teaching"]
# ### Plan
# - The records (3 minutes): One person leaves many records that disagree. Honest customers make
#   slips and move house; evaders change their details on purpose.
# - Normalise (7 minutes): Give each value one spelling, then blank the placeholders. A default
#   value shared by hundreds of records would make them all one person.
# - Block (7 minutes): Compare only records that agree exactly on something. Any one rule misses
#   many true pairs, so use many rules together.
# - Compare and score (8 minutes): An agreement is worth more the rarer it is between different
#   people. Add up each detail's weight, starting from the prior.
# - Fit the model with Splink (14 minutes): The weights can be learnt without labels, but adding
#   them overcounts what a household shares.
# - Cluster (2 minutes): Entities are the connected components of the links: if A is B and B is C,
#   then A is C.
# - How good is it? (6 minutes): Measure by people as well as by pairs. One false link merges two
#   whole entities, so inspect the largest.
# - Fraud that only the merged customer shows (4 minutes): An evader's single order looks ordinary.
#   Once the records are grouped, the changes of detail give the evader away.
# - A public check: FEBRL (2 minutes): A method should also be tried on errors that its authors did
#   not write.
# - One small graph per entity (2 minutes): An entity's strongest links give it a shape. Honest
#   records tend to gather round one original, and an evader's drift away in chains.
# - The answer (5 minutes): Nearly all customers can be resolved without labels. The care goes into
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
# - Type *fit a Splink model* together: 4 minutes.
# - Skip *A public check: FEBRL*: 2 minutes.
