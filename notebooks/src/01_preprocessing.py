# %% [markdown]
# # 01 · Preprocessing
#
# > *"Can we turn this file into numbers for a model without losing any fraud, or letting the
# > answers slip in?"*
#
# The data team has sent the bank's card payments as one CSV file, and a colleague has the classic
# recipe for preparing it. You will follow the recipe step by step, and mend it in three places.
#
# After this lesson you will be able to:
#
# - turn a file of card payments into ids and numeric features, split by time;
# - encode a category by its fraud rate without leaking a row's label into its own features;
# - count what a cleaning step throws away;
# - read and write Polars, the table library of the rest of the course.
#
# **Before you start:** [lesson 00](00_welcome.ipynb), and basic pandas.
# **Time:** 65 minutes, with about 15 seconds of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank, public
from fraudlab.hardware import describe_hardware, table_backend

bank = load_bank(data, rows, seed)
print(describe_hardware(device))
print(f"Tables: {table_backend(device).description}.")

# %% [markdown]
# ## The export
#
# **TabFormer** is IBM's public set of about 24 million synthetic card payments, which it calls
# transactions. Our simulated bank writes the same columns with the same quirks, so what you write
# here runs on either. We save the bank's export, and read it as you would any file.
#
# **cuDF** is a library that offers the pandas API on an NVIDIA GPU. `table_backend` hands us cuDF
# where it works and pandas otherwise, and the recipe keeps to calls that both have.


# %%
def on_host(frame):
    """A cuDF frame or column as a pandas one."""
    return frame.to_pandas() if hasattr(frame, "to_pandas") else frame


scratch = tempfile.TemporaryDirectory()
path = Path(scratch.name) / "payments.csv"
bank.transactions.write_csv(path)
on_host(table_backend(device).pandas.read_csv(path, nrows=2)).T

# %% [markdown]
# Each column of that display is one payment. Few of the fields are ready for a model:
#
# | Field | Holds | The catch |
# |---|---|---|
# | `User`, `Card` | The customer, and which of their cards | Every user has a card 0 |
# | `Year`, `Month`, `Day`, `Time` | When | Rows are in order of user and card, not of time |
# | `Amount` | Dollars, negative for a refund | It is text |
# | `Use Chip` | The channel: swipe, chip or online | It is text |
# | `Merchant Name` | A 64-bit id | It looks like a quantity |
# | `Merchant City`, `Merchant State`, `Zip` | Where | Many values; no state or zip online |
# | `MCC` | Merchant category code: the trade | It looks like a quantity too |
# | `Errors?` | What went wrong, if anything | A list, joined by commas |
# | `Is Fraud?` | The label | Rarely "Yes" |
#
# The recipe reads only the fields that it uses, each in a small type. We take it a step at a time
# in pandas, and then run it whole on your device.

# %%
from fraudlab_support.recipe_pandas import read_payments

raw = on_host(read_payments(path, device))
label = (raw["Is Fraud?"] == "Yes").astype("int8")
print(f"{len(raw):,} payments, {label.sum():,} of them fraud ({label.mean():.2%})")
print(raw[["Use Chip", "Merchant City", "Merchant State", "Zip", "MCC"]].nunique().to_string())

# %% [markdown]
# ## Ids and amounts
#
# Cards and merchants will be the nodes of our graph, so a fault in an id is a fault in the graph. A
# card is named by its user and its number together. It is tempting to join the two as text.

# %%
two_cards = pd.DataFrame({"User": [1, 11], "Card": [11, 1]})
two_cards.assign(
    as_text=two_cards["User"].astype(str) + two_cards["Card"].astype(str),
    with_room=two_cards["User"] * 100 + two_cards["Card"],
)

# %% [markdown]
# As text, two strangers share card 111, and nothing raises an error. It takes a user with more than
# ten cards, so the fault can lie unnoticed for years. Multiplying leaves room for a hundred cards
# each, and the recipe refuses a file that needs more.
#
# Merchant names have their own trap. They have up to 19 digits, a 64-bit float keeps about 16, and
# a spreadsheet may save only 6. Keep them as integers, then replace them with codes 0, 1, 2 and so
# on, which can index an array. A code is a name: never give it to a model as a quantity.
#
# ### Exercise: read the amounts (3 minutes)
#
# Turn a pandas column of text such as `"$134.09"` and `"$-292.00"` into a column of numbers.


# %% tags=["exercise"]
def parse_dollars(amount):
    # HINT: `amount.str.replace` can remove the dollar sign, and `astype` converts what is left.
    # BEGIN SOLUTION
    return amount.str.replace("$", "", regex=False).astype("float32")
    # END SOLUTION


parse_dollars = check(parse_dollars)

# %% [markdown]
# Here are the recipe's two id steps. A cell like this one shows the package's own source, so what
# you read is what runs. `Column` in it means a pandas or cuDF series.

# %% tags=["from-package"]
from fraudlab_support.recipe_pandas import card_ids, merchant_codes

# %%
card, merchant = card_ids(raw["User"], raw["Card"]), merchant_codes(raw["Merchant Name"])
amount = parse_dollars(raw["Amount"])
rounded = {f"{name:.5E}" for name in raw["Merchant Name"].unique()}
print(f"{card.nunique():,} cards and {merchant.nunique():,} merchants")
print(f"Merchants left if a spreadsheet rounds the names to 6 digits: {len(rounded):,}")
print(f"Median amount ${amount.median():.2f}; {(amount < 0).mean():.1%} of payments are refunds")

# %% tags=["claims"]
assert card.nunique() == len(raw[["User", "Card"]].drop_duplicates())
assert merchant.nunique() == raw["Merchant Name"].nunique()

# %% [markdown]
# ## Channel and errors: one column per value
#
# **One-hot encoding** gives each value of a field its own true-or-false column. For `Errors?` we
# make a column per kind of error, not per list. Otherwise "Bad PIN,Insufficient Balance" would be a
# rare value of its own, unrelated to either of its parts.

# %% tags=["from-package"]
from fraudlab_support.recipe_pandas import one_hot

# %%
channels = pd.Series(["Chip Transaction", "Online Transaction", "Swipe Transaction"])
errors = pd.Series([None, "Bad CVV", "Bad PIN,Insufficient Balance"])
pd.DataFrame(one_hot(channels, errors)).astype(int).T  # a column per payment

# %% [markdown]
# ## Split by time
#
# The steps so far used no labels. The next one does, so first we settle which rows it may learn
# from. A model is built on the past and used on the future, and the split copies that: **fit** on
# the years before 2018, **validate** (choose settings) on 2018, and **test** once on what follows.

# %%
fitting, validating = raw["Year"] < 2018, raw["Year"] == 2018
periods = {"fit": fitting, "validate": validating, "test": raw["Year"] > 2018}
dates = pd.read_csv(path, usecols=["Year", "Month"])
month = dates["Year"] + (dates["Month"] - 0.5) / 12

figure, axes = plots.figure("Fraud comes in waves, so no year is a copy of the last", height=2.9)
monthly = 100 * label.groupby(month).mean()
axes.bar(monthly.index, monthly, width=0.07, color=plots.FRAUD)
for (name, part), colour in zip(periods.items(), plots.SERIES, strict=False):
    span = month[part].min() - 1 / 24, month[part].max() + 1 / 24
    text = f"{name}: {label[part].sum():,} frauds"
    axes.axvspan(*span, color=colour, alpha=0.14, linewidth=0, zorder=0, label=text)
axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
axes.xaxis.get_major_locator().set_params(integer=True)
axes.set(xlabel="month", ylabel="labelled fraud (%)")
plots.show(figure, "Uneven monthly fraud rates, divided into fitting, validation and test years.")

# %% tags=["claims"]
assert monthly.max() > 3 * monthly.min()

# %% [markdown]
# A random split would scatter each wave over all three parts, and test the model on attacks that it
# had already seen. [Lesson 02](02_baseline.ipynb) measures how much that flatters it.
#
# ## Place and trade: target encoding
#
# City, state, zip and MCC have too many values for a column each, and most such columns would hold
# little or no fraud. **Target encoding** replaces a category with one number, its fraud rate in the
# fitting rows.
#
# A zip with one fraud in two payments does not have a 50% fraud rate. So we **smooth**: add
# `weight` imaginary payments at the overall rate to every category. A rare category stays near the
# overall rate, and a common one is hardly moved.
#
# $$\text{rate} = \frac{\text{frauds} + \text{weight} \times \text{overall rate}}
# {\text{payments} + \text{weight}}$$
#
# ### Exercise: a smoothed fraud rate (8 minutes)
#
# `category` and `label` are pandas columns of the same length, with nothing missing. Return a
# column that gives each row its category's smoothed rate. The overall rate is the mean of `label`.


# %% tags=["exercise"]
def smoothed_rates(category, label, weight):
    # HINT: `label.groupby(category).transform("sum")` gives each row its category's frauds, and
    # HINT: `"count"` its payments.
    # BEGIN SOLUTION
    groups = label.groupby(category)
    frauds, payments = groups.transform("sum"), groups.transform("count")
    return (frauds + weight * label.mean()) / (payments + weight)
    # END SOLUTION


smoothed_rates = check(smoothed_rates)

# %% [markdown]
# ### The leak
#
# That encoding is **in fold**: each row's own label went into its own feature. A fraud raises the
# rate of its own zip, so in the fitting rows fraud always has a raised rate. A new payment gets no
# such help. Information that a model has when it is fitted or tested, but will not have in use, is
# a **leak**.
#
# The cure is to deal the fitting rows into groups called **folds**, and encode each fold from the
# others: **out of fold**. Later rows are encoded from all the folds.

# %%
figure, axes = plots.figure("Out of fold, no row is encoded from its own label", height=2.9)
parts = [f"fold {number}" for number in range(5)] + ["2018 on"]
uses = np.c_[1 - np.eye(6, 5), np.zeros(6)]
axes.pcolormesh(uses, cmap="Blues", vmin=-0.1, vmax=1.3, edgecolors="white", linewidth=3)
for row, column in np.ndindex(uses.shape):
    text, colour = ("used", "white") if uses[row, column] else ("hidden", "dimgrey")
    axes.text(column + 0.5, row + 0.5, text, color=colour, ha="center", va="center")
axes.set_xticks(np.arange(6) + 0.5, parts)
axes.set_yticks(np.arange(6) + 0.5, parts)
axes.set(xlabel="labels of", ylabel="to encode the rows of", ylim=(6, 0))
plots.show(figure, "A grid: each fold uses the other folds' labels, and later rows use all five.")

# %% [markdown]
# ### Exercise: leave your own fold out (8 minutes)
#
# The three arguments are pandas columns. Return a column that gives each row the number of frauds
# that share its category but lie in other folds. You need no loop over the folds.


# %% tags=["exercise"]
def frauds_in_other_folds(category, label, fold):
    # HINT: Take the category's total, and subtract the total of the category within the row's own
    # HINT: fold. `groupby` accepts a list of columns.
    # BEGIN SOLUTION
    in_category = label.groupby(category).transform("sum")
    return in_category - label.groupby([category, fold]).transform("sum")
    # END SOLUTION


frauds_in_other_folds = check(frauds_in_other_folds)

# %%
tiny = pd.DataFrame(
    {"zip": list("AAAABB"), "fold": [0, 0, 1, 1, 0, 1], "label": [1, 0, 0, 0, 0, 0]}
)
tiny.assign(
    in_fold_rate=smoothed_rates(tiny["zip"], tiny["label"], weight=2).round(2),
    frauds_elsewhere=frauds_in_other_folds(tiny["zip"], tiny["label"], tiny["fold"]),
)

# %% [markdown]
# In fold, row 0 has a high rate only because it is a fraud itself. Out of fold it sees no fraud,
# and rows 2 and 3 see one.
#
# The recipe makes the same subtraction for frauds, for payments and for the overall rate. For speed
# it first totals each category within each fold, which its code calls a `cell`, and then gives
# every row the rate of its cell. `SMOOTHING` is your `weight`, set to 50. You need only the
# docstring to go on.

# %% tags=["from-package"]
from fraudlab_support.recipe_pandas import target_encode

# %% [markdown]
# How should rows be dealt into folds? The usual way is row by row. But fraud comes in **bursts**,
# several payments on one card in quick succession, so the rest of a row's burst would sit in the
# other folds and give it away. The recipe deals whole cards.
#
# To compare no folds, folds of rows and folds of cards, invent a field that means nothing: a
# picture on each card, drawn at random from 500. We score an encoding by its **ROC AUC**, the
# chance that it ranks a random fraud above a random legitimate payment. A coin toss gets 0.5, and
# so should the picture.

# %%
from sklearn.metrics import roc_auc_score


def auc(rate, part):
    return roc_auc_score(label[part], rate[part]) if label[part].nunique() == 2 else np.nan


def audit(category):
    no_folds = smoothed_rates(category[fitting], label[fitting], 50)
    by_row = target_encode(category, label, raw.index.to_series() % 5, fitting)
    by_card = target_encode(category, label, (raw["User"] + raw["Card"]) % 5, fitting)
    return {
        "fitting rows, in fold": auc(no_folds, fitting),
        "fitting rows, folds of rows": auc(by_row, fitting),
        "fitting rows, folds of cards": auc(by_card, fitting),
        "2018, the future": auc(by_card, validating),
    }


picture = pd.Series(np.random.default_rng(seed).integers(500, size=card.max() + 1)[card])
audits = {"A random picture on the card": audit(picture), "Zip": audit(raw["Zip"].fillna(0))}

# %%
figure, panels = plots.figure(
    "A meaningless field looks predictive unless whole cards are held out", 2, 2.7, sharey=True
)
for axes, (name, scores) in zip(panels, audits.items(), strict=True):
    colours = [plots.CARD] * 3 + [plots.MERCHANT]
    plots.bars(axes, scores, "ROC AUC (dotted: a coin toss)", ".2f", colours)
    axes.axvline(0.5, color=plots.LEGITIMATE, linestyle=":", zorder=0)
    axes.set(title=name, xlim=(0, 1.1))
plots.show(
    figure, "The picture scores high in fold and with folds of rows, and otherwise near 0.5."
)
if not label[validating].any():
    print("2018 has no fraud in this data, so its ROC AUC is undefined.")

# %% tags=["claims"]
in_fold, by_row, by_card, future = audits["A random picture on the card"].values()
assert min(in_fold, by_row) > 0.8 and abs(by_card - 0.5) < 0.12 and abs(future - 0.5) < 0.1
in_fold, by_row, by_card, future = audits["Zip"].values()
assert in_fold > by_row > by_card and future > 0.7 and in_fold > future + 0.05
assert abs(by_card - future) < abs(in_fold - future)
assert auc(raw["Zip"].isna(), validating) - 0.5 > (future - 0.5) / 2

# %% [markdown]
# The picture is noise, yet in fold it looks like an excellent feature, and folds of rows barely
# help. With folds of cards it looks about as useless as it proves to be in 2018. Zip has real
# signal, most of it because a missing zip means an online payment. That survives in 2018, but the
# in-fold encoding overstates it too.
#
# Folds make the fitting rows look more like future ones. They do not promise a better model, and
# they are not the whole cure: a gang's other cards, and later months, are still in the other folds.
#
# ## The rows that the recipe drops
#
# The classic recipe has one more step. It prepares for a graph model that learns some numbers for
# each card and merchant of the fitting years ([lesson 04](04_rgcn.ipynb)), and has none for a
# newcomer. So it drops every later payment whose card or merchant is **unseen**, that is, absent
# from the fitting rows. Count before you drop.

# %% tags=["from-package"]
from fraudlab_support.recipe_pandas import unseen

# %%
new_card, new_merchant = unseen(card, fitting), unseen(merchant, fitting)
dropped, later_fraud = new_card | new_merchant, ~fitting & (label == 1)
reasons = {"unseen card": new_card, "unseen merchant": new_merchant, "either: dropped": dropped}
groups = {"Legitimate": ~fitting & (label == 0), "Fraud": later_fraud}
title = "Dropping newcomers discards far more than its share of fraud"
if not later_fraud.any():
    title = "With no fraud from 2018 on, the share of fraud dropped is undefined"
figure, panels = plots.figure(title, 2, 2.3, sharex=True, sharey=True)
for axes, name, colour in zip(panels, groups, [plots.LEGITIMATE, plots.FRAUD], strict=True):
    shares = {reason: 100 * flag[groups[name]].mean() for reason, flag in reasons.items()}
    plots.bars(axes, shares, "payments from 2018 on (%)", ".1f", colour)
    axes.set_title(f"{name} ({groups[name].sum():,} payments)")
plots.show(figure, "The share dropped is much larger among frauds than among legitimate payments.")

lost = later_fraud & dropped
print(f"The step drops {dropped.sum():,} payments, with {lost.sum():,} frauds among them.")
if later_fraud.any():
    print(f"Those frauds cost ${amount[lost].sum():,.0f}. A model that caught every fraud left")
    print(f"would report 100%, and would have caught {1 - dropped[later_fraud].mean():.0%}.")

# %% tags=["claims"]
assert dropped[later_fraud].mean() > 2 * dropped[groups["Legitimate"]].mean()
assert dropped[~fitting].mean() < 0.1

# %% [markdown]
# The step looks like tidying, since it removes under a tenth of the later payments. But those are
# over twice as likely to be fraud as the rest, and the bank cannot decline to score a new card. A
# result on the rows that remain answers a question that nobody asked.
#
# So our recipe keeps them. An unseen card or merchant has an id like any other, an unseen category
# gets the overall fraud rate, and a column `unseen` lets us report those rows apart. It is for
# reporting only: it is false on every fitting row, so a model could learn nothing from it. Here is
# the whole recipe.

# %% tags=["from-package"]
from fraudlab_support.recipe_pandas import preprocess

# %% [markdown]
# ## The same in Polars
#
# The rest of the course uses Polars, which works on every core. Its frames have no index, and you
# compute with **expressions**. `pl.col("label").sum()` holds no data: it describes a calculation,
# which runs when you hand it to a frame's method.
#
# | To | pandas | Polars |
# |---|---|---|
# | Keep rows | `f[f["label"] == 1]` | `f.filter(pl.col("label") == 1)`, or `f.filter(label=1)` |
# | Add a column | `f.assign(y=f["x"] * 2)` | `f.with_columns(y=pl.col("x") * 2)` |
# | Keep only the new column | `(f["x"] * 2).to_frame("y")` | `f.select(y=pl.col("x") * 2)` |
# | Count each group's rows | `f.groupby("zip").size()` | `f.group_by("zip").agg(pl.len())` |
# | Group total, per row | `f.groupby("zip").x.transform("sum")` | `pl.col("x").sum().over("zip")` |
# | Take rows by position | `f.iloc[positions]` | `f[positions]`; for a series, `gather` |
# | Change a type | `astype(str)` | `cast(pl.String)` |
# | Fill missing values | `fillna(0)` | `fill_null(0)`; NaN is not null, and has `fill_nan` |
#
# Here is your last exercise again. `pl.sum("label")` is short for `pl.col("label").sum()`.

# %%
frauds = pl.sum("label")
elsewhere = frauds.over("zip") - frauds.over("zip", "fold")
in_polars = pl.from_pandas(tiny).with_columns(frauds_elsewhere=elsewhere)
in_polars

# %% tags=["claims"]
in_pandas = frauds_in_other_folds(tiny["zip"], tiny["label"], tiny["fold"])
assert in_polars["frauds_elsewhere"].to_list() == in_pandas.tolist()

# %% [markdown]
# A `LazyFrame` goes further: its methods only add to a plan, and nothing runs until `collect`.
# Polars can then skip the fields that you never use. This is the heart of the recipe's target
# encoding in that form, with the same subtraction again. `LATER` is the fold given to rows from
# 2018 on.

# %% tags=["from-package"]
from fraudlab_support.recipe_polars import fraud_rates

# %%
cells = [0, 0, 1, 1, 6, 7]  # the tiny example again: 6 * zip + fold, with zip A as 0 and B as 1
query = fraud_rates(pl.LazyFrame({"cell": cells, "label": tiny["label"].to_list()})).sort("cell")
print(f"Before collect there is only a plan: a {type(query).__name__}.")
query.collect()

# %% [markdown]
# Cells 0 and 6 are in fold 0. The only fraud is in that fold and hidden from them, so they get 0.
#
# A rewrite counts only if it gives the same answer, so we compare every value as well as the time
# taken from file to finished table.

# %%
from fraudlab_support import recipe_polars

results = {}
for name, recipe in {"pandas API": preprocess, "Polars": recipe_polars.preprocess}.items():
    started = time.perf_counter()
    result = recipe(path, device)
    print(f"{name}: {time.perf_counter() - started:.2f} seconds")
    results[name] = on_host(result)

prepared, from_polars = results.values()
equal = all(np.allclose(prepared[name], from_polars[name], rtol=1e-6) for name in prepared)
print(f"{len(prepared):,} rows, {prepared.shape[1]} columns, equal: {equal}")
prepared.head(3).T

# %% tags=["claims"]
pd.testing.assert_frame_equal(prepared, from_polars, rtol=1e-6)
assert query.collect().filter(pl.col("rate") == 0)["cell"].to_list() == [0, 6]
assert equal and len(prepared) == len(raw) and not prepared.isna().any().any()
assert prepared["unseen"].equals(dropped) and not prepared["unseen"][fitting].any()

# %% [markdown]
# At this size either is quick enough, and one timing is noisy. The [performance
# page](../docs/performance.md) compares the two on ten million rows.
#
# ### Stretch: out of fold in Polars (10 minutes)
#
# `frame` is a Polars frame with the columns `category`, `fold` and `label`. Return a Polars series
# with each row's out-of-fold smoothed rate, given the `overall` rate and its `weight`. Work on the
# rows directly, with no table of cells. `select` gives a frame, and `to_series()` takes out its
# first column.


# %% tags=["exercise"]
def out_of_fold_rates(frame, overall, weight):
    # HINT: `pl.col("label").sum().over("category")` is the category's frauds and `pl.len()` counts
    # HINT: rows. `over` takes several columns. Finish with `frame.select(...).to_series()`.
    # BEGIN SOLUTION
    frauds, payments = (
        total.over("category") - total.over("category", "fold")
        for total in (pl.col("label").sum(), pl.len())
    )
    return frame.select((frauds + weight * overall) / (payments + weight)).to_series()
    # END SOLUTION


out_of_fold_rates = check(out_of_fold_rates)

# %% [markdown]
# ## On IBM's own file
#
# A recipe that has met only our simulator may depend on it. The TabFormer excerpt is every payment
# of the first user in IBM's file. We run both versions on it, and print only totals.

# %%
excerpt = public.find("tabformer-excerpt")
if excerpt is None:
    print("To run this section, first run: fraudlab data get tabformer-excerpt")
else:
    real = on_host(preprocess(excerpt, device))
    again = recipe_polars.preprocess(excerpt, device)
    print("Equal:", all(np.allclose(real[name], again[name], rtol=1e-6) for name in real))
    period = pd.cut(real["year"], [0, 2017, 2018, 9999], labels=list(periods))
    totals = real.groupby(period.rename("period")).agg(
        payments=("label", "size"), frauds=("label", "sum"), unseen=("unseen", "sum")
    )
    print(totals.to_string())
    print(f"The last fraud is in {real['year'][real['label'] == 1].max()}.")

# %% tags=["claims"]
if excerpt is not None:
    pd.testing.assert_frame_equal(real, again.to_pandas(), rtol=1e-6)
    assert real["year"][real["label"] == 1].max() == 2016 and totals["unseen"]["test"] > 0

# %% [markdown]
# The excerpt has no fraud after 2016. It shows that the recipe reads the real format, and that
# unseen cards or merchants occur there too. It cannot score a model on this split: with no fraud to
# find, ROC AUC and the share of fraud caught or dropped are undefined, which is not the same as
# zero.
#
# ## The table that later lessons use
#
# The recipe throws away the clock, and its rates let a payment in January learn from a fraud in
# December. Later lessons need to know what was known at each moment. They start from `bank.table`,
# which does this lesson's parsing and leaves the encoding until later.

# %%
table = bank.table
print(f"Entities: {table.entities}. Label delay: {table.mapping.label_delay}.")
table.rows.select("time", "card", "merchant", "amount", "Use_Chip", "Zip", "label").head(5)

# %% tags=["claims"]
assert table.rows["time"].is_sorted() and len(table) == len(raw)
assert table.rows["card"].n_unique() == card.nunique()

# %% [markdown]
# Every payment is there, in time order. A card's id joins user and card with a dash, which cannot
# collide. The **entities** are the columns that will become nodes. The table also carries the label
# delay of lesson 00, so that features can respect it. `fraudlab.datasets.read_table` makes the same
# table from a file.
#
# ## The answer
#
# Yes, with three changes to the classic recipe. Build card ids that cannot collide. Encode fraud
# rates from the fitting years only, with whole cards held out. Keep the payments of unseen cards
# and merchants, which hold more than their share of fraud. pandas and Polars give the same table,
# so choose between them on speed and taste.
#
# ## When not to use this
#
# - **In production, or to judge a model that will go there.** These rates are frozen at the end of
#   2017 and ignore the label delay. [Lesson 02](02_baseline.ipynb) computes them as of each
#   payment's own time.
# - **For a field with few values.** One-hot encoding uses no labels, so it cannot leak them.
# - **On a file that you have not checked.** The recipe expects IBM's exact spelling. `read_table`
#   names the row and column of a bad value.
# - **On a GPU, for a small file.** Starting the GPU and copying to it can cost more than it saves.

# %% [markdown] tags=["quiz"]
# Q: A zip appears once in the fitting rows, and that payment is a fraud. You smooth the rates but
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
#   high ROC AUC on the fitting rows and 0.5 a year later. What is the likeliest cause?
# + The rest of each burst sat in the other folds
#   Why: The same card's other frauds share its postcode. Dealing whole cards keeps a burst
#   together.
# - Each row's own label went into its own feature
#   Why: Folds of rows do hide a row's own label. Whose labels do they not hide?
# - Five folds leave too few labels to estimate a rate
#   Why: Noisy rates would score badly in both years.
#
# Q: A cleaning step drops 5% of the test payments. A model then catches 90% of the fraud that is
#   left. What share of all the fraud did it catch?
# - About 85%, which is 90% of the 95% that was kept
#   Why: That assumes that the dropped rows hold only their share of the fraud. Rows with new cards
#   can hold much more.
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
# - IBM, [TabFormer](https://github.com/IBM/TabFormer): the data, and the code of *Tabular
#   Transformers for Modeling Multivariate Time Series*, ICASSP 2021.
# - Daniele Micci-Barreca, *A Preprocessing Scheme for High-Cardinality Categorical Attributes in
#   Classification and Prediction Problems*, SIGKDD Explorations, 2001. Smoothed target encoding.
# - scikit-learn's
#   [`TargetEncoder`](https://scikit-learn.org/stable/modules/generated/sklearn.preprocessing.TargetEncoder.html),
#   which calls out-of-fold encoding *cross fitting*.

# %% [markdown] tags=["teaching"]
# ### Plan
# - The export (4 minutes): Few fields of a real export are ready for a model. Amounts are text, and
#   ids look like quantities.
# - Ids and amounts (7 minutes): A fault in an id is a fault in the graph. Joined as text, user 1's
#   card 11 is also user 11's card 1.
# - Channel and errors: one column per value (2 minutes): One-hot encoding suits a field with few
#   values. It uses no labels, so it cannot leak them.
# - Split by time (3 minutes): A model is built on the past and used on the future. Fit, validate
#   and test in that order.
# - Place and trade: target encoding (26 minutes): Replace a category by its smoothed fraud rate,
#   taken from other cards. Otherwise a meaningless field can look like an excellent feature.
# - The rows that the recipe drops (5 minutes): Payments with an unseen card or merchant hold more
#   than their share of fraud. Count before you drop, and then keep them.
# - The same in Polars (9 minutes): A Polars expression describes a calculation, and a frame runs
#   it. A rewrite counts only if it gives the same values.
# - On IBM's own file (2 minutes): Try a recipe on data that you did not make. With no fraud in a
#   period, a score is undefined, not zero.
# - The table that later lessons use (2 minutes): Later lessons keep every payment in time order, so
#   that they can ask what was known at each moment.
# - The answer (5 minutes): Build ids that cannot collide, encode from the past with whole cards
#   held out, and keep the newcomers.
# ### Misconceptions
# - *"Smoothing stops the leak."* It only steadies rare categories. The random picture's in-fold
#   encoding is smoothed, and still looks excellent.
# - *"Any cross-validation makes target encoding safe."* With folds of rows the picture scores
#   almost as high as with no folds. Only folds of cards bring it down near a coin toss.
# - *"Dropping a few per cent of the rows cannot matter."* The last figure shows the same step
#   taking a far larger share of the fraud than of the legitimate payments.
# ### Discussion
# - In your own data, what would have to stay together in one fold? *Listen for:* whatever one
#   attack touches many times, such as a customer, a device or a gang; and that time leaks as well.
# - Why do unseen cards and merchants hold more fraud, and why can `unseen` not be a feature?
#   *Listen for:* thieves open accounts and take cards to unusual merchants; the column is false on
#   every fitting row, so novelty must be measured as of each payment.
# ### What to cut
# - On IBM's own file (2 minutes).
# - The exercise "a smoothed fraud rate": run its cell unanswered and read the solution together (6
#   minutes).
# - The same in Polars: keep the table and the first cell, which later lessons rely on, and run the
#   rest without discussing (4 minutes).
