# %% [markdown]
# # 16 · Your own data
#
# > *"Here is an export from our warehouse. A vendor wants to sell us a graph neural network. Should
# > we build one, buy one, or leave it? I need a page by Friday."*
#
# Set `data` to your file's path and `columns` to its [mapping](../docs/reading-files.md), and this
# lesson answers for your table. Otherwise it takes a messy export of the simulated bank's online
# orders.
#
# After this lesson you will be able to:
#
# - audit an export, and look for the leaks that an audit misses;
# - compare models, your own GNN among them, under a rule fixed beforehand;
# - turn the result into a decision, and look after the model that you keep.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for average precision (AP),
# [lesson 03b](03b_first_gnn.ipynb) for modules, and lessons [06](06_embeddings_xgboost.ipynb) and
# [06c](06c_money_laundering.ipynb) for the models.
# **Time:** 65 minutes, with about a minute of computing. The assignment takes another half a day.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 100_000
seed = 0
device = "auto"

# %%
import textwrap
import tomllib
from dataclasses import replace

import numpy as np
import polars as pl
import torch
from torch import nn

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.nn import MLP, SAGEConv

from fraudlab import pipeline, plots
from fraudlab.assess import Settings, assess, report_page
from fraudlab.assess.audit import audit
from fraudlab.assess.folds import plan_folds
from fraudlab.assess.verdict import RULE, WORTHWHILE
from fraudlab.course import check
from fraudlab.datasets import Mapping, load_bank, read_table
from fraudlab.datasets.proposal import propose_mapping
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import bootstrap, reviewed
from fraudlab.evaluation.reviews import review_days
from fraudlab.graphs import plan_schedule
from fraudlab.hardware import describe_hardware
from fraudlab.models.training import TrainingSettings
from fraudlab.monitoring import monitor, summary
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.retraining import retrain
from fraudlab.plots.pages import show_page
from fraudlab_support.online_shop import online_export
from fraudlab_support.payments import Payments, say_whose_table

print(describe_hardware(device))

# %% [markdown]
# ## Map it and audit it
#
# A **mapping** is a short TOML file. It says which columns are the time and the label, which are
# the ids that become nodes (its `entities`), and which others a model may read. `propose_mapping`
# drafts one for you to edit. No file can reveal the label delay, so ask the fraud team. For the
# example we put in 14 days, and make sure that the delivery address is an entity.

# %%
if columns:
    say_whose_table(data)
    export, table = data, read_table(data, columns)
else:
    export, _ = online_export(load_bank(data, max(rows, 100_000), seed))
    print(proposal := propose_mapping(export))
    edited = tomllib.loads(proposal) | {
        "label_delay": "14d",
        "categorical": ["trade", "card_status"],
    }
    edited["entities"]["delivery_address"] = "delivery_address"
    table = read_table(export, Mapping(**edited))
mapping, payer = table.mapping, table.entities[0]
print(f"{len(table):,} rows, {table.rows['label'].sum():,} of them marked as fraud")

# %% [markdown]
# The **audit** searches for whatever would make a comparison of models untrustworthy, and mends
# what it can. A **blocker** is a fault so grave that no result should be believed until you have
# mended the export.

# %%
audited = audit(table)
for finding in audited.findings:
    print(textwrap.fill(f"{finding.severity}: {finding.message}", 98, subsequent_indent="    "))

# %% [markdown] tags=["bank"]
# **On the simulated bank** the proposal leaves out `settlement`, since an order is reversed
# *because* it was fraud. The audit mends three more things. Rows exported twice would look like
# bursts. The address `UNKNOWN` would be one node that joins most cards. And the last fortnight's
# labels say "legitimate" about fraud that nobody has reported yet.

# %% tags=["claims"]
assert "settlement" not in mapping.inputs and "card_status" in mapping.categorical
assert {"duplicates", "placeholder", "young_labels"} <= {each.kind for each in audited.findings}
assert not any(each.column == "card_status" for each in audited.findings)
assert not audited.blockers

# %% [markdown]
# ## The leak that the audit cannot see
#
# The audit finds columns that are too good to be true. But a column can come from the future and
# be only moderately good. So ask the table's owner: *when is this cell written?* The data can tell
# you where to ask. If a status or a total never changes for any payer, such as a card, the export
# may have joined on today's value.
#
# ### Exercise: does it ever change? (5 minutes)
# `frame` is a Polars frame, and `entity` and `column` name two of its columns. Return the fraction
# of the distinct entities that appear with more than one value of `column`.


# %% tags=["exercise"]
def share_that_ever_changes(frame, entity, column):
    # HINT: Group by the entity, count the column's values with `n_unique`, and compare with 1.
    # BEGIN SOLUTION
    values = frame.group_by(entity).agg(pl.col(column).n_unique())
    return (values[column] > 1).mean()
    # END SOLUTION


share_that_ever_changes = check(share_that_ever_changes)

# %%
changing = {}
for column in mapping.numeric + mapping.categorical:
    changing[column] = share_that_ever_changes(table.rows, payer, mapping.name_of(column))
    print(f"{column} changes for {changing[column]:.0%} of the payers")
    if changing[column] == 0:
        by_value = table.rows.group_by(mapping.name_of(column)).agg(pl.len(), pl.mean("label"))
        for value, count, rate in by_value.drop_nulls("label").sort("len").tail(3).rows():
            print(f"    {value}: {count:,} rows, {rate:.1%} fraud")
if not changing:
    print("The mapping has no numeric or categorical columns to try.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** no card's status ever changes, and "replaced" cards go on placing
# orders. So this is the status on the day of the export, and a card is usually replaced *after* a
# fraud. Most of those cards' orders are legitimate, so the audit let it pass.

# %% [markdown]
# A column that never changes may be honest, as a date of birth is. List below only those that were
# written later.

# %%
written_later = [] if columns else ["card_status"]
mapping = replace(
    mapping,
    numeric=[name for name in mapping.numeric if name not in written_later],
    categorical=[name for name in mapping.categorical if name not in written_later],
)
table = audit(read_table(export, mapping)).table

# %% tags=["claims"]
assert changing["card_status"] == 0 and changing["trade"] > 0.5
rates = dict(by_value.select("card_status", "label").rows())
assert 0.5 > rates["replaced"] > 3 * rates["active"]

# %% [markdown]
# ## Fix the rule, then look
#
# One test period is one draw of the crews who happened to be at work. So we use three **folds**.
# Unlike lesson 01's, they follow each other in time: each has its own test period, and the models
# are trained again before it.

# %%
schedule = plan_schedule(table)
if not (folds := plan_folds(table, schedule.first_snapshot, seed)):
    raise FraudlabError("There is too little fraud to train and test on: export a longer period.")
last = folds[-1]
payments = Payments.of_fold(table, schedule, last, is_the_bank=not columns)

parts = {"training": plots.LEGITIMATE, "validation": plots.SERIES[2], "test": plots.CARD}
canvas, axes = plots.figure("Each fold learns from its past, across a label delay", height=2.3)
for number, fold in enumerate(folds, 1):
    for name, colour in parts.items():
        start, stop = table.rows["time"].gather(fold.at[getattr(fold, name)][[0, -1]])
        label = name if number == 1 else None
        axes.barh(f"fold {number}", stop - start, 0.6, start, color=colour, label=label)
axes.tick_params("x", labelsize=8)
axes.invert_yaxis()
axes.set_xlabel("time")
canvas.legend(loc="outside lower center", ncols=3)
plots.show(canvas, "A timeline of the folds, each validated and tested later than the last.")

# %% [markdown]
# With several models, folds and metrics, some comparison will favour a graph by chance. So we say
# now what would convince us. "No" needs evidence too, since an interval that includes zero may also
# include a gain worth having. The **verdict** therefore has three answers:

# %%
for line in RULE:
    print(textwrap.fill(line, 98, initial_indent="- ", subsequent_indent="  "))

# %% [markdown]
# ### Exercise: three answers (5 minutes)
# Write the heart of that rule, for one model. Return "yes" if the `gain` is at least `worthwhile`
# and its interval, `low` to `high`, lies above zero. Return "no" if the whole interval lies below
# `worthwhile`, and otherwise "cannot tell".


# %% tags=["exercise"]
def answer_for_gain(gain, low, high, worthwhile):
    # HINT: "yes" reads `gain` and `low`; "no" reads only `high`.
    # BEGIN SOLUTION
    if gain >= worthwhile and low > 0:
        return "yes"
    return "no" if high < worthwhile else "cannot tell"
    # END SOLUTION


answer_for_gain = check(answer_for_gain)

# %% [markdown]
# ## Assess it
#
# `assess` trains the course's models on each fold. XGBoost gets the row only, then history
# features, graph aggregates and the R-GCN's self-supervised embeddings. The temporal network is
# blended with XGBoost on history features. Two controls repeat the networks on random links:
# `shuffled edges` for the embeddings, and `shuffled network`.
#
# Set `review_capacity` to the alerts that your team can review in a day. `None` assumes 2% of the
# payments.

# %%
settings = Settings(review_capacity=None, cases=2, seed=seed, device=device)
assessment = assess(export, mapping, settings)
measured, verdict = assessment.ladder, assessment.verdict
baseline, gains = measured.evidence.baseline, measured.evidence.gains
print(f"{measured.tested_frauds:,} frauds were tested. Gains in AP over {baseline}:")
for name, gain in gains.items():
    alone = answer_for_gain(gain.value, gain.low, gain.high, WORTHWHILE)
    print(f"  {name:<17}{gain:+.3f}   {alone}")
print(textwrap.fill(f"Verdict: {verdict.answer}. {verdict.reason} {verdict.next_step}", 98))

# %% [markdown]
# A "yes" on one line is not the verdict. Any second model can help a blend, even on random links,
# so a network must also beat its control.
#
# Here is the report, though a Git host shows only its main chart. Read the audit first, and the
# [case files](12_explainability.ipynb) last.

# %%
title = payments.title(
    "History features bring most of the AP, and a graph's gain is small beside that",
    "Each model's AP, and its gain over the baseline",
)
canvas, (left, right) = plots.figure(title, 2, sharey=True)
level = {name: each.average_precision for name, each in reversed(measured.rungs.items())}
plots.intervals(right, dict(reversed(gains.items())), f"gain over {baseline}", gains=True)
plots.intervals(left, level, "average precision")
right.axvline(WORTHWHILE, color=plots.LEGITIMATE, ls="--", lw=1, zorder=1, label="worthwhile")
right.legend(loc="lower right")
left.margins(x=0.1)
show_page(report_page(assessment), canvas, f"{title}. An interval for each model.", height=820)

# %% [markdown] tags=["bank"]
# **On the simulated bank** the verdict is "cannot tell". History features already hold what lies
# one hop away, and a few hundred frauds are too few to measure what little may lie beyond.

# %% tags=["claims"]
assert verdict.answer == "cannot tell" and baseline == "history" and measured.tested_frauds < 600
from_history = level["history"].value - level["row only"].value
assert from_history > 0.2 and all(abs(gain.value) < from_history / 4 for gain in gains.values())

# %% [markdown]
# ## Bring your own network
#
# The package can train any PyG module on your table. It makes a node of each payment, with edges
# from the latest earlier payments that share an entity, so no score reads the future. Your module
# gets a **batch** of such neighbourhoods:
#
# | In `batch` | Holds |
# |---|---|
# | `batch_size` | The number of payments to score. They are the first nodes |
# | `x`, `edge_index` | A few features of every node, and the edges |
# | `features` | All of XGBoost's features, for the scored payments only |
#
# ### Exercise: a GNN for payments (12 minutes)
# `example` is a small batch, from which to read sizes. Make two `SAGEConv` layers of width 32, and
# a head `MLP([inputs, 64, 1], norm=None)`, which is PyG's ready-made MLP.
#
# In `forward`, pass `batch.x` through both layers, with a `relu` after each. Keep the scored
# payments' rows, and put their `features` beside them with `torch.cat([a, b], dim=1)`. Return the
# head's logits.


# %% tags=["exercise"]
class YourGNN(nn.Module):
    def __init__(self, example):
        # HINT: The first layer reads `example.x.shape[1]` numbers, and the head reads
        # HINT: `32 + example.features.shape[1]`. The scored rows are `h[: batch.batch_size]`.
        # BEGIN SOLUTION
        super().__init__()
        self.first = SAGEConv(example.x.shape[1], 32)
        self.second = SAGEConv(32, 32)
        self.head = MLP([32 + example.features.shape[1], 64, 1], norm=None)
        # END SOLUTION

    def forward(self, batch):
        # BEGIN SOLUTION
        h = self.first(batch.x, batch.edge_index).relu()
        h = self.second(h, batch.edge_index).relu()
        return self.head(torch.cat([h[: batch.batch_size], batch.features], dim=1))
        # END SOLUTION


YourGNN = check(YourGNN)

# %% [markdown]
# We train it briefly on the last fold, beside XGBoost with the same features. The `fanouts` are how
# many payments it reads for each entity, at each hop.

# %%
brief = TrainingSettings(most_steps=100, fanouts=(4, 1))
ladder = Ladder.of(
    table, last, pipeline.Settings(model="history", training=brief, seed=seed, device=device)
)
yours = ladder.fit(YourGNN)
scores = {
    "XGBoost with history": ladder.fit("history").test,
    "your GNN": yours.network_alone,
    "the two, blended": yours.test,
}
own_level, own_gain = ladder.compare(scores), ladder.compare(scores, "XGBoost with history")
for name in scores:
    print(f"{name:<22}AP {own_level[name].value:.3f}   gain {own_gain[name]:+.3f}")

# %% tags=["claims"]
assert own_level["your GNN"].value > 2 * level["row only"].value

# %% [markdown]
# This is one more try, on one fold and with no control, so a gain here does not change the
# verdict. Improve the design on the first fold's validation set, since later ones overlap the test
# periods: build the ladder on `folds[0]`, and give its `compare` `part="validation"`. Then give
# `Settings` your `model=YourGNN`, once, for all the folds and the shuffled control.
#
# ## Decide
#
# A budget is in money, and not in AP. A few large frauds can swing the money, so it needs an
# interval too, which we get by redrawing whole payers. It leaves out the luck of training. A table
# with no amounts gets 100 a payment.
#
# ### Stretch: what is it worth? (10 minutes)
# Each array has an entry per payment. `card` numbers its payer from 0, and `fraud` is 1 or 0. `old`
# and `new` are true where each model sends it for review. Return an array with, for each of the
# `num_cards` payers, the fraudulent amount that `new` stops less what `old` stops.


# %% tags=["exercise"]
def extra_saving_per_card(card, amount, fraud, old, new, num_cards):
    # HINT: Make the masks numbers before you subtract them. `np.bincount` takes weights.
    # BEGIN SOLUTION
    change = new.astype(int) - old.astype(int)
    return np.bincount(card, amount * fraud * change, minlength=num_cards)
    # END SOLUTION


extra_saving_per_card = check(extra_saving_per_card)

# %%
tested = assessment.climb  # the test rows of all the folds, with each model's scores
day, fraud = review_days(tested.table, tested.at), tested.column("label").to_numpy()
card = tested.column(payer).rank("dense").fill_null(0).to_numpy().astype(int)
amount = tested.column("amount").fill_null(0).clip(0).to_numpy() if mapping.amount else 100
sent = {name: reviewed(s, day, measured.review_capacity) for name, s in tested.scores.items()}
years, period = (np.ptp(day) + 1) / 365, "a year"
if not mapping.has_timestamps:
    years, period = 1, "in the test periods"

steps = {"history": "row only"}
steps |= dict.fromkeys(["graph aggregates", "embeddings", "temporal network"], baseline)
extra = {
    f"{new}, over {old}": extra_saving_per_card(
        card, amount, fraud, sent[old], sent[new], card.max() + 1
    )
    for new, old in steps.items()
}
worth = bootstrap(
    lambda drawn: {n: drawn @ each / years for n, each in extra.items()}, card.max() + 1
)

# %%
title = payments.title(
    "No graph model clearly saves money: each one's interval includes zero",
    "What each model adds, in money",
)
canvas, axes = plots.figure(title, height=2.7)
plots.intervals(axes, worth, f"extra money saved {period}", gains=True)
for text, each in zip(axes.texts, worth.values(), strict=True):
    text.set_text(f"{each.value:+,.0f}")
plots.show(canvas, f"{title}. An interval for each of four models.")

# %% tags=["claims"]
_, *by_graphs = worth.values()
assert all(each.low < 0 < each.high for each in by_graphs)

# %% [markdown]
# Set the top of each interval beside what that model would cost: a network to retrain, and a graph
# to keep fresh (lessons [13](13_serving.ipynb) and [14](14_real_time.ipynb)). If the cost is
# larger, even "cannot tell" is enough to decide on. Savings grow with a bank's volume while that
# cost hardly does.
#
# ## The week after
#
# Whichever model you keep, it then needs looking after. [The manual](../docs/your-week.md) walks
# through these commands.
#
# | When | `fraudlab` | Does |
# |---|---|---|
# | At each payment | `serve --live` | Scores it over HTTP |
# | Each day | `score --capacity`, `explain` | Chooses alerts, and writes their case files |
# | As chargebacks come | `label` | Records them, with their dates |
# | Each week | `monitor`, `train` | Looks for drift, and tries a new model |
# | For a case | `resolve`, `expand` | Finds one person's records, and a suspect's ring |
#
# Here we train on the first two thirds of the table, and pretend that the rest has arrived since.
# The monitor tries **review policies** on it. One ranks by **expected loss**, the score times the
# amount, since a small fraud can cost more to review than it takes. Then a new model is tested
# beside the old, on payments that neither has trained on.

# %%
quick = pipeline.Settings(model="history", seed=seed, device=device)
began = table.clock[len(table) * 2 // 3]
try:
    in_use = replace(pipeline.train(table.before(began), quick), history=table)
    watched = monitor(in_use)
    print(*(textwrap.fill(line, 98) for line in summary(watched)), sep="\n")
    policies = watched["savings"]["policies"] if watched["savings"] else []
    for each in policies:
        print(f"{each['saved']['value']:>9,.0f}  saved by reviewing {each['name']}")
    retrained = retrain(in_use, quick)
    print(f"\nRetraining gains {retrained.gain:+.3f} in AP, on {retrained.frauds} frauds.")
    print(f"Keep the {'new' if retrained.keep_new else 'old'} model.")
except FraudlabError as refusal:  # your table may be too short for this
    print(refusal)

# %% tags=["claims"]
nothing, by_score, *by_expected_loss = (each["saved"]["value"] for each in policies)
assert max(by_expected_loss) > by_score > nothing
assert retrained.new.trained_until < retrained.first

# %% [markdown]
# ## The assignment
#
# Answer the team lead on your own table, or on a new export from your instructor. The first command
# proposes a mapping. Edit it, and run the second:
#
# ```sh
# fraudlab assess export.csv --out report
# fraudlab assess export.csv --columns report/columns.toml --cases 30 --out report
# ```
#
# Hand in the mapping, the report and a one-page memo. The memo answers each warning, describes one
# fraud method from the case files, recommends what to build, and declares every run. No mark
# depends on what the verdict is.
#
# ## Which model for which data
#
# Ask where the evidence lies at the moment of scoring. [Performance](../docs/performance.md) has
# the figures behind this guide.
#
# | The evidence is in | Such as | Use |
# |---|---|---|
# | The card's or merchant's own past | Bursts; a terminal with known fraud | **History features** |
# | Something you can name about neighbours | Mules who pay mules | **Graph aggregates** |
# | Timing and amounts, two or more hops away | Laundering chains; slow rings | **A network** |
# | Links that the table lacks | One person with many accounts | **Entity resolution** first |
#
# - **Always start with history features.** On the public payment tables that we tried, no graph
#   model clearly added to them.
# - **Graph aggregates** often match a GNN, with no network to train.
# - **A network** does best when it learns from labels and reads payments up to the moment. Our
#   large gains are on simulated data. Self-supervised embeddings seldom added anything.
# - **Count your frauds.** A network needs hundreds. With a few dozen, collect labels first.
# - **Check that ids recur.** One that appears once joins nothing, and one that everybody shares
#   says little.
# - **Ask whether a score can wait.** In anti-money laundering, waiting for the day's end gained us
#   more than changing the model did.
#
# ## The answer
#
# Drop the columns that were written later, and build history features. Then follow the verdict.
# "Yes" earns a trial beside the present system. "No" says that a worthwhile gain would have shown.
# "Cannot tell" says to keep the baseline, and look again with more fraud. In each case, ask the
# vendor to beat your baseline on these folds, beside a shuffled control.
#
# ## When not to use this
#
# - **Your labels are your present system's alerts.** You then measure how well each model imitates
#   that system. Review a random sample of payments too.
# - **The graph is for investigators.** [Lesson 11](11_case_expansion.ipynb)'s case expansion can
#   pay for itself without raising any score.

# %% [markdown] tags=["quiz"]
# Q: The column `disputes` is each customer's total on the day of the export. The audit passes it,
#   and it raises AP in a test in time order. What do you do?
# - Keep it, since the test came after the training set
#   Why: Time order cannot help when the future is written into every row.
# - Keep it, since the audit found nothing wrong with it
#   Why: The audit cannot see when a column was written.
# + Drop it, or rebuild it as of each payment
#   Why: The total includes later disputes, perhaps of that very payment.
#
# Q: A vendor reports an AP of 0.10 for XGBoost on the row alone, and 0.70 for a GNN. What do you
#   ask for first?
# + XGBoost with history features, on the same folds
#   Why: History features may earn nearly all of that gain.
# - An interval for the gain of 0.60
#   Why: That would only confirm a gain over the wrong baseline.
# - The same comparison, with more seeds
#   Why: More seeds would repeat the wrong comparison.
#
# Q: The verdict is "cannot tell". A network would save between -3,000 and 5,000 a year more, and
#   cost 40,000 a year. What do you recommend?
# - Wait until the verdict is yes or no
#   Why: Every saving in the interval is far below the cost.
# - Build it, since the interval is mostly positive
#   Why: That is before the cost of 40,000.
# + Leave it, since even its best case does not pay
#   Why: A decision needs less than a verdict does.

# %% [markdown]
# ## Further reading
#
# - Le Borgne et al., *Fraud Detection Handbook*: validation on several folds in time order.
# - In the manual: [assessing a table](../docs/assess.md), and
#   [your own network](../docs/networks.md#your-own-network).

# %% [markdown] tags=["teaching"]
# ### Plan
# - Map it and audit it (6 minutes): A mapping says what a model may read, and only a person can
#   give the label delay. The audit mends what it can and reports it.
# - The leak that the audit cannot see (8 minutes): Ask of every column when it is written. A status
#   that never changes may have been joined on at export.
# - Fix the rule, then look (8 minutes): Test on several periods, and say what would convince you
#   before you see a result. There are three answers: yes, no and cannot tell.
# - Assess it (6 minutes): A graph model is credited only with what it adds to XGBoost with history
#   features.
# - Bring your own network (16 minutes): A PyG module of a dozen lines runs on any mapped table,
#   beside XGBoost with the same features.
# - Decide (4 minutes): Set the top of the saving's interval beside the model's yearly cost. That
#   can settle a decision even when the verdict is cannot tell.
# - The week after (5 minutes): Record labels as they come, rank alerts by expected loss, and keep
#   a retrained model only for a clear gain on payments that neither model has seen.
# - The assignment (3 minutes): Answer the team lead on a table that you have not seen, in one page.
#   No mark depends on what the verdict is.
# - Which model for which data (5 minutes): History features for an entity's own past, graph
#   aggregates for what you can name about its neighbours, and a network for patterns further away.
# - The answer (4 minutes): Drop the leaks, build history features and follow the verdict. Ask any
#   vendor to beat that baseline on the same folds.
# ### Misconceptions
# - *"The audit passed, so there is no leak."* It passes `card_status`, which was written after the
#   frauds that it predicts.
# - *"The interval includes zero, so the graph does not help."* It may include a worthwhile gain
#   too. The printed rule says no only when the intervals end below that gain.
# - *"My network gained on the last fold, so the answer is yes."* That is one more try on one
#   period, with no control.
# ### Discussion
# - Which columns in a table that you know are written after the event? *Listen for:* statuses,
#   running totals, corrected addresses and analysts' notes, and asking the table's owner.
# - A colleague runs ten seeds, and one says yes. What goes in the memo? *Listen for:* all ten runs,
#   that the rule allowed for one, and a fresh period as the next test.
# - After the assignment: what did the table hold? For a class, make one with
#   `online_export(load_bank(seed=1234))[0].write_csv("export.csv")`. *Listen for:* the leaks
#   `settlement` and `card_status`; and reshipping, in which bought cards order ordinary goods to a
#   few recruits' addresses. Its sign is an address with parcels from several cards new to it, and
#   gifts, lockers and house moves look similar.
# - How is the assignment marked? *Listen for:* each column kept or dropped for when it is written,
#   and a source for the label delay (15 marks); each warning answered, one check beyond the audit,
#   and no leak in the final run (20); gains over the baseline, with intervals, controls and folds
#   (20); one fraud method from three case files, with its innocent look-alike (15); a decision that
#   follows from verdict and cost, and keeps "cannot tell" apart from "no" (20); every run declared,
#   and no best of several seeds (10).
# ### What to cut
# - *The assignment*: set it as reading (3 minutes).
# - The exercise "a GNN for payments": type it together (6 minutes).
# - *Decide*: run it without discussing, and give its point with the answer (4 minutes).
