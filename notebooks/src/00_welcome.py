# %% [markdown]
# # 00 · Welcome
#
# > *"Our rule checks every payment. Why did it send me almost none of these, and what would have
# > done better?"*
#
# You have joined a bank's fraud team. On your first morning an analyst brings you a closed case: a
# group of cardholders moved criminal money through the bank for weeks.
#
# After this lesson you will be able to:
#
# - draw payments as a graph, and see a fraud ring in it;
# - say how much fraud is caught by a rule, and by a model that reads one row at a time;
# - say what a graph model has to beat;
# - do the course's exercises, and find your way through its lessons.
#
# **Before you start:** you need Python, some pandas, and the idea of fitting a classifier on some
# rows and testing it on others. You need nothing about graphs or fraud.
# **Time:** 30 minutes, with under 20 seconds of computing.
#
# ## Check your set-up
#
# Every lesson starts with the same four parameters: which data to use, how many payments to
# simulate, the random seed, and whether to compute on the CPU or a GPU. You can change them and run
# the lesson again. `fraudlab` is the course's own package.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import networkx as nx
import numpy as np
import polars as pl

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.hardware import describe_hardware

bank = load_bank(data, rows, seed)
print(describe_hardware(device))

# %% [markdown]
# If that cell printed a line about your hardware, the package is installed. If it or any later cell
# fails, run `fraudlab doctor` in a terminal: it tries each part and says what to do. No lesson
# needs a GPU or the internet.
#
# Real card payments are private, so the course simulates a bank: people with homes, habits and
# trips, and thieves with methods. A simulation also gives us what no real bank has, the **ground
# truth** of who did what. We use it to choose examples and to mark results, never as a feature.
# Models learn from the **label**, which is 1 if the payment was reported as fraud. Some fraud never
# is.
#
# The tables are in **Polars**, a library like pandas. For today it is enough to read it:
# `pl.col("amount")` stands for a column, `filter` keeps rows, `select` keeps columns,
# `with_columns` adds some, and `hstack` sets two tables side by side. [Lesson
# 01](01_preprocessing.ipynb) teaches it.

# %%
if data != "simulated":
    print("Only the simulated bank has a known ring, so this lesson uses that one.")
    bank = load_bank("simulated", rows, seed)
table = bank.table
payments = table.rows.hstack(bank.table_truth.select("fraud_type", "crew"))
print(f"{len(payments):,} payments from {payments['time'].min():%Y} to {payments['time'].max():%Y}")
print(f"{payments['card'].n_unique():,} cards, {payments['merchant'].n_unique():,} merchants")
print(f"{payments['label'].mean():.2%} of payments are labelled fraud")

# %% [markdown]
# That rate is several times higher than in the public data set that the bank imitates, so that a
# bank small enough for a laptop has enough fraud to measure.
#
# ## The case, as rows
#
# A **mule** is a cardholder who has been recruited to move criminal money. A **mule ring** is a
# group of them, who pay ordinary-looking sums to a few **fronts**: small merchants that are in on
# the fraud, and have honest customers too. The ground truth numbers each gang of thieves in the
# column `crew`. Our case is the ring with the most cards, or the latest such ring if there is a
# tie.

# %%
mule_payments = payments.filter(pl.col("fraud_type") == "mule_ring")
crews = mule_payments.group_by("crew").agg(cards=pl.n_unique("card"), began=pl.min("time"))
ring = mule_payments.filter(pl.col("crew") == crews.sort("cards", "began", "crew")["crew"][-1])
began, ended = ring["time"].min(), ring["time"].max()
mules, fronts = ring["card"].unique().to_list(), ring["merchant"].unique().to_list()
print(f"{len(mules)} cards made {len(ring)} payments to {len(fronts)} merchants,")
print(f"${ring['amount'].sum():,.0f} in all, between {began:%d %B} and {ended:%d %B %Y}.")

# %% [markdown]
# The ring paid online. Here are five of its payments, mixed with five legitimate online payments
# from the same weeks. `MCC` is the merchant category code, which names the merchant's trade, and
# `null` is a missing value. Pick your five before you read on.

# %%
weeks = payments.filter(pl.col("time").is_between(began, ended))
# An online payment has no state, and a legitimate one has no fraud type.
online = weeks.filter(pl.col("Merchant_State").is_null(), pl.col("fraud_type").is_null())
line_up = pl.concat([part.sample(min(5, len(part)), seed=seed) for part in (ring, online)])
line_up = line_up.sort("time").with_row_index("number", 1)
line_up.select("number", "time", "card", "merchant", "amount", "MCC", "Errors")

# %%
print("The ring's payments:", line_up.drop_nulls("fraud_type")["number"].to_list())

# %% tags=["claims"]
assert ring["Merchant_State"].is_null().all()
assert payments["label"].mean() > 3 * 0.00122
assert payments.filter(pl.col("merchant").is_in(fronts), pl.col("fraud_type").is_null()).height > 0

# %% [markdown]
# No column announces the ring. A merchant that comes up twice may be a front, or merely popular,
# and only the rest of the table can say which.
#
# ## What one row can tell you
#
# Any method of detection comes down to a score per payment. Each day's highest scores become
# **alerts**, which an analyst reviews, and the rest go unseen. The team can review 100 alerts for
# every 5,000 payments. That is its **review capacity**, which at this small bank is a handful a
# day.
#
# We try two scores. The rule is the oldest there is: review the largest amounts. The **row model**
# is XGBoost, a set of decision trees that the course calls "the trees". It is given the payment's
# amount, hour and weekday, and the past fraud rates of its place, trade, errors and channel (swipe,
# chip or online), but not who paid whom. It is fitted on 2017 and tested on the two years after.
# [Lesson 02](02_baseline.ipynb) explains how `split` does that.

# %%
from fraudlab.evaluation import reviewed
from fraudlab.features import history_features, row_features
from fraudlab.pipeline.split import split_by_time

split = split_by_time(table, "2017-01-01", "2017-10-01", "2018-01-01", seed=seed)
own_columns = row_features(table, split.at)
tested = payments[split.at[split.test]]
day, capacity = tested["time"].dt.epoch("d"), bank.review_capacity
tested = tested.with_columns(
    rule=reviewed(tested["amount"], day, capacity),
    model=reviewed(split.test_scores(own_columns, seed, device), day, capacity),
)
case = tested.filter(pl.col("crew") == ring["crew"][0])
print(f"The team reviews {capacity} payments a day, or {tested['rule'].mean():.1%} of them.")
print(f"Of the ring's {len(case)} payments in the test years:")
print(f"the rule sends {case['rule'].sum()} for review, and the row model {case['model'].sum()}.")

# %% [markdown]
# One ring is an anecdote: change `seed` and the row model's count can change a great deal. Here is
# the same measure for every method of fraud in the two test years. Besides mule rings, they are:
#
# - **Stolen card:** a thief spends on someone else's card.
# - **Card testing:** a thief tries bought card numbers with tiny payments, to see which work.
# - **Compromised merchant:** card details leak from one merchant, and are used at others.
# - **Account takeover:** a thief gets into a customer's account.
# - **Synthetic identity:** the account was opened by a made-up person.
# - **First party:** cardholders dispute a purchase that they really made.

# %%
fraud = tested.drop_nulls("fraud_type")
caught = fraud.group_by("fraud_type").agg(pl.len(), pl.mean("rule", "model")).sort("fraud_type")
names = [f"{kind.replace('_', ' ')} ({count})" for kind, count, *_ in caught.rows()]
colours = [plots.FRAUD if kind == "mule_ring" else plots.MUTED for kind in caught["fraud_type"]]
figure, panels = plots.figure(
    "Judged one row at a time, most fraud is never reviewed", 2, sharex=True, sharey=True
)
for axes, score, name in zip(panels, ["rule", "model"], ["Rule", "Row model"], strict=True):
    shares = dict(zip(names, 100 * caught[score], strict=True))
    plots.bars(axes, shares, "fraudulent payments reviewed (%)", ".0f", colours)
    axes.set_title(f"{name}: {fraud[score].mean():.0%} of all fraud")
panels[0].set_ylabel("method (payments)")
plots.show(figure, "Fraud reviewed, by method. Both scores miss most; the rule misses the mules.")

# %%
alerts = tested.filter("model")
for name, part in {"all payments": tested, "the row model's alerts": alerts}.items():
    is_online, is_fraud = part["Merchant_State"].is_null(), part["fraud_type"].is_not_null()
    print(f"Of {name}, {is_online.mean():.0%} are online and {is_fraud.mean():.1%} are fraud.")

# %% tags=["claims"]
assert len(case) == len(ring) and case["rule"].mean() < 0.1
mule_rows = fraud.filter(pl.col("fraud_type") == "mule_ring")
for score in ("rule", "model"):
    assert 3 * tested[score].mean() < fraud[score].mean() < 0.4
assert mule_rows["rule"].mean() < 0.15 and mule_rows["rule"].mean() < mule_rows["model"].mean()
assert alerts["Merchant_State"].is_null().mean() > 0.5 > tested["Merchant_State"].is_null().mean()
assert alerts["fraud_type"].is_not_null().mean() < 0.1
assert len(fraud) < len(alerts) / 2

# %% [markdown]
# Both scores do several times better than reviewing at random, and both miss most fraud. The rule
# misses nearly all mule payments, since a mule pays a normal price. The row model catches some of
# them, because it has learnt that online payments are risky and spends most of its alerts there.
# But it has little to tell a mule from any other online shopper in the same trade, and over nine in
# ten of its alerts are false. With so many more reviews than frauds, most of any score's alerts
# must be.
#
# These counts are of payments, and one reviewed payment may be all that a good analyst needs to
# unravel a ring. The analyst would ask who else paid the same merchant, which is a question about
# a graph.
#
# ## The case, as a graph
#
# A **graph** is a set of **nodes** and the **edges** that join them. Make each card and each
# merchant a node, and join a card to every merchant that it paid. Two nodes joined by an edge are
# **neighbours**. We take all that the ring's cards did in those weeks, legitimate shopping
# included, and hand the edges to NetworkX, a graph library. A node is a tuple of its type and its
# id.


# %%
def edges(frame):
    pairs = frame.select("card", "merchant").unique(maintain_order=True).rows()
    return [(("card", card), ("merchant", merchant)) for card, merchant in pairs]


spending = weeks.filter(pl.col("card").is_in(mules))
graph = nx.Graph(edges(spending))
print(f"{len(spending)} payments make {len(graph)} nodes and {graph.number_of_edges()} edges.")

# %% [markdown]
# A graph has no geometry of its own, so we choose one: the cards on an oval, the fronts inside it,
# and every other merchant outside, near a card that paid it. You can skip the next two cells'
# code.


# %%
def on_oval(nodes, radius, angles):
    return dict(zip(nodes, radius * np.c_[1.5 * np.cos(angles), np.sin(angles)], strict=True))


def bearing(card):
    """The direction of the card's fronts. Sorting the cards by it keeps their edges short."""
    x, y = np.mean([positions[shop] for shop in graph[card] if shop in inner], axis=0)
    return np.arctan2(y, x) % (2 * np.pi)


inner = [("merchant", front) for front in sorted(fronts)]
positions = on_oval(inner, 0.4, 2 * np.pi * (np.arange(len(inner)) + 0.5) / len(inner))
cards = sorted((node for node in graph if node[0] == "card"), key=bearing)
shops = [node for node in graph if node not in cards + inner]
for place, card in enumerate(cards):
    angle = 2 * np.pi * (place + 0.5) / len(cards)
    own = [shop for shop in graph[card] if shop not in positions]
    fan = (np.arange(len(own)) - (len(own) - 1) / 2) * min(0.11, 0.6 / max(len(own), 1))
    positions |= on_oval([card], 1.0, [angle]) | on_oval(own, 1.4, angle + fan)

# %%
title = f"A mule ring: {len(mules)} cards, tied together by the same {len(fronts)} small merchants"
figure, axes = plots.figure(title, height=4.9)
nx.draw_networkx_edges(graph, positions, ax=axes, edge_color=plots.MUTED, label="other payments")
nx.draw_networkx_edges(
    graph, positions, edges(ring), 2.2, plots.FRAUD, ax=axes, label="the ring's payments"
)
for name, nodes, size, colour, shape in [
    ("card", cards, 240, plots.CARD, "o"),
    ("front merchant", inner, 380, plots.FRAUD, "s"),
    ("other merchant", shops, 60, plots.MERCHANT, "s"),
]:
    x, y = np.array([positions[node] for node in nodes]).T
    axes.scatter(x, y, size, colour, marker=shape, edgecolors="white", zorder=2)
    axes.scatter([], [], 60, colour, marker=shape, label=name)
axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=5, columnspacing=1.2)
axes.set_axis_off()
plots.show(
    figure,
    "Cards on an oval. Thin grey edges lead out to the merchants where each shops. Thick orange "
    "edges lead in from every card to the same few front merchants in the middle.",
)

# %% [markdown]
# Outside the oval, the cards mostly go their own ways. Inside it they meet. No row holds that fact:
# it is in how the rows connect.
#
# A few of the outer merchants are shared too, so sharing a merchant cannot be proof of much. Two
# short exercises will tell the two kinds of sharing apart.
#
# ## How exercises work
#
# In your own copy of a lesson, which `fraudlab lab` makes, an exercise is a function with its body
# missing. A hint and the solution are folded below it. Write the body and run the cell: its last
# line, `check`, tries your function on a few small inputs. If your answer is missing or wrong,
# `check` says so and hands back the lesson's own function, so the cells below still run.
#
# Three commands look after your [work folder](../docs/installing.md#your-work-folder). The last two
# keep a copy of
# what you had written.
#
# - `fraudlab progress` shows which exercises you have done.
# - `fraudlab catch-up 00` fills in the solutions of the exercises that you have not started.
# - `fraudlab reset 00` gives you a fresh copy of a lesson.
#
# ### Exercise: count a merchant's customers (3 minutes)
#
# `pairs` is a list with one `(card, merchant)` tuple per payment. Return the number of different
# cards that paid `merchant`. In the graph, this is the merchant's **degree**: its number of
# neighbours.


# %% tags=["exercise"]
def count_customers(pairs, merchant):
    # HINT: Put the cards that paid this merchant in a set, which holds each card once.
    # BEGIN SOLUTION
    return len({card for card, paid in pairs if paid == merchant})
    # END SOLUTION


count_customers = check(count_customers)

# %% [markdown]
# `check` knows the usual mistakes. This is what it says to an answer that counts payments.


# %%
from fraudlab.course.checking import diagnose, find_exercise


def count_payments(pairs, merchant):
    return len([card for card, paid in pairs if paid == merchant])


exercise, solution = find_exercise("count_customers")
print(diagnose(count_payments, solution, exercise))

# %% [markdown]
# ### Stretch: a front or a supermarket? (5 minutes)
#
# Each lesson has one **stretch**, a harder exercise that is optional. Return the share of
# `merchant`'s customers that are in the list `suspects`, as a number from 0 to 1. A merchant with
# no customers gets 0.


# %% tags=["exercise"]
def suspect_share(pairs, merchant, suspects):
    # HINT: Make the set of customers again. `a & b` is the part that two sets have in common.
    # BEGIN SOLUTION
    customers = {card for card, paid in pairs if paid == merchant}
    return len(customers & set(suspects)) / max(len(customers), 1)
    # END SOLUTION


suspect_share = check(suspect_share)

# %% [markdown]
# Try both functions on every merchant that at least two of the ring's cards paid. This time we
# count all the bank's payments in those weeks, not only the ring's.

# %%
pairs = weeks.select("card", "merchant").rows()
shared = [name for kind, name in graph if kind == "merchant" and graph.degree[kind, name] > 1]
meeting_places = pl.DataFrame(
    {
        "front": [name in fronts for name in shared],
        "ring cards": [graph.degree["merchant", name] for name in shared],
        "all cards": [count_customers(pairs, name) for name in shared],
        "ring's share": [round(suspect_share(pairs, name, mules), 2) for name in shared],
    }
)
meeting_places.sort("ring's share", "ring cards", descending=True).head(10)

# %% tags=["claims"]
front, other = meeting_places.filter("front"), meeting_places.filter(~pl.col("front"))
assert len(front) == len(fronts) and 0 < len(other) < len(shops) / 3
assert front["ring's share"].min() >= 0.4 > 0.1 > other["ring's share"].median()
assert front["all cards"].max() < 20 and other["all cards"].median() > 50

# %% [markdown]
# The fronts are small, and the ring is a large part of their custom. The other shared merchants are
# typically large, and any few cards might meet there, though a small one can be shared innocently
# too. What an edge means depends on the edges around it. A **graph neural network** is a model that
# learns such things: it describes each node by combining the descriptions of its neighbours. In
# this course a "network" is always a neural one, and the data is a "graph".
#
# ## A picture is not a detector
#
# We drew the ring with hindsight: we knew which cards to draw, and the weeks were over. A detector
# has to score each payment as it arrives, among all the others, and a label reaches it only a week
# after its payment. That wait is the **label delay**.
#
# Nor do we need a network to look across rows. **History features** are plain counts from the past:
# has this card paid this merchant before, how busy has the merchant been, how much of its recent
# trade is known to be fraud? Give them to the same trees, with no hindsight.

# %%
from fraudlab.graphs import plan_schedule

history = history_features(table, plan_schedule(table).windows, split.at)
scores = split.test_scores(own_columns.hstack(history), seed, device)
fraud = tested.with_columns(history=reviewed(scores, day, capacity)).drop_nulls("fraud_type")
groups = {"All fraud": fraud, "Mule rings": fraud.filter(pl.col("fraud_type") == "mule_ring")}
methods = {"rule": "rule", "row model": "model", "row model with history": "history"}
figure, panels = plots.figure(
    "Looking across rows, the same trees catch over twice the fraud",
    2,
    2.3,
    sharex=True,
    sharey=True,
)
for axes, (name, group) in zip(panels, groups.items(), strict=True):
    shares = {method: 100 * group[column].mean() for method, column in methods.items()}
    plots.bars(axes, shares, "fraudulent payments reviewed (%)", ".0f", plots.FRAUD)
    axes.set_title(name)
plots.show(figure, "Bars of fraud reviewed, longest for the model with history features.")

# %% tags=["claims"]
for group in groups.values():
    assert group["history"].mean() > 2 * group["model"].mean() > 0
assert fraud["history"].mean() > fraud["model"].mean() + 0.2

# %% [markdown]
# That is the bar for a graph model to clear. Beating a row model is easy. Each lesson asks the
# harder question of what its method adds to the best simpler one, and reports the answer when it
# is "nothing".
#
# ## The map
#
# Take the lessons in order. Each also runs alone, so you can start again anywhere. If time is
# short, the core path is 00 to 08, and then 12. Every lesson closes with a short quiz, *Check
# yourself*, and the [glossary](../docs/glossary.md) has the terms that they define.
#
# | Lesson | The question that it answers |
# |---|---|
# | 00 Welcome | What does a row not show? |
# | [01 Preprocessing](01_preprocessing.ipynb) | How does an export become numbers, with no leak? |
# | [02 Baseline](02_baseline.ipynb) | How good is a model really, and what must a graph beat? |
# | [03 Tabular to graph](03_tabular_to_graph.ipynb) | What does a graph add, with no network? |
# | [03b Your first GNN](03b_first_gnn.ipynb) | Can a model learn what to average? |
# | [04 R-GCN](04_rgcn.ipynb) | What can a graph neural network learn without labels? |
# | [05 GPU training](05_gpu_training.ipynb) | Where does training time go, and what saves it? |
# | [06 Embeddings and XGBoost](06_embeddings_xgboost.ipynb) | Does the network catch more fraud? |
# | [06b Objectives](06b_embedding_objectives.ipynb) | Would another way of training it do better? |
# | [07 Entity resolution](07_entity_resolution.ipynb) | Which records are the same person? |
# | [08 Entity graphs](08_entity_graphs.ipynb) | Does a customer's shape give them away? |
# | [09 Attention](09_attention.ipynb) | Which shared devices and addresses matter? |
# | [09b Relations](09b_relations.ipynb) | Which kinds of edge does the network need? |
# | [09c Public graphs](09c_public_graphs.ipynb) | Does a graph help on somebody else's data? |
# | [10 GTAN](10_gtan.ipynb) | Can a network read the few labels that we have? |
# | [10b Label delay](10b_label_delay.ipynb) | What is left when they come a week late? |
# | [11 Case expansion](11_case_expansion.ipynb) | Who else belongs in this case? |
# | [11b Case networks](11b_case_networks.ipynb) | Would a network find more of them? |
# | [12 Explainability](12_explainability.ipynb) | Why was this payment stopped? |
# | [12b Graph explainers](12b_graph_explainers.ipynb) | Which edges should an analyst look at? |
# | [13 Serving](13_serving.ipynb) | Does a server give the scores that we tested? |
# | [14 Real time](14_real_time.ipynb) | Can a graph answer while the customer waits? |
# | [14b Drift](14b_drift.ipynb) | When should a new model replace the old? |
# | [15 Scale](15_scale.ipynb) | What if one process is not enough? |
# | [15b Beyond memory](15b_graphs_beyond_memory.ipynb) | What if the graph outgrows the machine? |
# | [16 Your own data](16_your_own_data.ipynb) | Should we build this? |
#
# ## The answer
#
# The rule missed the ring because it looks at the amount, and the amounts were ordinary. A row
# model catches some mule payments by suspecting online payments at large, but cannot tell them from
# the rest. What sets the ring apart is that the same cards meet at the same small merchants. A
# graph shows this at a glance, and simple counts across rows already capture much of it.
#
# ## When not to use this
#
# - **As proof.** Families and colleagues share small merchants too. A picture is a reason to
#   investigate.
# - **For fraud with no accomplice.** First-party fraud has the edges of an honest customer.
# - **As evidence about your own bank.** This ring behaves as the simulator was written to make it
#   behave. Measure on your own data before you choose a method.

# %% [markdown] tags=["quiz"]
# Q: Four suspect cards all paid a florist, which has six customers, and a supermarket, which has
#   900. Which merchant is the better lead?
# - The supermarket, because its degree is higher
#   Why: A high degree is why the supermarket says so little: any four cards might meet there.
# + The florist, because the suspects are most of its custom
#   Why: Few cards would meet at so small a shop by chance.
# - Neither, because both are joined to the same four suspects
#   Why: The suspects are the same, but they are two thirds of one shop's customers and under 1% of
#   the other's.
#
# Q: A card is defrauded on Monday, and labels take a week. What may a detector use to score the
#   card's next payment, on Wednesday?
# - That Monday's payment was made, and that it was fraud
#   Why: Nobody has reported that fraud by Wednesday, so using its label is hindsight.
# - Nothing about Monday's payment until its label arrives
#   Why: Only the label is delayed. The bank saw the payment at once.
# + That Monday's payment was made, but not its label
#   Why: History features can count a payment at once. Only its label has to wait.
#
# Q: A vendor's graph model catches three times as much fraud as a row model, with the same number
#   of alerts. What should you ask for next?
# + A comparison with history features
#   Why: Plain counts across rows also beat a row model by a long way, so the graph may have added
#   nothing to them.
# - A drawing of a ring that the graph model found
#   Why: A drawing shows one case, chosen with hindsight.
# - The same comparison on a larger set of payments
#   Why: More payments would only measure the wrong comparison more precisely.

# %% [markdown]
# ## Further reading
#
# - NVIDIA, [*Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs*](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/).
#   The workflow that lessons 01 and 03 to 06 build and put to the test.
# - Le Borgne et al., *Fraud Detection Handbook*. Label delay, review capacity and history features,
#   in depth.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Check your set-up (4 minutes): The bank is simulated, so we know who did what. That ground truth
#   marks the results; models learn from reported labels.
# - The case, as rows (3 minutes): A mule pays an ordinary sum to an ordinary-looking merchant. No
#   column gives the ring away.
# - What one row can tell you (5 minutes): Analysts can review only each day's highest scores. A
#   rule and a model that reads one row both miss most fraud.
# - The case, as a graph (3 minutes): Make cards and merchants nodes, and join those that traded.
#   The ring's cards meet at the same few small merchants.
# - How exercises work (6 minutes): Write the function, and `check` names the likely mistake. A
#   missing answer is replaced by the solution, so nobody is left behind.
# - A picture is not a detector (4 minutes): A detector has no hindsight. Plain counts from the past
#   already catch far more fraud, and they are what a graph model must beat.
# - The map (1 minute): Each lesson asks what its method adds to the best simpler one.
# - The answer (4 minutes): The rule looked at amounts, and the amounts were ordinary. The ring
#   shows in how the rows connect, and simple counts capture much of that.
# ### Misconceptions
# - *"The picture shows that a graph model would have caught the ring."* The cards were chosen from
#   the ground truth, after the event. The last figure has no hindsight, and no graph model either.
# - *"Cards that share a merchant are suspicious."* The ring's cards also share large, innocent
#   merchants. The table after the stretch tells the two kinds apart by the ring's share of the
#   customers.
# - *"A model with mostly false alerts is broken."* The printed share of payments reviewed is over
#   twice the share that is fraud, so even a perfect ranking would have mostly false alerts.
# ### Discussion
# - Take a vote on the ten payments before running the next cell. What else did you want to know?
#   *Listen for:* what this card did before, and who else pays this merchant. Both lie in other
#   rows.
# - You run the ring, and have seen the picture. What do you change? *Listen for:* more fronts,
#   fewer payments each, or hiding among a large merchant's customers; and that each costs the ring
#   money or effort.
# ### What to cut
# - The case, as rows: run it without the vote or discussion (2 minutes).
# - How exercises work: type the exercise's one line together (3 minutes).
# - The map: leave it to be read later (1 minute).
