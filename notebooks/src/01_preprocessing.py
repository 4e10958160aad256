# %% [markdown]
# # 01 · Preprocessing
#
# > *"Can we turn this file into numbers for a model without losing any fraud, or letting the
# > answers slip in?"*
#
# The data team has sent the card payments as one CSV file, and a colleague has the classic recipe
# for preparing it. You will follow the recipe, and mend it in three places.
#
# After this lesson you will be able to:
#
# - read and write Polars, the table library of the rest of the course;
# - encode a category by its fraud rate, without leaking labels into the features;
# - count what a cleaning step throws away.
#
# **Before you start:** [lesson 00](00_welcome.ipynb), and basic pandas. To run this on your own
# table, set `data` to its path and `columns` to its [mapping](../docs/reading-files.md).
# **Time:** 50 minutes, with about 15 seconds of computing.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 300_000
seed = 0
device = "auto"

# %%
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import roc_auc_score

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank, public
from fraudlab.hardware import table_backend
from fraudlab_support.payments import load_payments

payments = load_payments(data, columns, rows, seed)
print(f"Tables: {table_backend(device).description}.")

# %% [markdown]
# ## A raw export
#
# **TabFormer** is IBM's public set of about 24 million synthetic card payments. Our simulated bank
# exports the same columns, with the same quirks. From here on it has its usual thieves, who mostly
# work fast, in place of lesson 00's slow rings. If you have brought your own table, this section
# and *The whole recipe* still use the bank's export, and everything between them uses your table.

# %%
scratch = tempfile.TemporaryDirectory()
export = Path(scratch.name) / "payments.csv"
load_bank("simulated" if columns else data, rows, seed).transactions.write_csv(export)
raw = pd.read_csv(export, nrows=1_000)
raw.head(2).T

# %% [markdown]
# Each column of that display is one payment, and few fields are ready for a model. The amount is
# text. The merchant's name, the zip and the `MCC`, a code for the merchant's trade, look like
# quantities but are categories.
#
# Cards and merchants will be the nodes of our graph, so a fault in an id is a fault in the graph. A
# card is named by its user and its number together, and it is tempting to join the two as text.

# %%
user, card = pd.Series([1, 11], dtype=str), pd.Series([11, 1], dtype=str)
pd.DataFrame({"User": user, "Card": card, "joined": user + card, "with a dash": user + "-" + card})

# %% [markdown]
# Two people now share card 111, and nothing raises an error. That is the first mend: keep the parts
# of an id apart. Long ids have another trap, since a float keeps only about 16 digits. Read them as
# integers or text.
#
# ### Exercise: read the amounts (3 minutes)
# Turn a pandas column of text such as `"$134.09"` and `"$-292.00"` into a column of numbers.


# %% tags=["exercise"]
def parse_dollars(amount):
    # HINT: `amount.str.replace` can remove the dollar sign, and `astype` converts what is left.
    # BEGIN SOLUTION
    return amount.str.replace("$", "", regex=False).astype(float)
    # END SOLUTION


parse_dollars = check(parse_dollars)
parse_dollars(raw["Amount"]).head(2)

# %% [markdown]
# ## A table in Polars
#
# `load_payments` has done such parsing, and put the payments in time order. The table's
# **entities** are the columns that will become nodes. We call the first of them the **payer**: on
# the bank, the card.

# %%
table = payments.table
payer = table.entities[0]
print(f"{len(table):,} payments. Entities: {table.entities}. Categories: {table.categorical}.")
table.rows.select("time", *table.entities, "label").head(3)

# %% [markdown]
# `table.rows` is a frame of **Polars**, a library like pandas that uses every core. Its frames have
# no index, and you compute with **expressions**. `pl.col("label").sum()` holds no data: it
# describes a calculation, which runs when you hand it to one of a frame's methods.
#
# | To | pandas | Polars |
# |---|---|---|
# | Keep rows | `f[f["x"] == 1]` | `f.filter(pl.col("x") == 1)`, or `f.filter(x=1)` |
# | Add a column | `f.assign(y=f["x"] * 2)` | `f.with_columns(y=pl.col("x") * 2)` |
# | Keep only the new column | `(f["x"] * 2).to_frame("y")` | `f.select(y=pl.col("x") * 2)` |
# | Count each group's rows | `f.groupby("g").size()` | `f.group_by("g").agg(pl.len())` |
# | Group total, per row | `f.groupby("g").x.transform("sum")` | `pl.col("x").sum().over("g")` |
# | Take rows by position | `f.iloc[positions]` | `f[positions]` |
# | Change a type | `astype(str)` | `cast(pl.String)` |
# | Fill missing values | `fillna(0)` | `fill_null(0)` |
#
# Compare `agg`, which gives a row for each group, with `over`, which keeps every row.

# %%
tiny = pl.DataFrame({"category": list("AAAABB"), "label": [1, 0, 0, 0, 0, 0]})
totals = {"frauds": pl.col("label").sum(), "payments": pl.len()}
tiny.group_by("category").agg(**totals).sort("category")

# %%
tiny.with_columns(frauds=pl.col("label").sum().over("category"), payments=pl.len().over("category"))

# %% [markdown]
# ## Split by time
#
# The next step uses labels, so first we settle which rows it may learn from. A model is built on
# the past and used on the future. So the earlier payments are the **training set**, and we judge
# everything on the later ones. Rows with no label are left out.

# %%
labelled = table.rows.with_columns(
    in_training=table.clock < payments.validate_from,  # the clock is each row's time as a number
    period=36 * pl.int_range(pl.len()) // pl.len(),  # equal runs of rows, for the figure
).drop_nulls("label")
training, later = labelled.filter("in_training"), labelled.filter(~pl.col("in_training"))

by_period = labelled.group_by("period", maintain_order=True).agg(
    start=pl.col("time").min(), rate=100 * pl.col("label").mean()
)
title = payments.title(
    "Fraud comes in waves, so the future is no copy of the past", "Fraud by time"
)
canvas, axes = plots.figure(title, height=2.7)
axes.plot(by_period["start"], by_period["rate"], color=plots.FRAUD)
for name, part, colour in [("training", training, plots.CARD), ("later", later, plots.MERCHANT)]:
    text = f"{name}: {part['label'].sum():,} frauds"
    axes.axvspan(part["time"][0], part["time"][-1], color=colour, alpha=0.14, lw=0, label=text)
axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
axes.set(xlabel="time", ylabel="labelled fraud (%)", ylim=(0, None))
plots.show(canvas, f"{title}. The fraud rate through the training period and the later one.")

# %% tags=["claims"]
assert by_period["rate"].max() > 3 * by_period["rate"].min()

# %% [markdown]
# A random split would put parts of each attack on both sides. [Lesson 02](02_baseline.ipynb)
# measures how much that flatters a model.
#
# ## Target encoding
#
# A category with few values suits **one-hot encoding**: a true-or-false column for each value. With
# hundreds of values, as with zip codes, most such columns would hold no fraud. **Target encoding**
# instead replaces each value with one number, its fraud rate in the training set.
#
# But a zip with one fraud in two payments does not have a 50% fraud rate. So we **smooth**: add
# `weight` imaginary payments, at the overall rate, to every value. A rare value stays near the
# overall rate, and a common one is hardly moved.
#
# $$\text{rate} = \frac{\text{frauds} + \text{weight} \times \text{overall rate}}
# {\text{payments} + \text{weight}}$$
#
# ### Exercise: a smoothed fraud rate (7 minutes)
# `frame` is a Polars frame like `tiny`, and `overall` is the overall rate. Return a Polars series
# that gives each row its category's smoothed rate. Expressions can be added and divided like
# numbers, and `frame.select(expression).to_series()` gives the result as a series.


# %% tags=["exercise"]
def in_fold_rates(frame, overall, weight):
    # HINT: The cell that ends the section on Polars has expressions for `frauds` and `payments`.
    # BEGIN SOLUTION
    frauds, payments = pl.col("label").sum().over("category"), pl.len().over("category")
    return frame.select((frauds + weight * overall) / (payments + weight)).to_series()
    # END SOLUTION


in_fold_rates = check(in_fold_rates)

# %% [markdown]
# There is a flaw: each row's own label went into its own feature. In the training set a fraud
# always raises its own rate, and a new payment gets no such help. Information that a model has in
# training or testing, but will not have in use, is a **leak**.
#
# The cure is to deal the training set into groups called **folds**, and encode each fold from the
# others: **out of fold**. What you just did, with a row's own fold left in, is called *in fold*.

# %%
canvas, axes = plots.figure("Out of fold, no row is encoded from its own label", height=2.7)
parts = [f"fold {number}" for number in range(5)] + ["later rows"]
uses = np.c_[1 - np.eye(6, 5), np.zeros(6)]
axes.pcolormesh(uses, cmap="Blues", vmin=-0.1, vmax=1.3, edgecolors="white", linewidth=3)
for row, column in np.ndindex(uses.shape):
    text, colour = ("used", "white") if uses[row, column] else ("hidden", "dimgrey")
    axes.text(column + 0.5, row + 0.5, text, color=colour, ha="center", va="center")
axes.set_xticks(np.arange(6) + 0.5, parts)
axes.set_yticks(np.arange(6) + 0.5, parts)
axes.set(xlabel="labels of", ylabel="to encode the rows of", ylim=(6, 0))
plots.show(canvas, "A grid: each fold uses the other folds' labels, and later rows use all five.")

# %% [markdown]
# ### Exercise: leave your own fold out (7 minutes)
# `frame` also has a column `fold`. Return the same smoothed rate, but count only the frauds and
# payments of the row's category that lie in other folds. `over` takes several columns, so you need
# no loop.


# %% tags=["exercise"]
def out_of_fold_rates(frame, overall, weight):
    # HINT: From each total `.over("category")`, subtract the same total
    # HINT: `.over("category", "fold")`.
    # BEGIN SOLUTION
    frauds, payments = (
        total.over("category") - total.over("category", "fold")
        for total in (pl.col("label").sum(), pl.len())
    )
    return frame.select((frauds + weight * overall) / (payments + weight)).to_series()
    # END SOLUTION


out_of_fold_rates = check(out_of_fold_rates)

# %%
tiny = tiny.with_columns(fold=pl.Series([0, 0, 1, 1, 0, 1]))
tiny = tiny.with_columns(
    in_fold=in_fold_rates(tiny, overall=0.1, weight=2),
    out_of_fold=out_of_fold_rates(tiny, overall=0.1, weight=2),
)
tiny

# %% tags=["claims"]
assert np.allclose(tiny["in_fold"], [0.2] * 4 + [0.05] * 2)
assert np.allclose(tiny["out_of_fold"][:4], [0.05, 0.05, 0.3, 0.3])

# %% [markdown]
# In fold, the first row's rate is high only because that row is a fraud. Out of fold it is low.
#
# ## Is the encoding honest?
#
# The usual way to deal folds is row by row. But fraud often comes in **bursts**, several payments
# by one payer in quick succession, so the rest of a burst would sit in the other folds and give it
# away. The second mend is to deal whole payers.
#
# To test this, invent a category that means nothing: a picture on each payer's card, drawn at
# random from 500. Beside it we try the real category that has most values. We score an encoding by
# its **ROC AUC**, the chance that it ranks a random fraud above a random legitimate payment. A coin
# toss gets 0.5, and so should the picture.

# %%
rng = np.random.default_rng(seed)
payers = labelled.select(payer).unique(maintain_order=True)
payers = payers.with_columns(
    picture=rng.integers(500, size=len(payers)), payer_fold=rng.integers(5, size=len(payers))
)
dealt = labelled.join(payers, on=payer, nulls_equal=True, maintain_order="left")
dealt = dealt.with_columns(row_fold=rng.integers(5, size=len(dealt)))
real = max(table.categorical or table.entities[-1:], key=lambda name: labelled[name].n_unique())


def auc(frame, scores):
    """With no fraud to rank, it is undefined."""
    return roc_auc_score(frame["label"], scores) if frame["label"].n_unique() == 2 else np.nan


# %%
def audit(name, weight=50):
    frame = dealt.with_columns(category=pl.col(name).cast(pl.String).fill_null("none"))
    past, future = frame.filter("in_training"), frame.filter(~pl.col("in_training"))
    overall = past["label"].mean()
    past = past.with_columns(rate=in_fold_rates(past, overall, weight))
    scores = {"training, in fold": auc(past, past["rate"])}
    for unit in ("row", "payer"):
        rates = out_of_fold_rates(past.with_columns(fold=f"{unit}_fold"), overall, weight)
        scores[f"training, folds of {unit}s"] = auc(past, rates)
    # Later rows look their category up in the training set. A new one gets the overall rate.
    future = future.join(past["category", "rate"].unique(), on="category", how="left")
    return scores | {"later payments": auc(future, future["rate"].fill_null(overall))}


audits = {"A random picture": audit("picture"), real: audit(real)}

# %%
title = payments.title(
    "A meaningless category looks predictive unless whole payers are held out",
    "Each encoding in the training set, and on later payments",
)
canvas, panels = plots.figure(title, 2, 2.7, sharey=True)
for axes, (name, scores) in zip(panels, audits.items(), strict=True):
    colours = [plots.CARD] * 3 + [plots.MERCHANT]
    plots.bars(axes, scores, "ROC AUC (dotted: a coin toss)", ".2f", colours)
    axes.axvline(0.5, color=plots.LEGITIMATE, linestyle=":", zorder=0)
    axes.set(title=name, xlim=(0, 1.1))
plots.show(canvas, f"{title}. Four bars of ROC AUC for the picture, and four for {real}.")
if not later["label"].sum():
    print("The later payments hold no fraud, so their ROC AUC is undefined.")

# %% tags=["claims"]
in_fold, by_row, by_payer, future = audits["A random picture"].values()
assert min(in_fold, by_row) > 0.8 and abs(by_payer - 0.5) < 0.12 and abs(future - 0.5) < 0.1
in_fold, by_row, by_payer, future = audits["Zip"].values()
assert in_fold > by_row > by_payer and future > 0.65 and in_fold > future + 0.03
assert auc(later, later["Zip"].is_null()) - 0.5 > (future - 0.5) / 2

# %% [markdown]
# The green bar is what an encoding is worth in use. A blue bar far beyond it is a false promise.

# %% [markdown] tags=["bank"]
# **On the simulated bank** the picture looks like an excellent feature in fold, and folds of rows
# barely help. With folds of payers it looks about as useless as it proves to be. Zip has real
# signal, mostly because a missing zip means an online payment, but in fold that is overstated too.

# %% [markdown]
# Folds are not the whole cure: a gang's other cards, and later months, are still in the other
# folds. So even folds of payers can promise more than the green bar delivers.
#
# ### Stretch: ROC AUC by hand (8 minutes)
# `labels` and `scores` are NumPy arrays. Compare every fraud with every legitimate payment, and
# return the share of those pairs in which the fraud scores higher. A tie counts as a half.


# %% tags=["exercise"]
def auc_from_pairs(labels, scores):
    # HINT: `scores[labels == 1][:, None]` is a column. Compare it with the row of the other scores.
    # BEGIN SOLUTION
    fraud, legitimate = scores[labels == 1][:, None], scores[labels == 0]
    return (fraud > legitimate).mean() + (fraud == legitimate).mean() / 2
    # END SOLUTION


auc_from_pairs = check(auc_from_pairs)

# %% tags=["claims"]
assert np.isclose(
    auc_from_pairs(*tiny["label", "in_fold"].to_numpy().T), auc(tiny, tiny["in_fold"])
)

# %% [markdown]
# ## The rows that the recipe drops
#
# The classic recipe prepares for a GNN that, unlike lesson 00's, learns some numbers for each card
# and merchant of the training set. It has none for an **unseen node**, one that first appears
# later: this is the **cold start** problem. So the recipe drops every later payment with an unseen
# node. Count before you drop.

# %%
accounts = table.mapping.same_accounts or []  # columns that share ids, such as sender and receiver
reasons = {}
for name in table.entities:
    alike = accounts if name in accounts else [name]
    seen = pl.concat(training[each].cast(pl.String) for each in alike).unique()
    is_seen = later[name].cast(pl.String).is_in(seen.implode())  # `implode` makes one list
    reasons[f"unseen {name}"] = ~is_seen.fill_null(True)  # a missing id is no node
dropped = reasons["any: dropped"] = pl.DataFrame(reasons).select(pl.any_horizontal("*")).to_series()

fraud = later["label"] == 1
print(f"The step drops {dropped.sum():,} of {len(later):,} later payments,", end=" ")
print(f"and {(dropped & fraud).sum():,} of their {fraud.sum():,} frauds.")
if "amount" in later:
    print(f"Those frauds' amounts total {later['amount'].filter(dropped & fraud).sum():,.0f}.")

# %%
title = payments.title(
    "Dropping unseen nodes discards far more than its share of fraud", "Payments with unseen nodes"
)
canvas, panels = plots.figure(title, 2, 2.3, sharex=True, sharey=True)
groups = [("Legitimate", ~fraud, plots.LEGITIMATE), ("Fraud", fraud, plots.FRAUD)]
for axes, (name, group, colour) in zip(panels, groups, strict=True):
    shares = {reason: 100 * (flag.filter(group).mean() or 0) for reason, flag in reasons.items()}
    plots.bars(axes, shares if group.any() else {}, "share of these payments (%)", ".1f", colour)
    axes.set_title(f"{name} ({group.sum():,} later payments)")
plots.show(canvas, f"{title}. The shares of legitimate payments and of frauds that are dropped.")

# %% tags=["claims"]
assert dropped.filter(fraud).mean() > 2 * dropped.filter(~fraud).mean()
assert dropped.mean() < 0.1

# %% [markdown] tags=["bank"]
# **On the simulated bank** the step looks like tidying, since it removes under a tenth of the later
# payments. But those are over twice as likely to be fraud as the rest.

# %% [markdown]
# A bank cannot decline to score a new customer, and a result on the remaining rows hides all the
# fraud that was dropped. The third mend is to keep these rows, and report on them separately.
#
# ## The whole recipe
#
# The course has the mended recipe for TabFormer's layout twice: in Polars, and in pandas. On an
# NVIDIA GPU the second runs on **cuDF**, a library with the pandas API. A rewrite counts only if it
# gives the same answer, so we compare them on the export, and on an excerpt of IBM's own file.

# %%
from fraudlab_support import recipe_pandas, recipe_polars

files = {"The export": export, "IBM's excerpt": public.find("tabformer-excerpt")}
equal = {}
for name, path in files.items():
    if path is None:
        print(f"For {name}, first run: fraudlab data get tabformer-excerpt")
        continue
    first, second = recipe_pandas.preprocess(path, device), recipe_polars.preprocess(path)
    equal[name] = all(np.allclose(first[c].to_numpy(), second[c], rtol=1e-6) for c in first.columns)
    print(f"{name}: {len(second):,} rows. Equal: {equal[name]}")
print("The columns:", ", ".join(second.columns))

# %% tags=["claims"]
assert all(equal.values())

# %% [markdown]
# The [performance page](../docs/performance.md) times the two on ten million rows.
#
# ## The answer
#
# Yes, with three mends. Build ids that cannot collide. Encode fraud rates from the training set
# only, with whole payers held out. Keep the payments of unseen nodes.
#
# ## When not to use this
#
# - **In production.** These rates are frozen when the training set ends, and ignore the time that
#   a label takes to arrive. [Lesson 02](02_baseline.ipynb) computes them as of each payment.
# - **For a category with few values.** One-hot encoding uses no labels, so it cannot leak them.
# - **On a file that you have not checked.** The recipe expects IBM's exact spelling.
#   `fraudlab.datasets.read_table` names the row and column of a bad value.

# %% [markdown] tags=["quiz"]
# Q: A zip appears once in the training set, and that payment is a fraud. You smooth the rates but
#   use no folds. What does that row's feature say?
# - 100%, because the zip's only payment is a fraud
#   Why: That is the raw rate. Smoothing pulls it towards the overall one.
# - The overall rate, because smoothing has removed the leak
#   Why: Smoothing never pulls a rate all the way. Only folds hide a row's own label.
# + Above the overall rate, because of the row's own label
#   Why: A lone legitimate payment ends up below the overall rate, so a model can still read the
#   label.
#
# Q: You target-encode the customer's postcode, with rows dealt into folds at random. It scores a
#   high ROC AUC in the training set and 0.5 a year later. What is the likeliest cause?
# + The rest of each burst sat in the other folds
#   Why: The same card's other frauds share its postcode. Dealing whole payers keeps a burst
#   together.
# - Each row's own label went into its own feature
#   Why: Folds of rows do hide a row's own label. Whose labels do they not hide?
# - Five folds leave too few labels to estimate a rate
#   Why: Noisy rates would score badly in both years.
#
# Q: A cleaning step drops 5% of the test payments. A model then catches 90% of the fraud that is
#   left. What share of all the fraud did it catch?
# - About 85%, which is 90% of the 95% that was kept
#   Why: That assumes that the dropped rows hold only their share of the fraud.
# + You cannot say until you count the fraud dropped
#   Why: The dropped rows may hold any share of it.
# - 90%, since the dropped rows were never scored
#   Why: The bank loses that money whether or not the rows are scored.

# %% [markdown]
# ## Further reading
#
# - NVIDIA, [*Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs*](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/).
#   The workflow that this recipe comes from.
# - IBM, [TabFormer](https://github.com/IBM/TabFormer): the data.
# - scikit-learn's
#   [`TargetEncoder`](https://scikit-learn.org/stable/modules/generated/sklearn.preprocessing.TargetEncoder.html),
#   which calls out-of-fold encoding *cross fitting*.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A raw export (7 minutes): Few fields of an export are ready for a model, and a fault in an id is
#   a fault in the graph. Joined as text, user 1's card 11 is also user 11's card 1.
# - A table in Polars (6 minutes): A Polars expression describes a calculation, and a frame runs it.
#   `agg` gives a row for each group, and `over` keeps every row.
# - Split by time (2 minutes): A model is built on the past and used on the future.
# - Target encoding (19 minutes): Replace a category by its smoothed fraud rate, taken from other
#   folds so that no row sees its own label.
# - Is the encoding honest? (6 minutes): Fraud comes in bursts, so hold out whole payers. Otherwise
#   a meaningless category can look like an excellent feature.
# - The rows that the recipe drops (4 minutes): Payments with an unseen node can hold more than
#   their share of fraud. Count before you drop, and then keep them.
# - The whole recipe (2 minutes): A rewrite counts only if it gives the same values.
# - The answer (4 minutes): Build ids that cannot collide, encode from the past with whole payers
#   held out, and keep the unseen nodes.
# ### Misconceptions
# - *"Smoothing stops the leak."* It only steadies rare categories. The random picture's in-fold
#   encoding is smoothed, and still looks excellent.
# - *"Any cross-validation makes target encoding safe."* With folds of rows the picture scores
#   almost as high as with no folds. Only folds of payers bring it down near a coin toss.
# - *"Dropping a few per cent of the rows cannot matter."* The last figure shows the same step
#   taking a far larger share of the fraud than of the legitimate payments.
# ### Discussion
# - In your own data, what would have to stay together in one fold? *Listen for:* whatever one
#   attack touches many times, such as a customer, a device or a gang; and that time leaks as well.
# - Why do unseen nodes hold more fraud, and why can "unseen" not be a feature? *Listen for:*
#   thieves open accounts and take cards to unusual merchants; it is false throughout the training
#   set, so novelty must be measured as of each payment.
# ### What to cut
# - The whole recipe (2 minutes).
# - The exercise "read the amounts": run its cell unanswered (3 minutes).
# - The exercise "a smoothed fraud rate": type it together (4 minutes).
