# %% [markdown]
# # 14 · Scoring in real time
#
# > *"The customer is standing at the till, and we have 50 milliseconds. Can a graph model answer in
# > that time? And will it give the answer that we tested, when payments arrive twice, or late, or
# > while the server is being restarted?"*
#
# The batch code that we have used so far scores a whole table, with all its history in it. A **live
# scorer** is given one payment at a time, and must keep the history itself. We see how one works
# for lesson 06's pipeline, and then for lesson 09's network.
#
# After this lesson you will be able to:
#
# - keep history features up to date without reading the whole history again;
# - check that a replayed stream gives the batch scores, and set rules for repeated and late
#   payments;
# - keep a graph in memory, with edges that expire, and time a two-hop score against a budget;
# - rebuild that graph from a database while scoring goes on, and lose nothing in a crash.
#
# **Before you start:** [lesson 06](06_embeddings_xgboost.ipynb) for the pipeline and
# [lesson 09](09_attention.ipynb) for the attention network.
# **Time:** 65 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import shutil
import sqlite3
import time
from bisect import bisect_left
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import torch

from fraudlab import pipeline, plots
from fraudlab.course import check
from fraudlab.datasets import from_frame, load_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.errors import FraudlabError
from fraudlab.features.accounts import AccountHistory
from fraudlab.graphs.accounts import EDGE_LIFE
from fraudlab.hardware import describe_hardware
from fraudlab.models.focal import score_payments, train_attention
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer
from fraudlab.serving.live.two_hop import TwoHop

bank = load_bank(data, rows, seed)
BUDGET = 50  # milliseconds
print(describe_hardware(device))

# %% [markdown]
# ## Why not call the batch code?
#
# We train lesson 06's pipeline on everything before 16 December 2019, and keep the next three days
# as a **stream**: raw payments, in the order in which they were made. Then we ask the batch code to
# score just the first. Every timing in this lesson depends on your machine, and on what else it is
# doing.


# %%
def timed(function, *arguments):
    """The result, and the milliseconds that it took."""
    started = time.perf_counter()
    return function(*arguments), 1e3 * (time.perf_counter() - started)


settings = pipeline.Settings(model="embeddings", legitimate_share=0.1, seed=seed, device=device)
model = pipeline.train(bank.table.before("2019-12-16"), settings)
coming = bank.table.since("2019-12-16").before("2019-12-19").rows["source_row"]
stream = bank.transactions.with_row_index("id")[coming].drop("Is Fraud?")

_, batch_ms = timed(pipeline.score, model, from_frame(stream.head(1)))
print(f"One payment through the batch code: {batch_ms:,.0f} ms")
stream.row(0, named=True)

# %% [markdown]
# For one payment the batch code sorts the whole history by card, by merchant and by each category,
# and embeds the whole graph. Nearly all of that work would be the same for the next payment. So a
# live scorer keeps the results as **state**: data in memory, arranged so that a payment reads and
# changes very little.
#
# ## A window from running totals
#
# Most history features are a count or a total over a trailing window. Keep, for each card, the
# times of its payments in order, and the **running total** before each. A new payment appends one
# entry. A window's total is then the running total at its end, less the one at its start.
#
# Both are found by **binary search**, which halves a sorted list until one place is left: about 20
# steps for a million payments. Python's `bisect_left(times, t)` does it, and returns the number of
# entries before `t`.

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
total_in_window(times, totals, now=12, window=8)

# %% [markdown]
# It is tempting to go on and write every feature a second time in this style. That is how teams get
# the training-serving skew of [lesson 13](13_serving.ipynb): two definitions disagree in some
# corner, and the model is fed what it never saw, with no error to say so. The package's
# `features/history.py` writes each feature once, as arithmetic on questions such as "how many
# payments had this card made by that time?". A table answers for all its rows at once, and the live
# state for one payment.
#
# Graph aggregates and embeddings need no live version at all. They come from the latest cut, so a
# payment only looks up its card and its merchant.
#
# ## Replay the stream
#
# `LiveScorer` takes a raw payment, records it in a database and returns its score. We **replay**
# our three days, which means feeding it recorded payments one by one, and compare with one batch
# call on the same payments. With `wait=True` it stops to bring its state up to date whenever that
# is due, as at a new cut, which suits a replay.

# %%
core_folder = TemporaryDirectory(ignore_cleanup_errors=True)  # a new one at each run of this cell
core = LiveScorer(CorePipeline(model), Path(core_folder.name, "payments.db"), wait=True)
answers, core_ms = zip(*(timed(core.score, payment) for payment in stream.to_dicts()), strict=True)
in_batch = pipeline.score(model, from_frame(stream))["score"].to_numpy()
core_difference = np.abs([answer.score for answer in answers] - in_batch).max()
print(f"{len(answers):,} payments. Largest difference from the batch scores: {core_difference}")
print(f"Median {np.median(core_ms):.1f} ms, with reading the payment and writing it to disk.")

# %% tags=["claims"]
assert core_difference < 1e-7 and len(set(in_batch)) > 100

# %% [markdown]
# ## Streams are untidy
#
# A till that hears no answer sends its payment again. One that was offline sends yesterday's. A
# clock is wrong. Each case needs a rule, and ours follow from one principle: *a score is what the
# batch code would give on everything that had arrived, and is never changed afterwards.*

# %%
first, last = stream.row(0, named=True), stream.row(-1, named=True)
arrivals = {
    "the last payment again": last,
    "another at the same instant": last | {"id": "twin"},
    "one that is three days late": first | {"id": "late"},
    "an old id with a new amount": last | {"Amount": "$999.00"},
    "one dated ten years ahead": last | {"id": "early", "Year": 2029},
}
outcomes = []
for name, payment in arrivals.items():
    try:
        outcomes.append(core.score(payment))
    except FraudlabError as error:
        outcomes.append(error)
    print(f"{name}:\n    {outcomes[-1]}")
core.label("late", fraud=True)

# %% tags=["claims"]
again, twin, late, reused, early = outcomes
assert again.repeat and again.score == twin.score == answers[-1].score and not twin.repeat
assert late.score == answers[0].score
assert isinstance(reused, FraudlabError) and isinstance(early, FraudlabError)

# %% [markdown]
# - **The repeat** gets its first answer, and is counted once. Run the cell again, and the next two
#   are repeats as well.
# - **The twin** gets the same score as its original, since neither sees the other.
# - **The late payment** is a copy of the stream's first, and gets that one's score. It reads only
#   what came before its own time, although the state has moved on.
# - **The reused id** is refused, since nobody can tell which amount is true.
# - **The wrong date** is refused, because it would move the scorer's clock ten years on. A payment
#   may be up to `slack`, here a week, ahead of the newest one or behind it.
#
# Labels come separately, through `label`, at any time. A feature reads one only when its payment is
# a label delay old, as in training. We come to `stale` later.
#
# ## A graph that forgets
#
# Lesson 09's network is harder to serve. It has no cuts: it reads two hops of the graph as it
# stands at the instant of the payment, so every payment, login and transfer must add its edges at
# once. Each node keeps an **inbox** per relation, which lists the edges into it in time order.
#
# ### Exercise: read an inbox (7 minutes)
# Edge `i` of an inbox came from the node `sources[i]` at `times[i]`, and both are lists in time
# order. Take the edges with `now - life <= time < now`, and of those the last `fanout`. Return a
# dict from each source among them to the time of its latest edge. Do not loop over the whole inbox:
# a supermarket's may hold a million edges.


# %% tags=["exercise"]
def read_inbox(times, sources, now, life, fanout):
    # HINT: Find `stop` and `start` by binary search. In a dict, a later value replaces an earlier.
    # BEGIN SOLUTION
    stop = bisect_left(times, now)
    start = max(bisect_left(times, now - life), stop - fanout)
    return dict(zip(sources[start:stop], times[start:stop], strict=True))
    # END SOLUTION


read_inbox = check(read_inbox)
read_inbox(times, ["ann", "bo", "ann", "cy", "ann", "di"], now=12, life=10, fanout=3)

# %% [markdown]
# The fanout is what makes a hub as cheap as a corner shop. Notice too that an expired edge is never
# read, whether or not it is still in the list. Deleting it only saves memory, so we can use **lazy
# expiry**: the deleting is done a little at a time, by whichever event comes next.
#
# ### Exercise: expire a few (5 minutes)
# `arrivals` holds `(time, node)` for every edge, oldest first. It is a `deque`, a list whose first
# item `popleft()` removes and returns at little cost. Remove from its front the edges that are more
# than `life` old, but no more than `most` of them. Return their nodes in a list, oldest first.


# %% tags=["exercise"]
def expire_a_few(arrivals, now, life, most):
    # HINT: Look at `arrivals[0]` before you `popleft()`, and stop if the deque is empty.
    # BEGIN SOLUTION
    nodes = []
    while arrivals and len(nodes) < most and arrivals[0][0] < now - life:
        nodes.append(arrivals.popleft()[1])
    return nodes
    # END SOLUTION


expire_a_few = check(expire_a_few)

# %% [markdown]
# The limit matters after a quiet spell, when a whole night's edges are due and one unlucky payment
# would otherwise pay for them all. The package's `Windows` puts the two ideas together: `between`
# finds a window by binary search, and `add` expires a few entries. We feed it 120 days of payments
# into merchants' inboxes, with lesson 09's life of 30 days.

# %% tags=["from-package"]
from fraudlab.serving.live.windows import Windows

# %%
activity = simulate_activity(bank)
events = activity.events.filter(pl.col("time").dt.year() == 2019).with_row_index("id")
paid = events.filter(pl.col("time") >= pl.datetime(2019, 9, 3), kind="payment")
inboxes, held = Windows(EDGE_LIFE), []
for _, day in paid.group_by(pl.col("time").dt.date(), maintain_order=True):
    for merchant, second in day.select("merchant", pl.col("time").dt.epoch("s")).iter_rows():
        inboxes.add(merchant, second)
    held.append((len(day), sum(map(len, inboxes.times.values()))))

added, kept = np.array(held).T
canvas, axes = plots.figure("With lazy expiry, the graph stops growing after 30 days", height=2.8)
axes.plot(added.cumsum(), color=plots.LEGITIMATE, label="added")
axes.plot(kept, label="in memory")
axes.set(xlabel="day", ylabel="edges into merchants")
axes.legend()
plots.show(canvas, "Edges added rise in a straight line. Edges in memory level off at day 30.")

# %% tags=["claims"]
assert kept[30:].max() < 1.2 * kept[30] and added.sum() > 3.5 * kept[-1]

# %% [markdown]
# ### Stretch: slide a count (10 minutes)
# The network also wants counts for every node in a neighbourhood, such as its events in the last
# hour. A payment reads about a hundred nodes and changes two or three, so it pays to keep the
# counts current. Event `i` happened to `nodes[i]` at `times[i]`, in time order. The dict `counts`
# has each node's number of events with `before - window <= time < before`. Update it in place for
# the window that ends at `now`, visiting only the events that enter or leave, and return it.


# %% tags=["exercise"]
def slide_counts(counts, times, nodes, before, now, window):
    # HINT: Events in `[before, now)` enter. Those in the same span, `window` earlier, leave.
    # BEGIN SOLUTION
    for age, step in ((0, 1), (window, -1)):
        for node in nodes[bisect_left(times, before - age) : bisect_left(times, now - age)]:
            counts[node] += step
    return counts
    # END SOLUTION


slide_counts = check(slide_counts)

# %% [markdown]
# ## Two hops inside the budget
#
# Now the real network, trained on 2019 up to December.

# %%
history = AccountHistory.of(events)
network = train_attention(
    history, bank.table.clock_at("2019-12-01"), seed=seed, device=device
).cpu()

# %% [markdown]
# A new scorer takes in the events up to dawn on 19 December without scoring them; its name for
# those is `missed`. Then we stream most of that day, and stop at an event that we hold back for
# later. A scorer remembers what it was sent, so to repeat any experiment below, start again from
# this cell.

# %%
ends = pl.datetime(2019, 12, 19, 6), pl.datetime(2019, 12, 20), pl.datetime(2019, 12, 21)
dawn, midnight, end = (len(events.filter(pl.col("time") < moment)) for moment in ends)
held_back = midnight - 20

scratch = TemporaryDirectory(ignore_cleanup_errors=True)
folder = Path(scratch.name)
scorer = LiveScorer(TwoHop(network), folder / "events.db", missed=events[:dawn])
quiet = {raw["id"]: timed(scorer.score, raw) for raw in events[dawn:held_back].to_dicts()}
# Logins and transfers add edges but get no score.
quiet = {number: answer for number, answer in quiet.items() if answer[0].score is not None}
print(f"{len(quiet)} payments scored, on a graph of {scorer.state.graph.edges:,} edges.")

# %% [markdown]
# The rival is the usual way: extract the payment's neighbourhood and call the PyG model. We make it
# easy for the rival, which gets lesson 09's ready-sorted index and never has to add an edge. The
# live scorer runs the same weights in NumPy, because on a hundred nodes the arithmetic is small
# beside the cost of PyG's many little tensor operations.
#
# We report the **p99**, the time within which 99 payments in 100 are done. A budget applies to it
# and not to the mean, because the slow payments have customers too.


# %%
@torch.inference_mode()
def with_pyg(number):
    return network.logits(history.neighbourhoods(number)).sigmoid().item()


def with_live_graph(event):
    return scorer.state.score(event)


read = [scorer.engine.read(raw) for raw in events[list(quiet)].to_dicts()]
races = {
    "extract, then PyG": [timed(with_pyg, number) for number in quiet],
    "live, score only": [timed(with_live_graph, event) for event in read],
    "live, with update and disk": [(answer.score, taken) for answer, taken in quiet.values()],
}
scores, taken = np.array(list(races.values())).transpose(2, 0, 1)  # each [3 ways, payments]
print(f"Largest difference between the three: {np.ptp(scores, axis=0).max():.0e}")

title = f"Two hops take a median of {np.median(taken[2]):.1f} ms, with the update and the disk"
canvas, axes = plots.figure(title, height=3.1)
for name, each in zip(races, taken, strict=True):
    axes.ecdf(each, label=f"{name}: p99 {np.percentile(each, 99):.1f} ms")
axes.axvline(BUDGET, color=plots.LEGITIMATE, linestyle="--", label="budget")
axes.set(xscale="log", xlabel="milliseconds", ylabel="share of payments done")
axes.xaxis.set_major_formatter("{x:g}")
axes.xaxis.set_minor_formatter("")
axes.locator_params("x", subs=(1, 2, 5))
canvas.legend(loc="outside lower center", ncols=2)
plots.show(canvas, "The share of payments done within each time, for three ways, and the budget.")

# %% tags=["claims"]
assert np.ptp(scores, axis=0).max() < 2e-6 and np.ptp(scores[0]) > 1e-3

# %% [markdown]
# The three ways give the same scores. Look at where the rival's curve lies before you rewrite a
# model for speed: on a graph this small, stock PyG may be quick enough. What a stream cannot do
# without is an index that takes new edges. The [performance page](../docs/performance.md) has the
# same race with ten times the graph, and at a hub.
#
# ## The rebuild
#
# Memory does not survive a crash. So the scorer writes each event to a SQLite database, and waits
# for the disk, *before* it answers. The answer is the **acknowledgement**: a sender that has one
# can forget the payment, and a sender that has none sends it again. The state is only a copy, which
# can always be rebuilt from the database.
#
# We rebuild it once a day even without a crash. An edge's features are fixed when it is made. If an
# earlier event then arrives late, the edges made in between were described without it. The scorer
# goes on, but marks its answers as **stale** until a rebuild has described them again. To see that,
# we finish the day and only then send the event that we held back.

# %%
for raw in events[held_back + 1 : midnight].to_dicts():
    scorer.score(raw)
scorer.score(events.row(held_back, named=True))
probe = events[midnight:].filter(kind="payment").row(0, named=True)
is_stale = scorer.state.is_stale(scorer.engine.read(probe))
print(f"After one late event, the next score will be stale: {is_stale}")

# %% tags=["claims"]
assert is_stale

# %% [markdown]
# The first event of a new day starts the rebuild, on another thread, in three steps:
#
# 1. Take a **snapshot** of the database, and from that moment queue a copy of every change.
# 2. Build a new state from the snapshot, with the batch code. The old state goes on scoring.
# 3. Apply the queue to the new state, and swap the two between one payment and the next.
#
# We send 20 December with a short pause between events, and watch.

# %%
log, started, rebuilds = [], time.perf_counter(), scorer.rebuilds
for raw in events[midnight:end].to_dicts():
    answer, ms = timed(scorer.score, raw)
    log.append((raw["id"], time.perf_counter() - started, ms, answer.score, answer.stale))
    time.sleep(0.012)
log = pl.DataFrame(log, ["id", "second", "ms", "score", "stale"], orient="row").drop_nulls()

title = f"Scoring goes on through the rebuild: the slowest payment took {log['ms'].max():.0f} ms"
canvas, axes = plots.figure(title, height=3)
for stale, name in {True: "old state, during the rebuild", False: "new state"}.items():
    axes.scatter(*log.filter(stale=stale).select("second", "ms"), s=8, label=name)
axes.axhline(BUDGET, color=plots.LEGITIMATE, linestyle="--", label="budget")
axes.set(yscale="log", xlabel="seconds since the day's first event", ylabel="milliseconds")
axes.yaxis.set_major_formatter("{x:g}")
axes.yaxis.set_minor_formatter("")
axes.locator_params("y", subs=(1, 2, 5))
canvas.legend(loc="outside lower center", ncols=3)
plots.show(canvas, "A dot for each payment's time, coloured by the state that scored it.")
print(f"{(log['ms'] > BUDGET).sum()} of {len(log)} payments took longer than the budget.")

# %% [markdown]
# The two threads share one Python interpreter, so the rebuild slows the payments that it overlaps,
# and some may miss the budget. The payment system needs a rule for an answer that comes too late.
# On a slow or busy machine the day can end before the rebuild does, and then no dot belongs to the
# new state.
#
# Last, a crash. We copy the database's files as they lie on the disk, with the scorer still open
# and nothing shut down, which is what a killed process leaves behind. Then we look in the copy for
# every answer that was given. The package's tests do it in earnest, and kill a running scorer.

# %%
for name in ("events.db", "events.db-wal"):  # SQLite keeps its latest writes in the second file
    shutil.copy(folder / name, folder / f"crashed-{name}")
with closing(sqlite3.connect(folder / "crashed-events.db")) as database:
    survived = dict(database.execute("SELECT id, _score FROM events WHERE _score IS NOT NULL"))
lost = sum(survived.get(str(number)) != score for number, score in log["id", "score"].rows())
print(f"Acknowledged on 20 December: {len(log)}. Missing from the copy: {lost}.")

# %% [markdown]
# Nothing that was acknowledged is lost. We close both scorers, delete their databases, and compare
# the day's scores with the batch code's.

# %%
for opened, its_folder in ((core, core_folder), (scorer, scratch)):
    opened.close()
    its_folder.cleanup()

difference = log["score"] - score_payments(network, history, log["id"].to_numpy())
for (stale,), part in log.with_columns(gap=difference.abs()).group_by("stale", maintain_order=True):
    kind, largest = "stale" if stale else "fresh", part["gap"].max()
    print(f"{len(part):>4} {kind} scores differ from the batch's by at most {largest:.0e}")

# %% tags=["claims"]
assert lost == 0 and len(log) > 100 and scorer.rebuilds == rebuilds + 1
assert (difference.abs().filter(~log["stale"]) < 2e-6).all()

# %% [markdown]
# A difference of a millionth or less is rounding. Stale means only that a score *could* differ by
# more, and the flag is cautious: one late event touches few neighbourhoods.
#
# ## The answer
#
# Yes, on a CPU that is not busy with other work, though a rebuild can make the odd payment late.
# Keep running totals and inboxes in memory, bound every neighbourhood by a fanout, and a payment
# costs about the same however long the history is.
#
# The harder part is giving the answer that was tested. That takes one definition of each feature, a
# stated rule for repeats, ties and late news, and a replay that compares the stream with the batch.
# Write before you answer, and the state can be thrown away and rebuilt at any time.
#
# [Lesson 14b](14b_drift.ipynb) uses the same swap to put a retrained model in charge.
#
# ## When not to use this
#
# - **Nobody is waiting.** If analysts review alerts the next morning, `fraudlab score --update`
#   each night is simpler, and far cheaper per payment.
# - **The graph does not earn its keep.** A live graph is a service to run. Compare it with trees
#   on live history features first, as lesson 09 does in batch.
# - **One process is not enough.** This scorer takes one payment at a time and has one disk. More
#   traffic, or surviving the loss of a machine, needs copies of the database on several machines,
#   and a graph that is divided among them.

# %% [markdown] tags=["quiz"]
# Q: A card pays 10 dollars at 12:00 and 30 at 12:10. Then its payment of 20 from 12:05 arrives
#   late. What does the late payment see as the card's total for the last hour, and what becomes of
#   the 12:10 score?
# - 40 dollars, and the 12:10 score stands
# - 10 dollars, and the 12:10 score is revised
# + 10 dollars, and the 12:10 score stands
# - 30 dollars, and the 12:10 score is revised
# Why: A payment reads only what came before its own time, so it sees the 10 dollars and neither
#   itself nor the 30. The 12:10 score has been acted on and is never changed. Payments from now on
#   see all three.
#
# Q: Edges live for 30 days. After a quiet weekend, thousands of older edges are still in the
#   inboxes, waiting for lazy expiry. What do they do to Monday's first score?
# + Nothing: they only take up memory
# - They count as neighbours until they are deleted
# - They delay it, since all must be deleted first
# Why: A reader asks for a window of time, so it never sees an expired edge, deleted or not. That is
#   why each event can delete just a few, and no payment waits for them all.
#
# Q: The scorer writes a payment to its database, and is killed before it can answer. It restarts,
#   and the till sends the payment again with the same id. What happens?
# - It is refused, because that id is already in use
# + It gets the recorded score, and is counted once
# - It is scored afresh, and the card's count rises by two
# Why: The state is rebuilt from the database, which has the payment and its score, so this is a
#   repeat. An id is refused only when it comes with different facts. Had the crash come before the
#   write, the payment would simply be new.
#
# Q: A merchant's inbox grows from a thousand live edges to a million. The fanout is 10. What
#   happens to the time that it takes to read?
# - It grows about a thousandfold, with the number of edges
# - It grows tenfold at most, since that is the fanout
# + It hardly changes: a few more halvings, then ten edges
# Why: Binary search takes about 20 steps in place of 10, and the fanout fixes how many edges are
#   read after it. Only a loop over the whole inbox would grow a thousandfold.

# %% [markdown]
# ## Further reading
#
# - [Live scoring](../docs/live-scoring.md): the interface, every rule and the limits.
# - SQLite, [Write-Ahead Logging](https://www.sqlite.org/wal.html): how a snapshot is read while
#   writing goes on.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Why not call the batch code? (4 minutes): The batch code repeats its work on the whole history
#   for every call. A live scorer keeps the results in memory, as state.
# - A window from running totals (11 minutes): A window's total is the difference of two running
#   totals, found by binary search. Define each feature once, for batch and live use alike.
# - Replay the stream (4 minutes): Feed recorded payments to the live scorer one by one, and require
#   the batch code's scores.
# - Streams are untidy (7 minutes): Payments come twice, late or misdated. A score is what the batch
#   code would give on everything that had arrived, and is never revised.
# - A graph that forgets (18 minutes): Each node keeps its edges in time order. The fanout bounds
#   the cost of a hub, and expired edges can be deleted lazily because nobody reads them.
# - Two hops inside the budget (6 minutes): Judge a scorer by its slow payments, not its mean. What
#   a stream needs most is an index that takes new edges.
# - The rebuild (9 minutes): Write each event to disk before answering. The state is then only a
#   copy, which can be rebuilt beside the old one and swapped in.
# - The answer (6 minutes): A CPU can score two hops in time. The harder part is giving the answer
#   that was tested, and a replay checks that.
# ### Misconceptions
# - *"A graph network needs a GPU to answer in real time."* One payment's neighbourhood is small.
#   The latency curves are all measured on the CPU; compare them with the budget's line, on a
#   machine that is otherwise idle.
# - *"A late payment should be scored with everything that we know by now."* The model was trained
#   on features as of each payment's own time. The late copy gets exactly the score of its punctual
#   original.
# - *"A stale score is a wrong score."* The flag says that it could differ. The last output shows
#   how far the stale scores really are from the batch's.
# ### Discussion
# - What should the payment system do when no score has come after 50 milliseconds? *Listen for:* a
#   rule agreed beforehand, such as approving small amounts; scoring the payment anyway, so that the
#   history is whole; counting how often it happens.
# - Why not answer first and write to disk afterwards, which is quicker? *Listen for:* a crash in
#   between loses a payment that the sender will never send again, so later features are silently
#   wrong.
# ### What to cut
# - Give the solution of "expire a few", and run the `Windows` cell without reading it. Saves 8
#   minutes.
# - In "The rebuild", explain the acknowledgement and run the cells without discussing them. Saves 5
#   minutes.
# - For a class that has not done lesson 09, stop after "Streams are untidy" and go to the answer.
#   Saves 33 minutes.
