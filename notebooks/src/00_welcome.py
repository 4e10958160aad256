# %% [markdown]
# # 00 · Welcome
#
# > *"This ring ran for ten weeks, and our best model sent me hardly any of it. Could anything have
# > done better?"*
#
# You have joined a bank's fraud team. A **ring** is a gang of fraudsters. Here you watch a **graph
# neural network** (GNN) of a dozen lines catch fraud that a strong XGBoost model misses. The rest
# of the course teaches you to build one, to tell when it will not help, and to find out on your own
# data.
#
# After this lesson you will be able to:
#
# - draw payments as a graph, and see a fraud ring in it;
# - say what a GNN reads that a table of features leaves out;
# - do the course's exercises, and find your way through its lessons.
#
# **Before you start:** you need Python, some pandas, and the idea of training a classifier on some
# rows and testing it on others. You need nothing about graphs, neural networks or fraud.
# **Time:** 30 minutes, with about half a minute of computing.
#
# ## Check your set-up
#
# A lesson starts with its parameters, which you can change: the data, the number of payments to
# simulate, the random seed, and whether to compute on the CPU or a GPU. To run one on your own
# table, set `data` to its path and `columns` to a file that [says what its columns
# mean](../docs/reading-files.md). `fraudlab` is the course's own package.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 300_000
seed = 0
device = "auto"

# %%
import numpy as np
import polars as pl

from fraudlab import plots
from fraudlab.course import check
from fraudlab.evaluation import compare
from fraudlab.hardware import describe_hardware
from fraudlab_support.payments import load_payments

payments = load_payments(data, columns, rows, seed, slow_rings=1)
table = payments.table
payer, payee = table.entities[:2]  # on the bank, "card" and "merchant"
print(describe_hardware(device))
print(f"{len(table):,} payments, of which {table.rows['label'].mean():.2%} are labelled fraud")

# %% [markdown]
# If that cell printed a line about your hardware, the package is installed. If any cell fails, run
# `fraudlab doctor` in a terminal: it tries each part and says what to do. No lesson needs a GPU or
# the internet.
#
# ## A slow ring
#
# Real card payments are private, so the course simulates a bank, with customers who have homes and
# habits. Today all its fraud comes from **slow rings**. A ring holds about sixty stolen cards, and
# charges each only once or twice, for an ordinary sum. The money goes to a small online shop, or
# **merchant**, and the ring changes shop every week.
#
# That pace defeats the bank. A payment's **label**, 1 for fraud, arrives only when the cardholder
# disputes it, which is called a **chargeback**. Here that takes a week, the **label delay**. By the
# time that a shop has a bad name, the ring has left it.
#
# We built this world to hold a pattern that a GNN can find, so it shows how one works, and not what
# one would gain at your bank. It does have innocent look-alikes: clubs of neighbours who try out
# small shops together.
#
# Here are four frauds among four legitimate payments. Pick yours before you read on. The table is
# in **Polars**, a library like pandas that [lesson 01](01_preprocessing.ipynb) teaches.

# %%
known = table.rows.filter(pl.col("label") == 1)
same_shops = table.rows.filter(pl.col("label") == 0, pl.col(payee).is_in(known[payee].implode()))
parts = [part.sample(min(4, len(part)), seed=seed) for part in (known, same_shops)]
line_up = pl.concat(parts).sort("time").with_row_index("number", 1)
line_up.select("number", "time", payer, payee, "^amount$")

# %%
print("The frauds:", line_up.filter(label=1)["number"].to_list())

# %% [markdown]
# One row says little, so a fraud team gives its model **history features**: how much this card has
# spent lately, whether it has used this shop before, how much fraud is known on each. We compute
# dozens of them, each from only what was known when the payment was made.
#
# The model is **XGBoost**, a set of decision trees and the usual choice for tables. It trains on
# earlier payments, and scores later ones that it has never seen. This is the **baseline**, the
# model to beat, and [lesson 02](02_baseline.ipynb) builds it step by step.

# %%
from fraudlab_support.payment_gnn import Neighbourhoods, train_payment_gnn

split = payments.split(seed)
prepared = Neighbourhoods.of(table, payments.schedule, split)
scores = {"XGBoost": split.test_scores(prepared.features, seed, device)}
print(f"XGBoost read {prepared.features.width} features of each payment.")

# %% [markdown]
# ## A GNN in a dozen lines
#
# An analyst would ask something more: *who else paid this shop this week, and what do we know about
# them?* That is a question about a **graph**, a set of **nodes** joined by **edges**. Make each
# payment a node, and give it an edge from each of the last eight payments at the same shop, up to a
# week old. Those are its **neighbours**.
#
# A GNN lets each neighbour send a **message**, a few numbers computed from the neighbour's own
# features. A payment adds up its messages, and is scored on that sum and its own features.

# %%
from fraudlab_support.drawing import box

canvas, axes = plots.figure("A payment hears from those that came just before it", height=2.5)
pasts = {0.85: "a fraud last month", 0.5: "a clean record", 0.15: "a fraud three weeks ago"}
senders = [box(axes, (0.14, y), f"neighbour, on a card with\n{past}") for y, past in pasts.items()]
total = box(axes, (0.5, 0.3), "sum of the\nmessages", sources=senders)
itself = box(axes, (0.55, 0.85), "this payment's own features:\na clean card and shop", plots.CARD)
box(axes, (0.9, 0.5), "score", plots.FRAUD, [total, itself])
plots.show(canvas, "Three neighbours' messages are added up, and join the payment's own features.")

# %% [markdown]
# This is the whole network, in the PyTorch library. Read only the three comments today: you will
# write one yourself in [lesson 03b](03b_first_gnn.ipynb). Each `Linear` is a table of numbers, the
# **weights**, which start at random. Nobody tells the network what a message should say.

# %% tags=["from-package"]
from fraudlab_support.payment_gnn import PaymentGNN

# %% [markdown]
# Training adjusts the weights until the scores fit the labels. The GNN gets XGBoost's features and
# training rows. It also gets the edges, and hears along them a few features that we chose: the
# known fraud on each neighbour's card, and that card's earlier visits to the shop.
#
# We judge both models by **average precision**. It is 1 if every fraud outranks every legitimate
# payment, and about the fraud rate for a guess. The brackets hold a 95% interval, for the luck of
# which cards were tested.

# %%
gnn = train_payment_gnn(prepared.untrained(PaymentGNN, seed), prepared, split, seed)
scores["GNN"] = gnn(*prepared.part(split.test)).numpy()

test = split.test_rows
level = compare(test["label"], scores, test[payer])
gain = compare(test["label"], scores, test[payer], against="XGBoost")["GNN"]
for name, estimate in level.items():
    print(f"{name:<8} {estimate}")
print(f"Gain    {gain:+.3f}")

# %% tags=["claims"]
assert gain.low > 0 and gain.value > 0.05
assert level["XGBoost"].value > 20 * test["label"].mean()

# %% [markdown]
# ## The ring that XGBoost missed
#
# Analysts can review only the highest scores, which are called **alerts**. Let each model raise
# alerts on 3 payments in 1,000, about one a day at this small bank, and count what they catch of
# each ring.
#
# The simulator knows who belongs to which ring. We use that **ground truth** to mark results, and
# no model sees it. On your own table, a "ring" here is the frauds at one merchant or payee.

# %%
crew = test[payee] if payments.truth is None else payments.truth["crew"][split.at[split.test]]
alerts = {name: score > np.quantile(score, 0.997) for name, score in scores.items()}
frauds = test.select("time", payer, payee, "label", ring=crew, **alerts).filter(label=1)
rings = frauds.group_by("ring").agg(pl.len().alias("frauds"), pl.sum(*scores))
rings = rings.sort(pl.col("GNN").cast(int) - pl.col("XGBoost"), "frauds", "ring", descending=True)
rings.head(10)

# %% [markdown]
# The first line is the ring where the GNN is furthest ahead. To draw it, we make cards and shops
# the nodes, and each of the ring's payments an edge.

# %%
from fraudlab_support.drawing import draw_ring

ring = frauds.filter(pl.col("ring").eq_missing(rings["ring"][0]))
title = payments.title(
    "The GNN catches far more of this ring than XGBoost, with as many alerts",
    "The frauds that each model catches, where the GNN is furthest ahead",
)
canvas, panels = plots.figure(title, 2, 4.3)
for axes, name in zip(panels, scores, strict=True):
    draw_ring(axes, ring, payer, payee, caught=name)
    axes.set_title(f"{name}: {ring[name].sum()} of {len(ring)} payments", loc="center")
canvas.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
plots.show(canvas, f"{title}. Payers circle the shops, and the payments caught are orange lines.")

# %% tags=["claims"]
assert ring["GNN"].sum() > 2 * ring["XGBoost"].sum() and ring["XGBoost"].mean() < 0.5
assert frauds["GNN"].sum() > 1.1 * frauds["XGBoost"].sum()
assert (rings["GNN"] > rings["XGBoost"]).mean() > 0.5 and frauds["GNN"].mean() < 0.5
had_fraud = prepared.features["card.frauds"].to_numpy()[split.test][test["label"] == 1] > 0
with_past = {name: had_fraud[frauds[name]].mean() for name in scores}
assert with_past["GNN"] < with_past["XGBoost"]

# %% [markdown] tags=["bank"]
# **On the simulated bank** the GNN is ahead on most rings, though both models still miss most
# payments. Look at the cards with two edges: they tie one week's shop to the next. Once such a
# card's first fraud is reported, XGBoost distrusts that card. The GNN also passes the warning on to
# the *other* cards that turn up at its next shop, whose own records are clean.

# %% [markdown]
# That evidence is two steps, or **hops**, from the payment: to a neighbour, and then into the
# neighbour's past. History features stop after one. A sceptic would now hand XGBoost the same
# neighbours' features, summed and averaged.

# %%
by_hand = split.test_scores(prepared.features.hstack(prepared.by_hand()), seed, device)
sceptic = compare(test["label"], {"XGBoost with neighbours": by_hand}, test[payer])
print(f"GNN {level['GNN']}. XGBoost with neighbours {sceptic['XGBoost with neighbours']}")

# %% tags=["claims"]
assert sceptic["XGBoost with neighbours"].value > level["XGBoost"].value + 0.05

# %% [markdown] tags=["bank"]
# **On the simulated bank** that lifts XGBoost too, and can take it past the GNN. The win belongs to
# the graph. A network is one way to read it, and the course always sets the other beside it.

# %% [markdown]
# ## How exercises work
#
# Let us check that the evidence is there. In your own copy of a lesson, which `fraudlab lab` makes,
# an exercise is a function with its body missing. A hint and the solution are folded below it.
# Write the body and run the cell: its last line, `check`, tries your function on a few small
# inputs. If your answer is missing or wrong, `check` says so and hands back the lesson's own, so
# the cells below still run.
#
# Three commands look after your [work folder](../docs/installing.md#your-work-folder). The last two
# keep a copy of what you had written.
#
# - `fraudlab progress` shows which exercises you have done.
# - `fraudlab catch-up 00` fills in the solutions of those that you have not started.
# - `fraudlab reset 00` gives you a fresh copy of a lesson.
#
# ### Exercise: count a merchant's customers (3 minutes)
#
# `pairs` is a list with one `(card, merchant)` tuple per payment. Return the number of different
# cards that paid `merchant`. In a graph of cards and shops, this is the merchant's **degree**: its
# number of neighbours.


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
# Each lesson has one **stretch**, a harder exercise that is optional. A **front** is a shop that a
# ring uses to collect its money. Return the share of `merchant`'s customers that are in the list
# `suspects`, as a number from 0 to 1. A merchant with no customers gets 0.


# %% tags=["exercise"]
def suspect_share(pairs, merchant, suspects):
    # HINT: Make the set of customers again. `a & b` is the part that two sets have in common.
    # BEGIN SOLUTION
    customers = {card for card, paid in pairs if paid == merchant}
    return len(customers & set(suspects)) / max(len(customers), 1)
    # END SOLUTION


suspect_share = check(suspect_share)

# %% [markdown]
# Try both functions on each shop, in the week in which the ring used it. The suspects are the cards
# with a fraud that had been reported when that week began, in the ten weeks before.

# %%
week, delay = 7 * payments.schedule.day, table.mapping.delay
timed = table.rows.with_columns(clock=table.clock)
visits = timed.join(ring.select("time", payer, payee), ["time", payer, payee], "semi")
shops = []
for shop, began in visits.group_by(payee).agg(pl.min("clock")).sort("clock").head(10).rows():
    pairs = timed.filter(pl.col("clock").is_between(began, began + week))[[payer, payee]].rows()
    reported = pl.col("clock").is_between(began - delay - 10 * week, began - delay, closed="left")
    suspects = timed.filter(reported, label=1)[payer].to_list()
    anywhere = [(card, "any") for card, _ in pairs]
    shares = suspect_share(pairs, shop, suspects), suspect_share(anywhere, "any", suspects)
    shops.append((count_customers(pairs, shop), *np.round(shares, 2)))
shops = pl.DataFrame(shops, ["customers", "suspects among them", "among all cards"], orient="row")
shops

# %% tags=["claims"]
assert shops["suspects among them"].mean() > 2 * shops["among all cards"].mean()

# %% [markdown] tags=["bank"]
# **On the simulated bank** suspects are over twice as common at the ring's shops as at large. No
# history feature holds that number.

# %% [markdown]
# ## The map
#
# The **core path** takes two days. Each lesson also runs alone, and closes with a short quiz. The
# [glossary](../docs/glossary.md) has the terms that they define.
#
# | Core lesson | The question that it answers |
# |---|---|
# | [01 Preprocessing](01_preprocessing.ipynb) | How does an export become numbers, with no leak? |
# | [02 Baseline](02_baseline.ipynb) | How good is a model really, and what must a GNN beat? |
# | [03 Table to graph](03_tabular_to_graph.ipynb) | What does a graph add, with no network? |
# | [03b Your first GNN](03b_first_gnn.ipynb) | How do I write one and train it? |
# | [04 R-GCN](04_rgcn.ipynb) | What can a GNN learn without labels? |
# | [05 Training fast](05_gpu_training.ipynb) | Where does the time go, and what saves it? |
# | [06 Embeddings and XGBoost](06_embeddings_xgboost.ipynb) | When does a GNN help XGBoost? |
# | [06c Money laundering](06c_money_laundering.ipynb) | Can a GNN follow the money? |
# | [07 Entity resolution](07_entity_resolution.ipynb) | Which records are the same person? |
# | [08 Entity graphs](08_entity_graphs.ipynb) | Does a customer's shape give them away? |
# | [12 Explainability](12_explainability.ipynb) | Why was this payment stopped? |
# | [16 Your own data](16_your_own_data.ipynb) | Should we build this? |
#
# The electives come in three tracks.
#
# - **Networks:** [06b other objectives](06b_embedding_objectives.ipynb),
#   [09 attention](09_attention.ipynb), [09b relations](09b_relations.ipynb),
#   [09c public graphs](09c_public_graphs.ipynb), [10 GTAN](10_gtan.ipynb),
#   [10b late labels](10b_label_delay.ipynb) and [12b graph explainers](12b_graph_explainers.ipynb).
# - **Investigation:** [11 case expansion](11_case_expansion.ipynb) and
#   [11b networks for cases](11b_case_networks.ipynb).
# - **Production:** [13 serving](13_serving.ipynb), [14 real time](14_real_time.ipynb),
#   [14b drift](14b_drift.ipynb), [15 scaling out](15_scale.ipynb) and
#   [15b graphs beyond memory](15b_graphs_beyond_memory.ipynb).
#
# ## The answer
#
# Against slow rings, yes. Such a ring keeps each card and each shop looking clean, and shows only
# in who meets whom. A GNN reads that from a payment's neighbours, and learns from the labels what
# to listen for.
#
# ## When not to use this
#
# - **When fraud comes in bursts.** A thief who empties one card in an hour shows in that card's own
#   history. On such a bank, [lesson 06](06_embeddings_xgboost.ipynb) finds that this gain is gone.
# - **As proof.** Families and colleagues share small shops too. An alert is a reason to look.
# - **As evidence about your own bank.** These rings behave as the simulator was written to make
#   them behave. Measure on your own data before you choose a method.

# %% [markdown] tags=["quiz"]
# Q: A card with a clean record pays a shop with a clean record. What can the GNN know about this
#   payment that XGBoost, with history features, cannot?
# - How many payments the shop took this week
#   Why: That is a history feature of the shop, and XGBoost has it.
# + That other cards at the shop have had fraud
#   Why: Their pasts are two hops away, and reach this payment as messages.
# - Whether the shop's last payment was fraud
#   Why: That label is still a week away, for both models.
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
# Q: A vendor's GNN catches three times as much fraud as a model that reads only the amount, time
#   and place of each payment. What should you ask for next?
# + A comparison with history features
#   Why: They too beat such a model by a long way, so the GNN may have added nothing to them.
# - A drawing of a ring that the GNN found
#   Why: A drawing shows one chosen case. We counted every ring before we drew one.
# - The same comparison on a larger set of payments
#   Why: More payments would only measure the wrong comparison more precisely.

# %% [markdown]
# ## Further reading
#
# - Sanchez-Lengeling et al., [A Gentle Introduction to Graph Neural
#   Networks](https://distill.pub/2021/gnn-intro/): message passing, in pictures.
# - Le Borgne et al., *Fraud Detection Handbook*: label delay, alerts and history features, in
#   depth.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Check your set-up (3 minutes): One cell shows that the installation works. `fraudlab doctor`
#   names whatever does not.
# - A slow ring (5 minutes): A slow ring uses each card once or twice, and leaves each shop before
#   its first chargeback. The model to beat is XGBoost with history features.
# - A GNN in a dozen lines (6 minutes): Each neighbour writes a message, the payment adds them up,
#   and training decides what they say.
# - The ring that XGBoost missed (4 minutes): With as many alerts, the GNN catches more of most
#   rings. Its evidence lies two hops from the payment.
# - How exercises work (7 minutes): Write the function, and `check` names the likely mistake. A
#   missing answer is replaced by the solution, so nobody is left behind.
# - The map (1 minute): See a GNN win, build it, learn when it will not, and find out on your own
#   data.
# - The answer (4 minutes): A slow ring shows only in who meets whom, and a GNN reads that.
# ### Misconceptions
# - *"So GNNs beat XGBoost."* This world was built to put the evidence two hops away. XGBoost gains
#   too, once it is given the neighbours. Against lesson 06's bursts, the gain goes.
# - *"The GNN saw the neighbours' labels."* Those are less than a week old, and have not arrived. It
#   hears only of frauds that were reported before each neighbour paid.
# - *"The picture is typical."* It is the ring where the GNN does best. The table above it has the
#   others.
# ### Discussion
# - Take a vote on the eight payments before running the next cell. What else did you want to know?
#   *Listen for:* what this card did before, and who else pays this shop. Both lie in other rows.
# - You run the ring, and have seen the picture. What do you change? *Listen for:* never using a
#   card twice, more shops, or hiding among a large shop's customers; and that each costs money.
# ### What to cut
# - A slow ring: run it without the vote (2 minutes).
# - How exercises work: type the exercise's one line together (3 minutes).
# - The map: leave it to be read later (1 minute).
