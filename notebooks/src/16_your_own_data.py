# %% [markdown]
# # 16 · Your own data
#
# > "I run fraud for online orders. Here is an export from our warehouse. A vendor wants to sell us
# > a graph neural network. Should we build one, buy one, or leave it? I need a page by Friday."
#
# This is the capstone. Nobody has cleaned the table, and it holds a fraud method that no lesson has
# shown. We answer the team lead once together, and then you do it alone, against a marking guide.
#
# After this lesson you will be able to:
#
# - write a mapping for an export, and audit it;
# - find a leak that the audit misses, and measure what it would have cost;
# - climb the ladder on several folds, under a rule fixed beforehand;
# - turn the report into a decision, keeping "no" apart from "cannot tell".
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for the metrics, [lesson
# 06](06_embeddings_xgboost.ipynb) for the ladder and [lesson 12](12_explainability.ipynb) for case
# files. Nothing outside the core path is needed.
# **Time:** 70 minutes, with two minutes of computing. The assignment takes another half a day.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import textwrap
import tomllib
from dataclasses import astuple, replace

import numpy as np
import polars as pl

from fraudlab import plots
from fraudlab.assess import Settings, assess, report_page
from fraudlab.assess.audit import audit
from fraudlab.assess.folds import plan_folds
from fraudlab.evaluation.reviews import review_days
from fraudlab.assess.verdict import RULE, WORTHWHILE
from fraudlab.course import check
from fraudlab.datasets import Mapping, from_frame, load_bank, public
from fraudlab_support.online_shop import online_export
from fraudlab.datasets.proposal import propose_mapping
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import Estimate, bootstrap, compare, reviewed
from fraudlab.features import row_features
from fraudlab.graphs import plan_schedule
from fraudlab.hardware import describe_hardware
from fraudlab.models.xgboost import predict
from fraudlab.plots.pages import show_page

if rows < 150_000:
    print("Only some payments are online orders, so this lesson takes 150,000 rows.")
export, _ = online_export(load_bank(data, max(rows, 150_000), seed))
print(describe_hardware(device))
print(f"{export.height:,} orders, {export['is_fraud'].mean():.1%} of them marked as fraud")
export.row(0, named=True)

# %% [markdown]
# Each row is an online order, which is a payment with a delivery address. The team lead adds three
# facts that are not in the file. Fraud is reported within 14 days. The analysts can review two of
# these orders a day. A review costs about 5, in the amounts' currency.
#
# ## Say what the columns mean
#
# A **mapping** says which columns are the time and the label, which are the ids that become nodes
# (its `entities`), and which others a model may read. It is a short TOML file, described in [the
# manual](../docs/reading-files.md). `propose_mapping` drafts one from the table's names and values,
# as `fraudlab assess export.csv --out report` does when it is given none.

# %%
proposal = propose_mapping(export)
print(proposal)

# %% [markdown]
# Read it as you would a new colleague's work. It has left out `settlement`: an order is reversed
# *because* it was found to be fraud. It will not guess the label delay, which no file can reveal.
# We fill that in, accept the rest for now, and run the **audit**: a search for what would make any
# comparison of models on this table untrustworthy.

# %%
drafted = Mapping(**tomllib.loads(proposal), label_delay="14d")
audited = audit(from_frame(export, drafted))


def show_findings(findings):
    for finding in findings:
        print(textwrap.fill(f"{finding.severity}: {finding.message}", 98, subsequent_indent="    "))


show_findings(audited.findings)

# %% tags=["claims"]
assert "settlement" not in drafted.inputs
assert "card_status" in drafted.categorical
assert {"duplicates", "placeholder", "young_labels"} <= {each.kind for each in audited.findings}
assert not any(each.column == "card_status" for each in audited.findings)
assert not audited.blockers

# %% [markdown]
# Three things were mended, and each is reported. Rows exported twice would have looked like bursts.
# `UNKNOWN`, the address of every order with nothing to deliver, would have been a node joining most
# of the bank's cards. The last fortnight's labels say "legitimate" about fraud that nobody has
# reported yet. No finding is a **blocker**: a fault so grave that no comparison on the table should
# be believed. `fraudlab train` makes the same repairs, and a leak stops it.
#
# ## The leak that the audit cannot see
#
# The audit finds columns that are too good to be true. A column can come from the future and be
# only moderately good. The test for that is a question to whoever owns the table: *when is this
# cell written?* The data can tell you where to ask. A card's status should change during its life.
# If every order of a card shows the same status, the export has joined on today's.
#
# ### Exercise: does it ever change? (5 minutes)
# `frame` is a Polars frame, and `entity` and `column` name two of its columns, such as the card and
# its status. Return the share of the distinct entities that appear with more than one value of
# `column`.


# %% tags=["exercise"]
def share_that_ever_changes(frame, entity, column):
    # HINT: Group by the entity, count the column's values with `n_unique`, and compare with 1.
    # BEGIN SOLUTION
    values = frame.group_by(entity).agg(pl.col(column).n_unique())
    return (values[column] > 1).mean()
    # END SOLUTION


share_that_ever_changes = check(share_that_ever_changes)

# %%
changing = {name: share_that_ever_changes(export, "card_id", name) for name in drafted.categorical}
for name, share in changing.items():
    print(f"{name:<12} changes for {share:.0%} of cards")
export.group_by("card_status").agg(orders=pl.len(), fraud=pl.mean("is_fraud")).sort("card_status")

# %% [markdown]
# No card's status ever changes, and "replaced" cards go on placing orders. So this is the status
# on the day of the export, and a card is usually replaced *after* a fraud. Most of those cards'
# orders are legitimate, which is why the audit let the column pass.
#
# What would it have cost? We fit trees with the column and without it, on the first of the splits
# in time that the next section draws. They read only the row's own columns, so that no history
# feature can hide the leak's effect. Then we score the first model again as production would: when
# an order arrives, its card is always active.

# %%
table = audited.table
schedule = plan_schedule(table)
folds = plan_folds(table, schedule.first_snapshot, seed)
if len(folds) < 3:
    raise FraudlabError("This export has too little fraud for three folds: use a larger bank.")
split = folds[0]
in_test = pl.int_range(pl.len()) >= split.at[split.test][0]
status = pl.when(in_test).then(pl.lit("active", pl.Categorical)).otherwise("card_status")
in_production = table.with_rows(table.rows.with_columns(card_status=status))

leaky, live = row_features(table, split.at), row_features(in_production, split.at)
trees = split.fit(leaky, seed, device)
scored = {
    "with the column, as tested": predict(trees, leaky[split.test]),
    "with the column, in production": predict(trees, live[split.test]),
    "without it": split.test_scores(leaky.drop("^card_status.*$"), seed, device),
}

# %%
levels = compare(split.labels[split.test], scored, split.test_rows["card"])
canvas, axes = plots.figure(
    "The leak wins the test, and most of its gain is lost in production", height=2.4
)
plots.intervals(axes, levels, "average precision")
plots.show(canvas, "Three intervals. The leaky model leads as tested, and falls back in use.")

# %% tags=["claims"]
assert changing["card_status"] == 0
assert changing["trade"] > 0.5
as_tested, in_use, without = (level.value for level in levels.values())
assert as_tested > 1.1 * max(in_use, without)
assert in_use - without < (as_tested - without) / 2

# %% [markdown]
# The trees have learnt that an active card is a safe one, and in production every card is active.
# Testing in time order gave no protection, because the future was written into the rows themselves.
# A leak need not raise a score this visibly, so a modest score is no proof of a clean table. The
# column goes because of when it was written.

# %%
mapping = replace(drafted, categorical=["trade"])

# %% [markdown]
# ## More than one test
#
# One test period is one draw of the crews who happened to be at work. So we use three folds. Unlike
# lesson 01's, these are in time order: each has its own test period, and the trees are fitted again
# before it, as a team would fit them. The R-GCN trains once, on the initial window, and stays
# frozen. That window's rows get no embeddings, but the trees fit their labels too: an attack that
# came early may come again. Since a row's features depend only on its own past, they are computed
# once and serve every fold.

# %%
DAY = 86_400
parts = {"fitting": plots.LEGITIMATE, "validation": plots.SERIES[2], "test": plots.CARD}
canvas, axes = plots.figure(
    "Each fold learns from its past, across a gap of one label delay", height=2.6
)
start, first_snapshot = table.clock[0] / DAY, schedule.first_snapshot / DAY
axes.barh("R-GCN", first_snapshot - start, 0.6, start, color=plots.MERCHANT, label="initial window")
for number, fold in enumerate(folds, 1):
    for name, color in parts.items():
        days = table.clock.gather(fold.at[getattr(fold, name.replace("fitting", "training"))]) / DAY
        label = name if number == 1 else None
        axes.barh(f"fold {number}", days[-1] - days[0], 0.6, days[0], color=color, label=label)
axes.xaxis_date()
axes.tick_params("x", labelsize=8)
axes.invert_yaxis()
axes.set_xlabel("time")
canvas.legend(loc="outside lower center", ncols=4)
plots.show(
    canvas, "A timeline of three folds, each fitted, validated and tested later than the last."
)

# %% [markdown]
# ### Exercise: mind the gap (5 minutes)
# `clock` is an array of the rows' times, and a label arrives `delay` after its row. A model is
# first used at the time `used_from`. Return an array that is true for the rows that it may learn
# from: those at or after `start` whose label has arrived by then, or arrives at that very moment.
# Fitting starts with the table, and validation after the initial window.


# %% tags=["exercise"]
def may_learn_from(clock, start, used_from, delay):
    # HINT: A label arrives at `clock + delay`. Join two comparisons with `&`.
    # BEGIN SOLUTION
    return (clock >= start) & (clock + delay <= used_from)
    # END SOLUTION


may_learn_from = check(may_learn_from)

# %%
sound = []
for fold in folds:
    clock = table.clock.gather(fold.at).to_numpy()
    fitted = may_learn_from(clock, table.clock[0], clock[fold.validation][0], mapping.delay)
    validated = may_learn_from(clock, schedule.first_snapshot, clock[fold.test][0], mapping.delay)
    sound.append(bool(fitted[fold.training].all() and validated[fold.validation].all()))
print(f"Each fold learns only from labels that it could have had: {sound}")

# %% tags=["claims"]
assert sound == [True] * 3

# %% [markdown]
# ## Fix the rule, then look
#
# With seven rungs, three folds and several metrics, some comparison will favour a graph by chance.
# So we say now what would convince us. A gain can be luck in three ways:
#
# - **Which cards were tested.** The bootstrap covers this. It takes cards to be independent, which
#   one crew's victims are not, so a gain must also show in most folds.
# - **Which seed the trees had.** Lesson 06 found that this alone moves a model. Each rung is fitted
#   three times, its scores are averaged, and the spread between fits widens the interval.
# - **Which rung we chose.** Graph aggregates, embeddings and the temporal network are three tickets
#   in the lottery, so each interval is made wider again.
#
# "No" needs evidence too. An interval that includes zero may also include a gain worth having. So
# the **verdict** has three answers. In its rule, a payer is a card.

# %%
for line in RULE:
    print(textwrap.fill(line, 98, initial_indent="- ", subsequent_indent="  "))

# %% [markdown]
# ### Exercise: three answers (5 minutes)
# Write the heart of that rule, for one rung. Return "yes" if the `gain` is at least `worthwhile`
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
# ## Climb, and read the report
#
# `assess` audits the table, plans the folds and climbs lesson 06's ladder on each. Every rung gets
# the same trees and the same tuning, which is to choose their number on the validation rows. One
# rung is new: the [temporal network](../docs/networks.md#the-temporal-network) learns from labels,
# reads rows
# up to the moment, and is blended with the history rung. Its control reads random rows. The
# shell command `fraudlab assess` does the same, and you will use it for the assignment.

# %%
settings = Settings(review_capacity=2, review_cost=5, cases=3, seed=seed, device=device)
assessment = assess(export, mapping, settings)
ladder, evidence, verdict = assessment.ladder, assessment.ladder.evidence, assessment.verdict
for rung, gain in evidence.gains.items():
    alone = answer_for_gain(gain.value, gain.low, gain.high, WORTHWHILE)
    print(f"{rung:<17} over {evidence.baseline}: {gain:+.3f}   {alone}")
print(textwrap.fill(f"Verdict: {verdict.answer}. {verdict.reason}", 98))

# %% [markdown]
# The report appears below, though a Git host shows only its main chart. Read it in this order:
# the audit, the baseline, the gains, the control, the folds, and last the case files.

# %%
canvas, (left, right) = plots.figure(
    "History makes the climb, and a graph's gain is small beside it", 2, sharey=True
)
precision = {name: rung.average_precision for name, rung in reversed(ladder.rungs.items())}
plots.intervals(right, dict(reversed(evidence.gains.items())), "gain over history", gains=True)
plots.intervals(left, precision, "average precision")
right.axvline(WORTHWHILE, color=plots.LEGITIMATE, ls="--", lw=1, zorder=1, label="worthwhile")
right.legend(loc="lower left")
left.margins(x=0.1)
alt = "Average precision with intervals. History is far above row only, and the rest are near it."
show_page(report_page(assessment), canvas, alt, height=820)

# %% tags=["claims"]
assert verdict.answer != "yes"
assert evidence.baseline == "history"
climbed = precision["history"].value - precision["row only"].value
assert climbed > 0.2
assert all(abs(gain.value) < climbed / 4 for gain in evidence.gains.values())

# %% [markdown]
# History features make nearly all of the climb. They include each address's known fraud and
# whether this card has used it before, so they already hold what lies one hop away. The graph
# rungs are credited only with what lies further out, and the dashed line is what they had to clear.
# The temporal network's control is blended with history too, so whatever that gains comes from
# having two models. Only the distance between the two rungs is owed to the links.
#
# An average over folds can hide a gain that came from one period, or from one kind of order.

# %%
canvas, axes = plots.figure("The period matters more than the graph does", height=3)
for name in ("history", "graph aggregates", "embeddings", "temporal network"):
    axes.plot(["fold 1", "fold 2", "fold 3"], ladder.rungs[name].by_fold, "o-", label=name)
axes.set(xlabel="test period", ylabel="average precision")
canvas.legend(loc="outside right center")
plots.show(canvas, "Four lines over three folds. They rise and fall together.")
for name, subset in {"known": ladder.known, "unseen": ladder.unseen}.items():
    counts = f"{subset.rows:>7,} orders{subset.frauds:>5,} frauds"
    print(f"{name:<7}{counts}   temporal gain {subset.gains['temporal network']:+.3f}")

# %% tags=["claims"]
largest_gain = max(abs(gain.value) for gain in evidence.gains.values())
assert np.ptp(ladder.rungs["history"].by_fold) > largest_gain
assert ladder.unseen.frauds / ladder.unseen.rows > 3 * ladder.known.frauds / ladder.known.rows

# %% [markdown]
# Had each model been tested on a period of its own, the calendar would have picked the winner. The
# two printed lines split the orders by whether all their entities had been seen before the fold
# began. Fraud is far commoner among the unseen, which are the nodes that a graph knows least about.
#
# ## Decide
#
# A budget is in money, and not in average precision. The report's money column has no interval, and
# a few large frauds can swing it, so we give it one, by drawing whole cards as lesson 02's
# bootstrap did.
#
# ### Stretch: what is it worth? (10 minutes)
# Each array has an entry per order. `card` is a number from 0, `fraud` is 1 or 0, and `old` and
# `new` are true for the orders that each model sends for review. Both send equally many, so the
# cost of reviews cancels. Return, for each of the `num_cards` cards, the fraudulent amount that
# `new` stops less the fraudulent amount that `old` stops.


# %% tags=["exercise"]
def extra_saving_per_card(card, amount, fraud, old, new, num_cards):
    # HINT: Make the masks numbers before you subtract them. `np.bincount` takes weights.
    # BEGIN SOLUTION
    change = new.astype(int) - old.astype(int)
    return np.bincount(card, amount * fraud * change, minlength=num_cards)
    # END SOLUTION


extra_saving_per_card = check(extra_saving_per_card)

# %%
climb = assessment.climb
day = review_days(climb.table, climb.at)
card = climb.column("card").rank("dense").to_numpy().astype(int) - 1
amount, fraud = climb.column("amount").to_numpy(), climb.column("label").to_numpy()
sent = {
    name: reviewed(score, day, settings.review_capacity) for name, score in climb.scores.items()
}
years, extras = (np.ptp(day) + 1) / 365, {}
steps = [("row only", "history"), ("history", "embeddings"), ("history", "temporal network")]
for old, new in steps:
    extra = extra_saving_per_card(card, amount, fraud, sent[old], sent[new], card.max() + 1) / years
    extras[f"{new}, over {old}"] = extra
worth = bootstrap(lambda drawn: {name: drawn @ each for name, each in extras.items()}, len(extra))

# %%
canvas, axes = plots.figure("History is worth more than the graph is at its best", height=2.6)
thousands = {name: Estimate(*np.divide(astuple(each), 1_000)) for name, each in worth.items()}
plots.intervals(axes, thousands, "extra money saved a year, in thousands", gains=True)
plots.show(canvas, "Three intervals. Both networks' lie wholly below the saving of history.")
for name, each in worth.items():
    print(f"{name:<32}{each:+,.0f} a year")

# %% tags=["claims"]
saved = {name: rung.money_saved / years for name, rung in ladder.rungs.items()}
for (old, new), each in zip(steps, worth.values(), strict=True):
    assert abs(each.value - (saved[new] - saved[old])) < 0.5
by_history, *by_graphs = worth.values()
assert all(each.high < by_history.value for each in by_graphs)

# %% [markdown]
# Set the top of each network's interval beside what the graph would cost each year: a store for
# it, a network to retrain, and a service that keeps the graph fresh for scoring (lessons
# [13](13_serving.ipynb) and [14](14_real_time.ipynb) build one). If the cost is larger, even
# "cannot tell" is enough to decide on. Savings grow with a bank's volume while that cost hardly
# does, so the same small gain can be worthless here and valuable elsewhere.
#
# ## A table that we did not make
#
# The Fraud Detection Handbook's million payments are the other table for the assignment. Here is
# the first step, on its first three weeks. The whole assessment takes a few minutes.

# %%
if handbook := public.find("handbook"):
    draft = propose_mapping(pl.read_parquet(handbook, n_rows=200_000))
    print(draft)
else:
    print("To run this section: fraudlab data get handbook")

# %% tags=["claims"]
if handbook:
    assert "TX_FRAUD_SCENARIO" not in Mapping(**tomllib.loads(draft), label_delay="7d").inputs

# %% [markdown]
# ## The assignment
#
# Answer the team lead on a table that you have not seen: your own, the Handbook's (with a label
# delay of 7 days and a review capacity of 100), or this export from a new seed, which your
# instructor may give you:
#
# ```python
# online_export(load_bank(seed=1234))[0].write_csv("export.csv")
# ```
#
# Run the first command below, and it writes a proposed mapping to `report/columns.toml`. Edit that
# file, and then run the second, with your table's review capacity:
#
# ```sh
# fraudlab assess export.csv --out report
# fraudlab assess export.csv --columns report/columns.toml --review-capacity 2 --out report
# ```
#
# Hand in your mapping, `report.html`, `report.json`, and a memo of one page. The memo recommends
# what to build, says what would change your mind, and describes one fraud method that you found in
# the case files (`--cases 30` gives you more to read). Say how many assessments you ran, and why.
#
# ### Marking guide
#
# No mark depends on what the verdict is. Each line says what earns its marks, and then what earns
# none.
#
# - **Mapping, 15 marks.** Each column is kept or dropped for when it is written, and the label
#   delay has a source. None for handing in the proposal unread.
# - **Audit and leaks, 20.** Each warning is answered, and one check goes beyond the audit. None if
#   a leaking column reaches the final run.
# - **The ladder, 20.** Gains are over the best rung without a graph, with their intervals, the
#   control and the folds. None for comparing embeddings only with the row alone.
# - **The fraud, 15.** One method, from three or more case files, with its innocent look-alike and
#   the features that catch it. None if a score's reasons are offered as proof.
# - **The decision, 20.** It follows from the verdict, the capacity and the cost, and names what
#   would change it. None for "cannot tell" reported as "no", or as "promising".
# - **Candour, 10.** Every run is declared, and the command given reproduces the report. None for
#   the best of several seeds.
#
# <details><summary>For the marker, or once you have finished: what the tables hold</summary>
#
# The export's leaks are `settlement` and `card_status`. Its new method is *reshipping*: bought
# cards order ordinary goods to a few recruits' addresses, each used for some weeks. The sign is an
# address that receives parcels from several cards new to it. Gifts, lockers and house moves look
# similar. The second value that `online_export` returns is each row's method. In the Handbook's
# table, `TX_FRAUD_SCENARIO` is the leak.
#
# </details>
#
# ## The answer
#
# Leave it, for now. Take `settlement` and `card_status` out of any model, and build history
# features for cards, merchants and delivery addresses: they earn nearly all that the ladder earns.
# The graph has not shown a worthwhile gain on top of them.
#
# The memo must keep the verdicts "no" and "cannot tell" apart. "No" says that a worthwhile gain
# would have shown. "Cannot tell" says that this much fraud is too little to settle it, and invites
# another look in a year. Either way, ask the vendor to beat the history rung on these folds, with a
# shuffled-edge control beside it.
#
# ## When not to use this
#
# - **You have a few dozen frauds, or a few label delays of history.** The verdict will be "cannot
#   tell". Collect labels first.
# - **Your labels are your present system's alerts.** The ladder then measures how well each rung
#   imitates that system. Review a random sample of payments too.
# - **The links that matter are not in the table.** A "no" covers the entities that you mapped.
#   Shared identities need [lesson 07](07_entity_resolution.ipynb), and logins and transfers
#   [lesson 09](09_attention.ipynb).
# - **The graph is for investigators.** [Lesson 11](11_case_expansion.ipynb)'s case expansion can
#   pay for itself without raising any score.

# %% [markdown] tags=["quiz"]
# Q: An export has a column `disputes`, each customer's total on the day of the export. The audit
#   passes it, and it raises average precision in a test in time order. What do you do?
# - Keep it, since the test was on later rows than the fit
#   Why: A test in time order cannot help when the future is written into every row.
# - Keep it, since the audit found nothing wrong with it
#   Why: The audit finds blatant leaks. It cannot see when a column was written.
# + Drop it, or rebuild it as it stood at each payment
#   Why: The total includes disputes that came later, perhaps of that very payment.
#
# Q: Embeddings gain 0.01 over history, with an interval from -0.02 to 0.04. A gain of 0.02 would be
#   worthwhile. What is the answer for this rung?
# - No, since the interval includes zero
#   Why: "No" needs the whole interval below 0.02.
# + Cannot tell, since it includes 0 and 0.02
#   Why: The test fits both no gain and a worthwhile one.
# - Yes, since the interval reaches beyond 0.02
#   Why: It also reaches below zero. "Yes" needs an interval above it.
#
# Q: A vendor reports an average precision of 0.10 for trees on the row alone, and 0.70 for a graph
#   network. What do you ask for first?
# + Trees with history features, on the same folds
#   Why: History features may earn nearly all of that climb with no graph.
# - An interval for the gain of 0.60 over the trees
#   Why: That would only confirm a large gain over the wrong baseline.
# - The same comparison, repeated with more seeds
#   Why: More seeds would repeat the comparison with the wrong baseline.
#
# Q: The verdict is "cannot tell". The graph's extra saving is 1,000 a year, with an interval from
#   -3,000 to 5,000, and running it would cost 40,000 a year. What do you recommend?
# - Wait to decide until the verdict is yes or no
#   Why: Every saving in the interval is far below the cost, so waiting is unlikely to change the
#   choice.
# - Build it, since the estimated saving is positive
#   Why: It is positive before the cost of 40,000.
# + Leave it, since even its best case does not pay
#   Why: A decision needs less than a verdict does.

# %% [markdown]
# ## Further reading
#
# - Le Borgne et al., *Fraud Detection Handbook*: the public table, and validation on several folds
#   in time order.
# - [Assessing a table](../docs/assess.md), in the manual: every option, and each field of
#   `report.json`.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Say what the columns mean (12 minutes): A mapping says what a model may read, and only a person
#   can give the label delay. The audit mends what it can and reports it.
# - The leak that the audit cannot see (15 minutes): Ask of every column when it is written. A
#   status joined on at export wins a test in time order, and most of its gain is lost in
#   production.
# - More than one test (9 minutes): Test on several periods in turn. Each fold learns only from
#   labels that had arrived before its test began.
# - Fix the rule, then look (10 minutes): Say what would convince you before you see a result. There
#   are three answers: yes, no and cannot tell.
# - Climb, and read the report (8 minutes): History features make nearly all of the climb. The graph
#   is credited only with what it adds to them.
# - Decide (4 minutes): Set the top of the saving's interval beside the graph's yearly cost. That
#   can settle a decision even when the verdict is cannot tell.
# - A table that we did not make (2 minutes): The same first step works on a public table, where the
#   proposal also leaves out a column that gives the label away.
# - The assignment (4 minutes): Answer the team lead on a table that you have not seen, in one page.
#   No mark depends on what the verdict is.
# - The answer (6 minutes): Drop the leaks and build history features. Ask any vendor to beat that
#   rung on the same folds, with a shuffled-edge control.
# ### Misconceptions
# - *"The audit passed, so there is no leak."* It passes `card_status`. The first chart shows most
#   of that column's gain going away in production.
# - *"The interval includes zero, so the graph does not help."* It may include a worthwhile gain
#   too. The printed rule says no only when the intervals end below that gain.
# - *"One test period is enough."* In the chart by fold, the history rung moves more between periods
#   than any graph rung gains over it.
# ### Discussion
# - Which columns in a table that you know are written after the event? *Listen for:* statuses,
#   running totals, corrected addresses and analysts' notes, and asking the table's owner when each
#   is written.
# - A colleague runs ten seeds, and one says yes. What goes in the memo? *Listen for:* all ten runs,
#   that the rule allowed for one, and a fresh period as the next test.
# ### What to cut
# - *A table that we did not make*, and *The assignment*: set them as reading (6 minutes).
# - The *mind the gap* exercise: run it without discussing (5 minutes).
# - *Decide*: run without discussing, and give its point with the answer (4 minutes).
