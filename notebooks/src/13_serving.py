# %% [markdown]
# # 13 · Serving with Triton
#
# > *"A file of scores each night is too late: the money has gone. The payment system wants to ask
# > about each payment while the customer waits. Will it get the scores that we tested, and how long
# > will it wait?"*
#
# To **serve** a model is to keep it loaded in a program that answers requests. We use NVIDIA's
# Triton inference server, for real, on this machine's CPU.
#
# After this lesson you will be able to:
#
# - split the model into three steps, none of which needs the graph or PyTorch;
# - start Triton and send it payments to score;
# - test that served scores equal the offline ones, and name the mistakes that a server cannot
#   catch;
# - measure latency and throughput, and say what batching buys;
# - export the model for NVIDIA's container.
#
# **Before you start:** [lesson 06](06_embeddings_xgboost.ipynb), for snapshots and embeddings. On
# Linux, also run `fraudlab serve --set-up` once in a terminal, to download Triton. Without it the
# lesson runs the same steps inside this notebook's own process.
# **Time:** 60 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from fraudlab import pipeline, plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import reviewed
from fraudlab.hardware import describe_hardware
from fraudlab.serving.triton.environment import why_unavailable
from fraudlab.serving.triton.repository import configurations, write_repository
from fraudlab.serving.triton.server import Server
from fraudlab.serving.triton.service import build_service, request_for
from fraudlab.serving.triton.steps import MOST_ROWS

bank = load_bank(data, rows, seed)
print(describe_hardware(device))

# %% [markdown]
# We train XGBoost with the R-GCN's self-supervised embeddings on everything before 2019, and score
# the next two months as the nightly job would. These **offline scores** are what the server has to
# reproduce.

# %%
HANDOVER, END = "2019-01-01", "2019-03-01"
past, later = bank.table.before(HANDOVER), bank.table.since(HANDOVER).before(END)
keep = min(1, max(60_000, len(past) // 20) / len(past))  # a sample, to train quickly
settings = pipeline.Settings(model="embeddings", legitimate_share=keep, seed=seed, device=device)
model = pipeline.train(past, settings)
offline = pipeline.score(model, later)["score"].to_numpy()
print(f"{model.trees.num_boosted_rounds()} trees, {len(offline):,} payments to score")

# %% [markdown]
# ## Three small models
#
# The R-GCN does not go on the server. Its embeddings change only with each new snapshot of the
# graph, so we compute them then and the server just looks them up. That leaves three steps, and
# Triton calls each a model: `embeddings` is the look-up, `forest` runs XGBoost, and `fraud` is a
# script that calls the other two.

# %%
boxes = {  # the text, place and colour of each
    "caller": ("payment\nsystem", (0.3, 1), plots.LEGITIMATE),
    "fraud": ("fraud\njoins the columns", (4.3, 1), plots.CARD),
    "embeddings": ("embeddings\nthe look-up", (9, 1.8), plots.MERCHANT),
    "forest": ("forest\nXGBoost", (9, 0.2), plots.MERCHANT),
}
arrows = [
    ((1.1, 1.12), (3.1, 1.12), "1  time, ids, features", (2.1, 1.3)),
    ((5.5, 1.3), (7.9, 1.95), "2  time, ids", (6.3, 1.78)),
    ((7.9, 1.75), (5.5, 1.1), "3  embedding columns", (7.7, 1.2)),
    ((5.5, 0.9), (8.2, 0.3), "4  all columns", (7.4, 0.72)),
    ((8.2, 0.1), (5.5, 0.7), "5  probability", (6.3, 0.2)),
    ((3.1, 0.88), (1.1, 0.88), "6  score", (2.1, 0.62)),
]
canvas, axes = plots.figure("One request from outside becomes two calls inside the server", 1, 2.8)
axes.fill_between([3.15, 10.2], -0.25, 2.25, color=plots.MUTED, alpha=0.3, linewidth=0)
axes.text(3.3, 2, "Triton", weight="bold")
for text, place, color in boxes.values():
    box = {"boxstyle": "round,pad=0.6", "color": color}
    axes.text(*place, text, ha="center", va="center", color="white", bbox=box)
for start, end, text, place in arrows:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "->"})
    axes.text(*place, text, ha="center", size=9)
axes.set(xlim=(-0.5, 10.2), ylim=(-0.25, 2.25))
axes.axis("off")
plots.show(canvas, "The payment system calls fraud, which calls embeddings and then forest.")

# %% [markdown]
# A request is three tensors, each with a fixed type and one row per payment. The caller sends every
# feature but the embeddings. History features change with each payment, and keeping them up to date
# is [lesson 14](14_real_time.ipynb)'s job; here `request_for` has the pipeline compute them. So
# this server remembers nothing between requests.

# %%
payments = request_for(model, later)
for name, tensor in vars(payments).items():
    print(f"{name:<9}{tensor.dtype!s:<9}{tensor.shape}")

# %% [markdown]
# `time` is seconds since 1970, in 64 bits because 32 would round it to two minutes. The ids travel
# as text, because a merchant's 19 digits do not fit in a float. Triton hands text over as Python
# bytes, such as `b"ann"`.
#
# ## The look-up
#
# For cards, and again for merchants, the server holds a dictionary from id to node number, and an
# array of vectors with the shape [snapshots, nodes + 1, width]. The extra last row is for an unseen
# node. This is the **cold start** problem: a new merchant must get a score, not an error.
#
# ### Exercise: look up the vectors (5 minutes)
# `vectors` is such an array, and `numbers` such a dictionary. Payment `i` has the id `ids[i]` and
# uses the snapshot at place `snapshot[i]`. Return an array with one vector per payment. An id that
# is not in `numbers` takes the last row.


# %% tags=["exercise"]
def vectors_of_ids(vectors, numbers, snapshot, ids):
    # HINT: `numbers.get(name, -1)` gives each node. Index with snapshots and nodes together.
    # BEGIN SOLUTION
    return vectors[snapshot, [numbers.get(name, -1) for name in ids]]
    # END SOLUTION


vectors_of_ids = check(vectors_of_ids)

# %%
tiny = np.array([[[1, 0], [0, 1], [0.6, 0.8]], [[0.8, 0.6], [-1, 0], [0.6, 0.8]]])  # two snapshots
vectors_of_ids(tiny, {b"ann": 0, b"bo": 1}, np.array([0, 1, 1]), [b"ann", b"ann", b"someone new"])

# %% [markdown]
# The same card has another vector in the next snapshot. That is why a request carries its time.
#
# ### Which snapshots can a server hold?
#
# A snapshot's embeddings are made from every payment before it, so they cannot be made in advance.
# A server has a last snapshot, and a moment comes when payments belong to the next. It could go on
# with the last one, and return plausible scores that no test ever saw. Ours refuses such a payment,
# and names the period that it covers.
#
# ### Exercise: is this snapshot held? (5 minutes)
# A server holds `held` snapshots, `snapshot_every` apart, starting at `oldest`. Each serves the
# payments from its own time up to, but not including, the next snapshot's. For each entry of the
# array `time`, return the place of its snapshot among those held, counting from 0, or -1 if its
# snapshot is not held.


# %% tags=["exercise"]
def place_among_snapshots(time, oldest, snapshot_every, held):
    # HINT: Count whole intervals with `//`, then use `np.where` to test both ends.
    # BEGIN SOLUTION
    place = ((time - oldest) // snapshot_every).astype(int)
    return np.where((place >= 0) & (place < held), place, -1)
    # END SOLUTION


place_among_snapshots = check(place_among_snapshots)

# %% [markdown]
# `build_service` makes a **service**: the look-up tables and XGBoost, ready to score. From the
# model alone it gives the last two snapshots of the training period. To serve our two months we
# hand it their payments too, and set `cuts`, the number of snapshots to hold, to cover them all. No
# row sees its future, since each snapshot still reads only the edges before it.

# %%
DAY, every = 86_400, model.featurizer.schedule.snapshot_every
needed = int((later.clock[-1] - later.clock[0]) // every) + 2
service, from_model = build_service(model, later, cuts=needed), build_service(model)

canvas, axes = plots.figure("Without new payments, a server soon runs out of snapshots", 1, 2.3)
covered = {}
for name, each in {"given the later payments": service, "the model alone": from_model}.items():
    held = each.tables.snapshots
    starts = held.time_of(np.arange(held.oldest, held.latest + 1))
    covered[name] = place_among_snapshots(payments.time[:, 0], starts[0], every, len(starts)) >= 0
    lane = f"{name}\n(can score {covered[name].mean():.0%})"
    axes.barh([lane] * len(starts), every / DAY, 0.5, starts / DAY, edgecolor="white")
axes.axvline(later.clock[0] / DAY, color="black", linestyle="--", label="training ends")
axes.xaxis_date()
axes.tick_params("x", labelsize=8)
axes.set(xlabel="time of payment (each block is served by one snapshot)")
axes.legend(loc="upper right")
plots.show(canvas, "Snapshots on a timeline. With the model alone they end just after training.")

# %% tags=["claims"]
assert covered["given the later payments"].all()
assert covered["the model alone"].mean() < 0.15

# %% [markdown]
# In production a job builds new tables for each snapshot and starts a server on them. It keeps the
# snapshot before as well, for payments that arrive a little late.
#
# ## The code on the server
#
# Here is the code that the server runs. `look_up` is your two exercises, followed by the columns
# that XGBoost reads from the two vectors. `join` is handed the other two steps as functions, so it
# does not care whether they are in this process or are other models in a server.

# %% tags=["from-package"]
from fraudlab.serving.triton.steps import look_up, run_forest, join

# %%
by_hand = join(
    payments[:4],
    embeddings=lambda time, ids: look_up(service.tables, time, ids),
    forest=lambda matrix: run_forest(service.trees, matrix),
)
print("three steps", by_hand[:, 0], "\noffline    ", offline[:4])

# %% tags=["claims"]
assert abs(by_hand[:, 0] - offline[:4]).max() <= 1e-6

# %% [markdown]
# ## The model repository
#
# Triton loads a folder, the **model repository**. Each model has a `config.pbtxt`, and its files in
# a folder named for its version.

# %%
with tempfile.TemporaryDirectory() as folder:
    write_repository(service, folder)
    for path in sorted([*Path(folder).glob("*/*.*"), *Path(folder).glob("*/1/*.*")]):
        print(f"{path.stat().st_size:>12,} bytes  {path.relative_to(folder).as_posix()}")
print("\nfraud/config.pbtxt")
for line in configurations(service)["fraud"].splitlines():
    print("   ", line if len(line) < 90 else f"{line[:86]}...")

# %% [markdown]
# The configuration is a contract: Triton checks every request against these names, types and
# widths before our code sees it. `dims` is the shape of one row, and `max_batch_size` is the most
# rows in a request. A tensor's columns have no names, so we publish their order under `parameters`.
#
# A **backend** is the engine that runs a model. All three of ours use the Python backend, which
# calls the `execute` method of the class in `model.py`. The `fraud` model calls the other two
# through `InferenceRequest(...).exec()`, which Triton calls **business logic scripting**.
#
# ## Start the server
#
# Triton's default is to listen on every network interface, with no password. `Server` binds it to
# **loopback**, the address 127.0.0.1 that only this machine can reach. It stops Triton when this
# kernel ends. From a terminal, `fraudlab serve MODEL` does the same.

# %%
ways = {"in process": service}  # each has a method `score(request)`
if reason := why_unavailable():
    server = None
    print(f"{reason}\nThe rest of the lesson calls the three steps in this process.")
else:
    server = Server(service, timeout=120)
    ways |= {"HTTP": server.client("http"), "gRPC": server.client("grpc")}
    print("Triton is running, and has passed a trial prediction.")

# %% [markdown]
# Triton speaks two protocols: HTTP, which any language can send, and gRPC, a binary protocol with
# typed messages. NVIDIA's `tritonclient` has nearly the same calls for both. Here is one request in
# full, which is all that `server.client(...).score` does.

# %%
if server:
    import tritonclient.http as http

    inputs = []
    for name, datatype in {"time": "FP64", "ids": "BYTES", "features": "FP32"}.items():
        tensor = getattr(payments[:4], name)
        inputs.append(http.InferInput(name, tensor.shape, datatype).set_data_from_numpy(tensor))
    with http.InferenceServerClient(server.address("http")) as connection:
        print("Triton", connection.get_server_metadata()["version"])
        print(connection.infer("fraud", inputs).as_numpy("score")[:, 0])

# %% [markdown]
# ## Are they the same scores?
#
# Triton has a "ready" flag, but it says only that the models loaded. Given NumPy 2, this build
# would report ready and fail to score a single row. A **health check** must make a real prediction
# and compare it, and the comparison is easier to get wrong than it looks.
#
# ### Exercise: a check that can fail (5 minutes)
# `served` and `offline` are arrays of scores. Return `True` if there is a served score for each
# offline one and no pair differs by more than 1e-6, and otherwise `False`. A broken server may
# return NaN, or an empty array.


# %% tags=["exercise"]
def scores_agree(served, offline):
    # HINT: Compare shapes first, since `np.all` of nothing is true. Any `<=` with NaN is false.
    # BEGIN SOLUTION
    return served.shape == offline.shape and bool(np.all(abs(served - offline) <= 1e-6))
    # END SOLUTION


scores_agree = check(scores_agree)

# %% [markdown]
# We score both months in each of the `ways`. Payments with an unseen node, a card or merchant
# missing from the training table, can take another path through the code, so we also look at them
# separately.


# %%
def score_all(way, request):
    starts = range(0, len(request), MOST_ROWS)
    return np.concatenate([way.score(request[start : start + MOST_ROWS]) for start in starts])


table = later.rows.sort("source_row")  # in the order of the scores
is_new = (~pl.col(kind).is_in(past.rows[kind].unique().implode()) for kind in past.entities)
unseen = table.select(pl.any_horizontal(is_new)).to_series().to_numpy()
served = {name: score_all(way, payments) for name, way in ways.items()}
print(f"{len(offline):,} payments, of which {unseen.sum():,} are unseen")
for name, scores in served.items():
    gap = abs(scores - offline)
    largest = f"largest difference {gap.max():.1g}, among unseen {gap[unseen].max(initial=0):.1g}"
    print(f"{name:<12}agrees: {scores_agree(scores, offline)}   {largest}")

# %% tags=["claims"]
assert all(scores_agree(scores, offline) for scores in served.values())
assert unseen.sum() > 50
assert any(name not in service.tables.numbers[1] for name in payments.ids[:, 1])

# %% [markdown]
# ## What is refused, and what is not
#
# A malformed request gets an error, and the server carries on.

# %%
way, few = ways.get("gRPC", service), payments[:4]
malformed = {
    "a column short": replace(few, features=few.features[:, 1:]),
    "the wrong type": replace(few, features=few.features.astype(np.float64)),
    "too many rows": payments[np.zeros(MOST_ROWS + 1, int)],
    "a year later": replace(few, time=few.time + 365 * DAY),
}
refused = []
for name, request in malformed.items():
    try:
        way.score(request)
    except FraudlabError as error:
        refused.append(name)
        print(f"{name}:\n    {error}")
print("Still right afterwards:", scores_agree(way.score(few), offline[:4]))

# %% tags=["claims"]
assert refused == list(malformed)
assert scores_agree(way.score(few), offline[:4])

# %% [markdown]
# Those are the harmless mistakes, because somebody hears of them. Each request below has the right
# shape and type, and is what a caller written by another team might send. The last imitates a
# server that goes on with an old snapshot. For each we count the scores that change, and the alerts
# (each day's highest scores, up to the review capacity) that give way to others.

# %%
swapped = [1, 0, *range(2, len(service.features))]
well_formed = {
    "two columns swapped": replace(payments, features=payments.features[:, swapped]),
    "0 in place of NaN": replace(payments, features=np.nan_to_num(payments.features)),
    "ids in quotation marks": replace(payments, ids=b'"' + payments.ids + b'"'),
    "January's first snapshot only": replace(payments, time=payments.time * 0 + later.clock[0]),
}
day = table["time"].dt.date()
alerts, changed, displaced = reviewed(offline, day, bank.review_capacity), {}, {}
for name, request in well_formed.items():
    scores = score_all(ways.get("gRPC", service), request)
    changed[name] = np.mean(abs(scores - offline) > 1e-6)
    displaced[name] = np.mean(~reviewed(scores, day, bank.review_capacity)[alerts])

title = "Well-formed mistakes raise no error, and still change the scores"
canvas, (left, right) = plots.figure(title, 2, 2.5, sharey=True)
plots.bars(left, changed, "share of scores changed", ".1%")
plots.bars(right, displaced, "share of alerts displaced", ".1%")
plots.show(canvas, "Bars for four mistakes. Each changes scores, and the old snapshot fewest.")

# %% tags=["claims"]
*callers, stale = changed.values()
assert 0 < stale < min(callers)
assert max(displaced.values()) > 0.05
assert displaced["January's first snapshot only"] == min(displaced.values())
assert changed["ids in quotation marks"] > 0.5

# %% [markdown]
# A difference between the inputs in training and in production is called **training-serving
# skew**, and no contract of types can see it. The quoted ids are easy to miss: none is in the
# dictionary, so every card and merchant is scored as an unseen node, without complaint.
#
# A displaced alert need not be a lost fraud, but all four give scores that nobody tested. The
# defence is the comparison above, made daily: score yesterday's payments offline, and compare with
# what the server really answered.
#
# ## How long does it take?
#
# **Latency** is how long a caller waits. We give its median, **p50**, and **p99**, the wait that
# one request in a hundred exceeds, because a payment system's deadline is about its slowest
# requests. **Throughput** is rows scored a second.

# %% tags=["from-package"]
from fraudlab_support.latency import time_requests

# %%
sizes, styles = [1, 16, 256, 4096], ["o-", "s-", "x-"]
timings = {
    name: [time_requests(way.score, payments, size, seconds=0.7) for size in sizes]
    for name, way in ways.items()
}
canvas, (left, right) = plots.figure("A larger request waits longer, but costs less per row", 2)
for (name, measured), color, style in zip(timings.items(), plots.SERIES, styles, strict=False):
    left.loglog(sizes, [each.p50_ms for each in measured], style, color=color)
    left.loglog(sizes, [each.p99_ms for each in measured], ":", color=color)
    right.loglog(sizes, [each.rows_per_second for each in measured], style, color=color, label=name)
    one, most = measured[0], measured[-1]
    per_row = (most.p50_ms - one.p50_ms) / (sizes[-1] - 1)
    print(f"{name:<11} one payment: p50 {one.p50_ms:.2f} ms, p99 {one.p99_ms:.2f} ms;", end=" ")
    print(f"each further row {per_row:.4f} ms")
left.set(xlabel="rows in a request", ylabel="milliseconds (solid p50, dotted p99)")
right.set(xlabel="rows in a request", ylabel="rows a second")
right.legend()
plots.show(canvas, "Latency and rows a second both rise with the rows in a request, on log axes.")

# %% [markdown]
# Read the left panel as a cost per call plus a cost per row. Where a line is flat, more rows come
# almost free. If Triton is running, its lines' distance from the in-process one is the price of
# copying tensors between processes. These runs are short, and feel whatever else your machine is
# doing: the [performance page](../docs/performance.md) has longer ones.
#
# Payments arrive one at a time, though, so who makes the batches? Triton does, because the
# configuration asks for **dynamic batching**. Whenever a model is free, Triton hands it all the
# requests that are waiting, and our script scores them as one.
#
# ### Stretch: simulate dynamic batching (15 minutes)
# Requests of one row arrive at the sorted times `arrivals`. When the server is free and a request
# is there, it takes all that have arrived, up to and including that instant, and is busy for
# `per_call + per_row * rows`. Return an array of each request's wait, from its arrival to the end
# of its batch.


# %% tags=["exercise"]
def waits_with_batching(arrivals, per_call, per_row):
    # HINT: Loop over batches. One starts at `max(free, arrivals[first])`; `searchsorted` ends it.
    # BEGIN SOLUTION
    waits, free, first = np.zeros(len(arrivals)), 0.0, 0
    while first < len(arrivals):
        start = max(free, arrivals[first])
        stop = np.searchsorted(arrivals, start, "right")
        free = start + per_call + per_row * (stop - first)
        waits[first:stop] = free - arrivals[first:stop]
        first = stop
    return waits
    # END SOLUTION


waits_with_batching = check(waits_with_batching)

# %% [markdown]
# We try it on ten seconds of random arrivals, with round costs of 1 ms a call and 0.01 ms a row;
# put in your own from above. The baseline is a plain queue, in which every payment waits its turn
# and pays for a whole call.

# %%
PER_CALL, PER_ROW, rates = 1.0, 0.01, [100, 300, 600, 900, 1200, 2000, 5000]
rng, p99 = np.random.default_rng(seed), {"one at a time": [], "dynamic batching": []}
for rate in rates:
    arrivals = rng.exponential(1000 / rate, 10 * rate).cumsum()
    free, alone = 0, []
    for arrival in arrivals:
        free = max(free, arrival) + PER_CALL + PER_ROW
        alone.append(free - arrival)
    batched = waits_with_batching(arrivals, PER_CALL, PER_ROW)
    for name, waits in zip(p99, (alone, batched), strict=True):
        p99[name].append(np.percentile(waits, 99))

title = "In simulation, batching copes with loads that swamp a plain queue"
canvas, axes = plots.figure(title, height=2.9)
for name, waits in p99.items():
    axes.loglog(rates, waits, "o-", label=name)
axes.set(xlabel="payments a second", ylabel="p99 wait in milliseconds")
axes.legend()
plots.show(canvas, "The plain queue's wait soars near 1,000 a second. With batching it is flat.")

# %% tags=["claims"]
assert max(p99["dynamic batching"]) < 2.5 * PER_CALL
assert p99["one at a time"][rates.index(1200)] > 1000 * PER_CALL
assert abs(p99["one at a time"][0] - p99["dynamic batching"][0]) < 0.5 * PER_CALL

# %% [markdown]
# Once payments arrive faster than calls can be made, the plain queue grows without end. With
# batching, a busier moment only makes the next batch larger, and nobody waits much over two calls.
# Notice too what our timing loop hid: a client that waits for each answer can never overload a
# server, and real payments do not wait their turn.
#
# ## For NVIDIA's container
#
# NVIDIA's Triton container has a backend for the **Forest Inference Library** (FIL), which runs
# tree ensembles on a GPU or a CPU with no Python. `fraudlab serve MODEL --export DIR` writes the
# repository for it. The `embeddings` and `fraud` models are the ones that you have just used.
# `forest` loses its script and gets this configuration:

# %%
print(configurations(service, fil=True)["forest"])

# %% [markdown]
# Without `predict_proba` FIL would answer 0 or 1 at the `threshold`, and the analysts could not
# rank alerts. **This export has not been run for the course.** It follows FIL's documentation, and
# [the manual](../docs/serving.md) has the command to start it. Test it with `scores_agree` before
# you send it real payments.
#
# We are done with our own server, so we stop it.

# %%
if server:
    ways.pop("HTTP").close()
    ways.pop("gRPC").close()
    server.stop()
    server = None

# %% [markdown]
# ## The answer
#
# Yes: the served scores are the offline ones, for new cards and merchants too, provided that the
# caller sends the features that the pipeline would and the server has the payment's snapshot. The
# first needs a daily comparison, and the second a job for every snapshot. The wait is the p99
# printed above, plus the trip between machines, plus the time to compute the features. That last
# part is the hard one, and is the subject of [lesson 14](14_real_time.ipynb).
#
# ## When not to use this
#
# - **One Python program is the only caller.** Call `service.score` in it, and skip the copying.
#   A server earns its keep with callers in other languages, a shared GPU, or many models.
# - **The decision can wait until morning.** `fraudlab score` has nothing to keep alive.
# - **The score must see the latest edges.** These embeddings are as old as their snapshot.
# - **Other machines must reach it.** This Triton is an old build with no authentication, for
#   learning on. Use a current container behind your own gateway, and decide what the payment system
#   does when it gets an error or no answer.

# %% [markdown] tags=["quiz"]
# Q: A new caller sends amounts in cents, where the model was trained on dollars. Shapes and types
#   are right. What will find the mistake?
# - Triton's check of each request against `config.pbtxt`
#   Why: The configuration knows types and widths, and nothing of units.
# - A health check that scores a fixed, correct request every minute
#   Why: The server is sound: it scores the wrong numbers faithfully.
# + Comparing a day's served scores with offline scores of the same payments
#   Why: Only this starts from the raw payments, so only this tests what the caller computed.
#
# Q: Snapshots are made every Monday. This Monday the job that builds the new tables fails, and the
#   old server stays up. What happens to Tuesday's payments?
# + They are refused, since their snapshot is not held
#   Why: A request carries its time, and the server refuses one outside the period that it holds.
# - They are scored with last week's embeddings
#   Why: That would hide the failure behind scores that nobody tested.
# - They are scored with the vector for unseen nodes
#   Why: That vector is for an unknown id, not for an unknown week.
# - The server runs the R-GCN to make the missing snapshot
#   Why: The R-GCN is not on the server at all.
#
# Q: A call costs 2 ms, plus 0.01 ms a row. Payments arrive singly, 800 a second. What happens to
#   their waits?
# - They stay near 2 ms, with dynamic batching or without it
#   Why: One at a time, the server manages under 500 a second. Only a client that waits for each
#   answer would see 2 ms.
# + They grow without end, unless the server batches
#   Why: With batching, all that arrived during one call share the next.
# - They grow without end either way, as a call takes too long
#   Why: A batch costs hardly more than one row, so with batching the server keeps up.

# %% [markdown]
# ## Further reading
#
# - NVIDIA, [Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/):
#   the workflow that ends in these three models.
# - NVIDIA, [FIL Backend Model
#   Configuration](https://docs.nvidia.com/deeplearning/triton-inference-server/user-guide/docs/fil_backend/docs/model_config.html):
#   every option of the exported forest.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Three small models (7 minutes): Embeddings change only with each snapshot, so the server needs
#   no graph: just a look-up, XGBoost and a script that joins them.
# - The look-up (15 minutes): An unknown id gets the vector for unseen nodes. A payment whose
#   snapshot is not held gets an error, because an old snapshot gives scores that nobody tested.
# - The code on the server (4 minutes): The same three functions run in the notebook and in Triton,
#   so there is no second version to keep in step.
# - The model repository (4 minutes): Triton loads a folder of models. Each has a configuration that
#   fixes the names, types and widths of its tensors.
# - Start the server (3 minutes): Triton listens on every interface by default, with no password.
#   Bind it to loopback.
# - Are they the same scores? (8 minutes): "Ready" means only that the models loaded. A health check
#   makes a real prediction, and must fail on NaN or an empty answer.
# - What is refused, and what is not (6 minutes): A malformed request gets an error. A well-formed
#   mistake gets a wrong score, and only a comparison with offline scores finds it.
# - How long does it take? (6 minutes): A request costs a fixed amount per call and a little per
#   row. Dynamic batching shares the fixed cost when traffic is heavy.
# - For NVIDIA's container (2 minutes): In NVIDIA's container XGBoost can run on the FIL backend.
#   The course has not run that export, so test it first.
# - The answer (5 minutes): Served scores equal offline ones if the caller sends the right features
#   and the server holds the right snapshot. Check the first daily, and automate the second.
# ### Misconceptions
# - *"Serving a graph model means running the network for each payment."* Here the network runs once
#   per snapshot. The repository's listing holds arrays and an XGBoost model, and no graph.
# - *"If the server returns a score, the request was right."* All four well-formed mistakes get
#   scores and no error. The bars show how many scores each one changes.
# - *"The latency that we measured is what customers will see."* The timing loop waits for each
#   answer, so it never builds a queue. The simulation shows the waits when payments arrive at their
#   own pace.
# ### Discussion
# - The job that builds a snapshot fails at night. Should the server refuse payments, or go on with
#   the old snapshot? *Listen for:* refusing is loud but needs a fallback in the payment system; the
#   old snapshot did little harm here; either way, choose and test it beforehand, and raise an
#   alarm.
# - Which one number would you watch to catch the ids in quotation marks within minutes? *Listen
#   for:* the share of payments scored as unseen nodes, which would jump to all of them.
# ### What to cut
# - Run "The model repository" and "For NVIDIA's container" without discussing them, if nobody will
#   deploy Triton. Saves 6 minutes.
# - Give the solution of "is this snapshot held?" and discuss only the figure after it. Saves 5
#   minutes.
# - Run "The code on the server" without reading it. Saves 3 minutes.
