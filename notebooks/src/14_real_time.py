# %% [markdown]
# # 14 · Scoring in real time
#
# > *"The customer is standing at the till, and we have 50 milliseconds. Can a GNN answer in that
# > time? And will it give the answer that we tested, when payments arrive twice, or late, or while
# > the server is being restarted?"*
#
# Batch code scores a whole table, with all its history in it. A **live scorer** is given one
# payment at a time, and must keep the history itself. Ours serves a two-hop graph attention network
# (GAT) blended with XGBoost.
#
# After this lesson you will be able to:
#
# - keep history features and a payment's latest neighbours up to date, one payment at a time;
# - check that a replayed stream gives the batch scores, and set rules for repeated and late
#   payments;
# - time a two-hop score against a latency budget;
# - rebuild the scorer's memory from a database while scoring goes on, and lose nothing in a crash.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for history features and
# [lesson 09](09_attention.ipynb) for the GAT.
# **Time:** 65 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import logging
import shutil
import time
from bisect import bisect_left, bisect_right
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import logit

import fraudlab
from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import from_frame, load_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.errors import FraudlabError
from fraudlab.hardware import describe_hardware
from fraudlab.models.training import TrainingSettings

bank = load_bank(data, rows, seed)
year = simulate_activity(bank).table.since("2019-01-01")
export = bank.transactions[year.rows["source_row"]].with_columns(
    id=year.rows["source_row"].cast(str), Device=year.rows["device"], IP=year.rows["ip"]
)
table = from_frame(export, year.mapping)
BUDGET = 50  # milliseconds
print(describe_hardware(device))

# %% [markdown]
# ## Why not call the batch code?
#
# We train briefly on 2019, up to the morning of 16 December. The rest of that day is our
# **stream**: raw payments, in time order.


# %%
def raw_payments(start, stop):
    return export[table.since(start).before(stop).rows["source_row"]].drop("Is Fraud?")


# The audit would warn that some devices make only fraud. Here that is no leak: they are thieves'.
logging.getLogger("fraudlab.pipeline.training").setLevel(logging.ERROR)
MORNING, MIDNIGHT = "2019-12-16 06:00", "2019-12-17"
brief = TrainingSettings(most_steps=100, check_every=50, batch_size=256)
settings = {"training": brief, "legitimate_share": 0.2, "seed": seed, "device": device}
model = fraudlab.train(table.before(MORNING), model="gat", **settings)
stream = raw_payments(MORNING, MIDNIGHT)
stream.row(0, named=True)

# %% [markdown]
# The batch code scores just that payment. All timings here depend on your machine and its load.


# %%
def timed(function, *arguments):
    """The result, and the milliseconds that it took."""
    started = time.perf_counter()
    return function(*arguments), 1e3 * (time.perf_counter() - started)


_, batch_ms = timed(fraudlab.score, model, stream.head(1))
print(f"One payment through the batch code: {batch_ms:,.0f} ms, against a budget of {BUDGET}.")

# %% [markdown]
# For one payment the batch code sorts the whole history by card, by merchant and by each category,
# and computes the features of every payment that might be a neighbour. Nearly all of that work
# would be the same for the next payment. So a live scorer keeps the results as **state**: data in
# memory, arranged so that a payment reads and changes very little.
#
# ## A window from running totals
#
# Most history features are a count or a total over a trailing window. Keep, for each card, the
# times $t_i$ of its payments in order, and the **running total** $C$ of their amounts $a_i$. A new
# payment appends one entry, and the total over any window of length $w$ is one subtraction:
#
# $$C(t) = \sum_{t_i < t} a_i \qquad\qquad \text{total} = C(\text{now}) - C(\text{now} - w)$$
#
# Both ends are found by **binary search**, in about 20 steps for a million payments. Python's
# `bisect_left(times, t)` does it, and returns the number of entries before `t`.

# %%
times, amounts = [1, 4, 4, 7, 9, 12], [20, 5, 10, 40, 15, 30]
totals = np.cumsum([0, *amounts]).tolist()

canvas, axes = plots.figure("A window's total is the difference of two running totals", height=2.6)
axes.step([0, *times, 14], [*totals, totals[-1]], where="post")
axes.axvspan(4, 12, color=plots.MUTED, alpha=0.4, linewidth=0)
for moment, text in ((4, "before the window"), (12, "before now")):
    total = totals[bisect_left(times, moment)]
    axes.plot(moment, total, "ko")
    axes.annotate(f"{text}: {total}", (moment, total), (6, -12), textcoords="offset points")
axes.set(xlabel="time (the window is shaded)", ylabel="running total", xlim=(0, 15))
plots.show(canvas, "A staircase of running totals, with a dot at each end of a shaded window.")

# %% [markdown]
# ### Exercise: total a window (5 minutes)
# `totals[i]` is the total of the first `i` payments, so it has one more entry than `times`. Return
# the total of the payments with `now - window <= time < now`. A payment at `now` itself is left
# out, so that payments at one instant never see each other, whichever of them arrived first.


# %% tags=["exercise"]
def total_in_window(times, totals, now, window):
    # HINT: `totals[bisect_left(times, t)]` is the total of the payments strictly before `t`.
    # BEGIN SOLUTION
    return totals[bisect_left(times, now)] - totals[bisect_left(times, now - window)]
    # END SOLUTION


total_in_window = check(total_in_window)

# %% [markdown]
# Writing every feature a second time in this style is how teams get the training-serving skew of
# [lesson 13](13_serving.ipynb): two definitions that silently disagree. The package writes each
# feature once, as a compiled function of one card's running totals. The batch code calls it for all
# of a table's rows, and the live state for one payment.
#
# ## The latest neighbours
#
# Lesson 06's self-supervised embeddings are simply looked up in the latest snapshot. The GAT reads
# the graph as it stands at this instant: the latest earlier payments of the same card, merchant,
# device and IP address, and then theirs. Sorted lists can find those too.
#
# ### Exercise: find the latest neighbours (7 minutes)
# One merchant's `payments` were made at `times`, and both are lists in time order. Of the payments
# with `now - window <= time < now`, return the latest `fanout` as a list, newest first. Do not loop
# over them all: a supermarket may have a million.


# %% tags=["exercise"]
def latest_in_window(times, payments, now, window, fanout):
    # HINT: Find `stop` by binary search. `start` has two lower limits: the window and the fanout.
    # BEGIN SOLUTION
    stop = bisect_left(times, now)
    start = max(bisect_left(times, now - window), stop - fanout)
    return payments[start:stop][::-1]
    # END SOLUTION


latest_in_window = check(latest_in_window)

# %% [markdown]
# Use it twice, and you have the GAT's receptive field. The second hop skips the relation that it
# came by, which would only lead to more of the same. So with $R$ relations and fanouts $f_1$ and
# $f_2$, however long the history,
#
# $$\text{edges} \le R f_1 \big(1 + (R - 1) f_2\big)$$

# %%
known = table.rows.with_columns(clock=table.clock).with_row_index("row")
index = {
    (kind, name): (clocks, its_rows)
    for kind in table.entities
    for name, clocks, its_rows in known.drop_nulls(kind).group_by(kind).agg("clock", "row").rows()
}
WINDOW, (F1, F2), R = model.network.windows[0], model.network.fanouts, len(table.entities)


def neighbours(row, fanout, came_by=None):
    payment = known.row(row, named=True)
    return [
        (earlier, kind)
        for kind in table.entities
        if kind != came_by and payment[kind] is not None
        for earlier in latest_in_window(
            *index[kind, payment[kind]], payment["clock"], WINDOW, fanout
        )
    ]


def two_hops(row):
    near = neighbours(row, F1)
    return near + [far for earlier, kind in near for far in neighbours(earlier, F2, kind)]


# %%
today = range(table.rows_before(MORNING), table.rows_before(MIDNIGHT))
available = [len(neighbours(row, fanout=len(table))) for row in today]
read, most = [len(two_hops(row)) for row in today], R * F1 * (1 + (R - 1) * F2)

canvas, axes = plots.figure("The fanout caps the work, however busy the merchant", height=3)
axes.scatter(available, read, s=10)
axes.axhline(most, color=plots.LEGITIMATE, linestyle="--", label=f"the bound: {most} edges")
axes.set(xscale="log", xlabel="first-hop edges with no fanout", ylabel="edges read, both hops")
axes.xaxis.set_major_formatter("{x:,g}")
axes.set_ylim(0, 1.2 * most)
axes.legend(loc="upper left")
plots.show(canvas, "A dot per payment. Edges read stay under a line as the edges available grow.")

# %% tags=["claims"]
from fraudlab.pipeline.scoring import features_and_reader

features, graph = features_and_reader(model, table, pl.Series(today, dtype=pl.UInt32))
batch = graph.batch(today, features.to_numpy())
for number, row in enumerate(today):
    assert batch.n_id[batch.batch == number][1:].tolist() == [at for at, _ in two_hops(row)]
assert max(read) <= most < max(available) / 5

# %% [markdown]
# The high dots are online payments: one at a till has no device or IP address. The live scorer does
# what we just did, with one saving. It stores each payment's features and neighbours when it
# arrives, so the second hop is a look-up.
#
# ## Replay the stream
#
# `live_scorer` builds the state from the model's history. Its `score` takes a raw payment, records
# it in a database and answers. We **replay** our stream one payment at a time, and compare with one
# batch call, in log-odds because most scores are near 0. A scorer remembers what it was sent: to
# repeat any experiment below, start again from this cell.

# %%
scratch = TemporaryDirectory(ignore_cleanup_errors=True)
folder = Path(scratch.name)
scorer = fraudlab.live_scorer(model, folder / "payments.db")
answers, whole_ms = zip(*(timed(scorer.score, raw) for raw in stream.to_dicts()), strict=True)

in_batch = fraudlab.score(model, stream)["score"].cast(float).to_numpy()
difference = np.abs(logit([answer.score for answer in answers]) - logit(in_batch)).max()
print(f"{len(answers)} payments. Largest difference from the batch's log-odds: {difference:.0e}")

# %% tags=["claims"]
assert difference < 1e-4 and len(set(in_batch)) > 100 and not any(each.stale for each in answers)

# %% [markdown]
# They agree. Keep such a replay among your tests: nothing else shows skew so directly.
#
# ## Two hops inside the budget
#
# We timed each of those payments, and now time two parts of the work alone. We report the **p99**,
# the latency within which 99 payments in 100 are done. A budget applies to it and not to the mean,
# because the slow payments have customers too.

# %%
events = [scorer.engine.read(raw) for raw in stream.to_dicts()]
latencies = {
    "history features": [timed(scorer.state.features, event)[1] for event in events],
    "+ XGBoost and the GAT": [timed(scorer.state.score, event)[1] for event in events],
    "+ parsing, update and disk": whole_ms,
}
title = f"A two-hop score takes a median of {np.median(whole_ms):.1f} ms, disk included"
canvas, axes = plots.figure(title, height=3.1)
for name, each in latencies.items():
    axes.ecdf(each, label=f"{name}: p99 {np.percentile(each, 99):.1f} ms")
axes.axvline(BUDGET, color=plots.LEGITIMATE, linestyle="--", label="budget")
axes.set(xscale="log", xlabel="milliseconds", ylabel="share of payments done")
axes.xaxis.set_major_formatter("{x:g}")
axes.xaxis.set_minor_formatter("")
axes.locator_params("x", subs=(1, 2, 5))
canvas.legend(loc="outside lower center", ncols=2)
plots.show(canvas, "The share of payments done within each time, for three stages, and the budget.")

# %% [markdown]
# This is on the CPU. For so small a graph, PyG takes longer to start each operation than to do it,
# so the package scores its GAT with one compiled function. A module of your own runs as it is:
# measure before you rewrite it. A few hundred payments give only a rough p99.
#
# ## Streams are untidy
#
# A till that hears no answer sends its payment again. One that was offline sends this morning's. A
# clock is wrong. Each case needs a rule, and ours follow from one principle: *a payment is counted
# once, reads only what came before its own time, and keeps its first score.*
#
# ### Exercise: admit a payment (7 minutes)
# `payment` is a dict with an `"id"` and a `"time"`, and `seen` maps ids to the payments already
# recorded. For a known id, return `"repeat"` if the two are equal, however old, and otherwise
# `"refuse"`. For a new id, return `"score"` if its time is within `slack` of `newest`, before or
# after, and otherwise `"refuse"`.


# %% tags=["exercise"]
def admit_payment(payment, seen, newest, slack):
    # HINT: Look the id up first. Only a new payment's time needs checking, with `abs`.
    # BEGIN SOLUTION
    if payment["id"] in seen:
        return "repeat" if seen[payment["id"]] == payment else "refuse"
    return "score" if abs(payment["time"] - newest) <= slack else "refuse"
    # END SOLUTION


admit_payment = check(admit_payment)

# %% [markdown]
# The scorer has the same rules, with a `slack` of a week. We try them on copies of two payments:
# the stream's last, and an early one whose card pays again that day.

# %%
early_at = stream.select(pl.struct("User", "Card").is_duplicated()).to_series().arg_max()
early, last = stream.row(early_at, named=True), stream.row(-1, named=True)
arrivals = {
    "the last payment again": last,
    "a twin at the same instant": last | {"id": "twin"},
    "the early one, hours late": early | {"id": "late"},
    "an old id with a new amount": last | {"Amount": "$999.00"},
    "one dated ten years ahead": last | {"id": "ahead", "Year": 2029},
}
outcomes = []
for name, payment in arrivals.items():
    try:
        outcomes.append(scorer.score(payment))
    except FraudlabError as error:
        outcomes.append(error)
    print(f"{name}:\n    {outcomes[-1]}")
print(f"The early payment's own score was {answers[early_at].score}.")

# %% tags=["claims"]
again, twin, late, reused, ahead = outcomes
assert again.repeat and again.score == twin.score == answers[-1].score and not twin.repeat
assert late.score == answers[early_at].score
assert isinstance(reused, FraudlabError) and isinstance(ahead, FraudlabError)

# %% [markdown]
# - **The repeat** gets its first answer, and is counted once: scoring is *idempotent*.
# - **The twin** gets the same score as its original, since neither sees the other.
# - **The late payment** gets the score of its punctual original, although the state has moved on.
# - **The last two** are refused. Nobody can tell which amount is true, and the wrong date would
#   move the scorer's clock ten years on.
#
# Labels come separately, through `scorer.label(id, fraud)`. A score reads one only when its payment
# is a label delay old, as in training.
#
# ### Stretch: insert a late payment (10 minutes)
# A late payment belongs in the middle of `times` and `totals`, which are as in the first exercise.
# Put one of `amount` at the time `when`, after any others at that instant, and return both lists.


# %% tags=["exercise"]
def insert_late_payment(times, totals, when, amount):
    # HINT: `bisect_right` gives its place. Every running total after it grows by `amount`.
    # BEGIN SOLUTION
    at = bisect_right(times, when)
    raised = [total + amount for total in totals[at:]]
    return [*times[:at], when, *times[at:]], totals[: at + 1] + raised
    # END SOLUTION


insert_late_payment = check(insert_late_payment)

# %% [markdown]
# ## Stale scores and the rebuild
#
# The scorer mends its running totals at once, so a new payment's own features are right. But the
# payments in between were stored with features and neighbours that lack the late one, and the GAT
# reads those. So the scorer goes on, and marks its answers as **stale**: the batch code might give
# another. We let the late payment's card pay once more, just before midnight.

# %%
probe = early | {"id": "probe", "Time": "23:59"}
probed = scorer.score(probe)
probed

# %% [markdown]
# The cure is to **rebuild** the state. The scorer does that once a day, on another thread, in
# three steps:
#
# 1. Open a fixed view of the database, and from that moment queue a copy of every change.
# 2. Build a new state from that view, with the batch code. The old state goes on scoring.
# 3. Apply the queue to the new state, and swap the two between one payment and the next.
#
# It rests for five minutes between rebuilds, and our days pass in seconds. So we ask for one, send
# 17 December with a short pause between payments, and watch.

# %%
next_day, log, started = raw_payments(MIDNIGHT, "2019-12-18"), [], time.perf_counter()
rebuilding = scorer.rebuild()
for raw in next_day.to_dicts():
    answer, ms = timed(scorer.score, raw)
    log.append((raw["id"], time.perf_counter() - started, ms, answer.score, answer.stale))
    time.sleep(0.03)
rebuilding.result()
log = pl.DataFrame(log, ["id", "second", "ms", "score", "stale"], orient="row")

title = f"Scoring goes on through the rebuild: the slowest payment took {log['ms'].max():.0f} ms"
canvas, axes = plots.figure(title, height=3)
for stale, name in {True: "old state: stale", False: "new state"}.items():
    axes.scatter(*log.filter(stale=stale).select("second", "ms"), s=8, label=name)
axes.axhline(BUDGET, color=plots.LEGITIMATE, linestyle="--", label="budget")
axes.set(yscale="log", xlabel="seconds since the day's first payment", ylabel="milliseconds")
axes.yaxis.set_major_formatter("{x:g}")
axes.yaxis.set_minor_formatter("")
axes.locator_params("y", subs=(1, 2, 5))
canvas.legend(loc="outside lower center", ncols=3)
plots.show(canvas, "A dot for each payment's latency, coloured by the state that scored it.")
print(f"{(log['ms'] > BUDGET).sum()} of {len(log)} payments took longer than the budget.")

# %% [markdown]
# The two threads share one Python interpreter, so the rebuild slows the payments that it overlaps,
# and some may miss the budget. On a slow machine it can outlast our day, and every dot is stale.
#
# How wrong were the stale scores? We give the batch code everything that the scorer accepted.

# %%
extras = pl.DataFrame([last | {"id": "twin"}, early | {"id": "late"}, probe], stream.schema)
wanted = fraudlab.score(model, pl.concat([stream, extras, next_day]))["score"].tail(len(log) + 1)
gap = np.abs(logit([probed.score, *log["score"]]) - logit(wanted.cast(float).to_numpy()))
print(f"The late payment's card, stale: off by {gap[0]:.0e} in log-odds")
for (stale,), part in log.with_columns(gap=gap[1:]).group_by("stale", maintain_order=True):
    kind, middle, largest = "stale" if stale else "fresh", part["gap"].median(), part["gap"].max()
    print(f"{len(part)} {kind} scores: off by a median of {middle:.0e}, and at most {largest:.0e}")

# %% tags=["claims"]
assert probed.stale and log["stale"][0] and gap[0] < 0.1
assert (gap[1:][~log["stale"].to_numpy()] < 1e-4).all() and np.median(gap) < 1e-4

# %% [markdown]
# The fresh scores agree with the batch code, and so do most of the stale ones. Even on the late
# payment's own card the error is small. One late payment touches few neighbourhoods, though a whole
# day's upload would touch many.
#
# ## Surviving a crash
#
# Memory does not survive a crash. So the scorer writes each payment to its SQLite database, and
# waits for the disk, *before* it answers. The answer is the **acknowledgement**: a sender that has
# one can forget the payment, and a sender that has none sends it again.
#
# We copy the database's files with the scorer still open, which is what a killed process leaves
# behind. A second scorer starts from the copy, and is sent the whole day again.

# %%
scorer.rebuild().result()  # so that no other thread writes while we copy
for name in ("payments.db", "payments.db-wal"):  # SQLite keeps its latest writes in the second
    shutil.copy(folder / name, folder / f"crashed-{name}")
scorer.close()
with fraudlab.live_scorer(model, folder / "crashed-payments.db") as restarted:
    resent = [restarted.score(raw) for raw in next_day.to_dicts()]
scratch.cleanup()
kept = sum(new.repeat and new.score == old for new, old in zip(resent, log["score"], strict=True))
print(
    f"Acknowledged before the crash: {len(log)}. Recognised after it, with the same score: {kept}."
)

# %% tags=["claims"]
assert kept == len(log) > 100

# %% [markdown]
# Nothing that was acknowledged is lost, or counted twice. A restart is just another rebuild.
#
# ## The answer
#
# Yes, on a CPU that is not busy with other work, though a rebuild can make some payments late. Keep
# running totals and sorted lists in memory, bound every neighbourhood by a fanout, and a payment
# costs about the same however long the history is.
#
# The harder part is giving the answer that was tested. That takes one definition of each feature, a
# stated rule for repeats, ties and late payments, and a replay that compares the stream with the
# batch. Write before you answer, and the state can be thrown away and rebuilt at any time.
#
# [Lesson 14b](14b_drift.ipynb) uses the same swap to put a retrained model in charge.
#
# ## When not to use this
#
# - **Nobody is waiting.** If analysts review alerts the next morning, `fraudlab score --update`
#   each night is simpler, and far cheaper per payment.
# - **The GNN does not earn its keep.** Compare it with XGBoost on history features first. The same
#   scorer serves that model, with less work and no stale scores.
# - **The history outgrows memory.** Nothing expires: the state and the time to rebuild it grow with
#   every payment, and a rebuild holds two states at once.
# - **One process is not enough.** This scorer takes one payment at a time and has one disk. More
#   traffic, or surviving the loss of a machine, needs replicas.

# %% [markdown] tags=["quiz"]
# Q: A card pays 10 dollars at 12:00 and 30 at 12:10. Then its payment of 20 from 12:05 arrives
#   late. What does the late payment see as the card's total for the last hour, and what becomes of
#   the 12:10 score?
# - 40 dollars, and the 12:10 score stands
#   Why: That counts the 12:10 payment, which lies in this one's future.
# - 10 dollars, and the 12:10 score is revised
#   Why: That score has been acted on, and is never changed.
# + 10 dollars, and the 12:10 score stands
#   Why: A payment reads only what came before its own time, and a score is never revised.
#
# Q: The same card pays again at 12:20, before any rebuild. Why is the GAT's score stale?
# + The 12:10 payment's stored features lack the late one
#   Why: The GAT reads its neighbours' features, which were stored when each arrived.
# - The card's running totals will lack the late payment until the rebuild
#   Why: Running totals are mended at once.
# - The GAT's weights have not been trained on the late payment
#   Why: No rebuild changes the weights.
#
# Q: The scorer writes a payment to its database, and is killed before it can answer. It restarts,
#   and the till sends the payment again with the same id. What happens?
# - It is refused, because that id is already in use
#   Why: Only a known id with different facts is refused.
# + It gets the recorded score, and is counted once
#   Why: The database has the payment and its score, so this is a repeat.
# - It is scored afresh, and the card's count rises by two
#   Why: The write came before the crash, so the scorer knows this id.

# %% [markdown]
# ## Further reading
#
# - [Serving](../docs/serving.md) for the live scorer's rules, and
#   [performance](../docs/performance.md) for longer measurements.
# - SQLite, [Write-Ahead Logging](https://www.sqlite.org/wal.html): how a fixed view is read while
#   writing goes on.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Why not call the batch code? (4 minutes): The batch code repeats its work on the whole history
#   for every call. A live scorer keeps the results in memory, as state.
# - A window from running totals (10 minutes): A window's total is the difference of two running
#   totals, found by binary search. Define each feature once, for batch and live use alike.
# - The latest neighbours (13 minutes): Each card, merchant, device and IP address keeps its
#   payments in time order. The fanout bounds a neighbourhood, however busy the merchant.
# - Replay the stream (4 minutes): Feed recorded payments to the live scorer one by one, and require
#   the batch code's scores.
# - Two hops inside the budget (4 minutes): Judge a scorer by its p99 latency, not its mean, and
#   measure before rewriting a model for speed.
# - Streams are untidy (12 minutes): Payments come twice, late or misdated. Each is counted once,
#   reads only what came before its own time, and keeps its first score.
# - Stale scores and the rebuild (8 minutes): A late payment leaves its neighbours' stored features
#   out of date. A new state is built beside the old one, and swapped in.
# - Surviving a crash (4 minutes): Write each payment to disk before answering. The state is then
#   only a copy, and a restart is a rebuild.
# - The answer (6 minutes): A CPU can score two hops in time. The harder part is giving the answer
#   that was tested, and a replay checks that.
# ### Misconceptions
# - *"A GNN needs a GPU to answer in real time."* One payment's neighbourhood is small. The latency
#   curves are measured on the CPU; compare them with the budget's line, on an idle machine.
# - *"A late payment should be scored with everything that we know by now."* The model was trained
#   on features as of each payment's own time. The late copy gets exactly the score of its punctual
#   original.
# - *"A stale score is a wrong score."* The flag says that it could differ. The comparison after the
#   rebuild shows that most do not.
# ### Discussion
# - What should the payment system do when no score has come after 50 milliseconds? *Listen for:* a
#   rule agreed beforehand, such as approving small amounts; scoring the payment anyway, so that the
#   history is whole; counting how often it happens.
# - Why not answer first and write to disk afterwards, which is quicker? *Listen for:* a crash in
#   between loses a payment that the sender will never send again, so later features are silently
#   wrong.
# ### What to cut
# - Give the solution of "admit a payment", and go straight to the five arrivals. Saves 7 minutes.
# - In "Stale scores and the rebuild", show the figure and run the other cells without discussing
#   them. Saves 5 minutes.
