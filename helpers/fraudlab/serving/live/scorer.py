"""The live scorer: the rules for repeats and late events, durability, and the daily rebuild."""

import gc
import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, Self
from weakref import WeakSet

import polars as pl

from fraudlab.datasets.labels import BEFORE, NOT_FACTS, TIME, relabelled
from fraudlab.errors import FraudlabError
from fraudlab.serving.live.core import CorePipeline, CoreState, Inputs
from fraudlab.serving.live.events import Cells, Event, clock_of
from fraudlab.serving.live.journal import DatabaseFault, Journal, ReusedId, Scored, UnknownId

log = logging.getLogger(__name__)
REST = 300  # seconds between two rebuilds that can wait
_open_scorers: WeakSet[LiveScorer] = WeakSet()
_collector_lock = threading.Lock()


class New(NamedTuple):
    """A payment that is in the state, and waits for its score."""

    event: Event
    inputs: Inputs
    stale: bool


class LiveScorer:
    """Scores events from memory, and acknowledges each only once it is in the database.

    `missed` holds events to add without scoring. With `wait`, a score waits for any rebuild that
    is due and is never stale, which suits a replay. With `promote`, the engine's model takes over a
    database that another was in charge of. Its methods may be called from any thread.
    """

    state: CoreState

    def __init__(
        self,
        engine: CorePipeline,
        database: Path | str,
        missed: pl.DataFrame | None = None,
        wait: bool = False,
        promote: bool = False,
    ) -> None:
        self.engine, self.wait, self.rebuilds = engine, wait, 0
        self._journal = Journal(Path(database), engine.schema)
        self._journal.open()
        self._lock, self._closed, self._unsaved = threading.Lock(), False, False
        self._builder = ThreadPoolExecutor(1, "rebuild")
        self._changes: deque[Callable[[CoreState], None]] | None = None  # during a rebuild
        try:
            in_charge = self._journal.model()
            if in_charge not in (None, engine.fingerprint) and not promote:
                raise FraudlabError(
                    f"Another model is in charge of {database} (fingerprint {in_charge:.12}, and "
                    f"this one's is {engine.fingerprint:.12}): open it with that model, or put "
                    "this one in charge with --promote (in Python, promote=True), or name a new "
                    "database."
                )
            if self._journal.newest() is None:
                self._journal.start_with(engine.history())
            if missed is not None and len(missed):
                engine.check(missed)
                self._journal.write_many(missed)
            self._newest = self._journal.newest()
            self._start_rebuild(self._newest or 0).result()
            _freeze_for(self)
        except BaseException:
            self.close()
            raise

    def score(self, raw: Any) -> Scored:
        """Score one raw payment and remember it. After an error, it has not been recorded."""
        if self.wait:
            self._catch_up(self.engine.read(raw))
        (answer,) = self.score_many([raw])
        if isinstance(answer, FraudlabError):
            raise answer
        return answer

    def score_many(self, raws: list[Any]) -> list[Scored | FraudlabError]:
        """Each one's answer or refusal, in turn. They share a call of XGBoost and of the disk.

        It never waits for a rebuild. If it raises, none has been recorded.
        """
        self._forget_unsaved()
        with self._lock:
            self._require_open()
            if self._unsaved:  # another thread has failed since the line above
                raise DatabaseFault("The database could not be written just now: try again.")
            answers: dict[int, Scored | FraudlabError] = {}
            with self._journal.transaction():
                new: dict[int, New] = {}
                for place, raw in enumerate(raws):
                    try:
                        event = self.engine.read(raw)
                        if any(each.event["id"] == event["id"] for each in new.values()):
                            answers, new = answers | self._answer(new), {}
                        known, answer = self._admit(event)
                    except DatabaseFault:
                        raise
                    except FraudlabError as refusal:
                        answers[place] = refusal
                        continue
                    if known is None:
                        new[place] = self._add(event)
                    else:
                        answers[place] = self._repeat(event, known, answer)
                answers |= self._answer(new)
            self._unsaved = False
            self._rebuild_if_due()
        return [answers[place] for place in range(len(raws))]

    def label(self, id: str | int, fraud: Any, time: Any = None) -> None:
        """Record or correct a label. Features read it from `time`, or after the label delay."""
        cells = Cells({"id": id, "fraud": fraud, "time": time})
        name, label = cells.id("id"), cells.label("fraud")
        with self._lock:
            self._require_open()
            known, answer = self._journal.find(name)
            if known is None:
                raise UnknownId(name)
            time = cells.label_time("time", self.engine.mapping, known)
            self._amend(known, label, time, answer)
            if time is None or self.state.reports:
                return
            # The first label with a time of its own needs a second index.
            rebuilding = self._start_rebuild(self._newest or 0)
        rebuilding.result()

    def rebuild(self, engine: CorePipeline | None = None) -> Future[None]:
        """Rebuild from the database while scoring goes on. With `engine`, change to that model."""
        if engine is not None and list(engine.schema.items()) != list(self.engine.schema.items()):
            raise FraudlabError("The new model reads other columns: give it a database of its own.")
        with self._lock:
            self._require_open()
            return self._start_rebuild(self._newest or 0, engine)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._builder.shutdown()
        with self._lock:
            self._journal.close()
        _thaw_after(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add(self, event: Event) -> New:
        new = New(event, self.state.inputs(event), self.state.is_stale(event))
        self._journal.write(event, Scored(None))  # first, as it is what may fail
        self._change(lambda state: state.add(event))
        self._newest, self._unsaved = self._now(event), True
        return new

    def _answer(self, new: dict[int, New]) -> dict[int, Scored]:
        scores = self.state.scores([each.inputs for each in new.values()]) if new else []
        answers = {
            each.event["id"]: Scored(score, False, each.stale)
            for each, score in zip(new.values(), scores, strict=True)
        }
        self._journal.write_answers(answers)
        return dict(zip(new, answers.values(), strict=True))

    def _repeat(self, event: Event, known: Event, answer: Scored) -> Scored:
        if answer.score is None and self._is_timely(event):
            answer = Scored(self.state.score(event), True, self.state.is_stale(event))
        # Only `label` withdraws a fraud, or restores it: a repeat may carry an old label.
        settled = 1 in (known["label"], known[BEFORE])
        self._amend(known, None if settled else event["label"], event.get(TIME), answer)
        self._unsaved = True
        return answer

    def _rebuild_if_due(self) -> None:
        """Only a snapshot must be rebuilt on time. A fast replay would otherwise never stop."""
        due = self.state.featurizer.reads_snapshots or monotonic() > self._rebuilt_at + REST
        now = self._newest or 0
        if due and self._rebuilding.done() and self.engine.period(now) != self._period:
            self._start_rebuild(now).add_done_callback(_report)

    def _forget_unsaved(self) -> None:
        """After a failed `score_many`, the state holds payments that the database does not."""
        if self._unsaved:
            with self._lock:
                if not self._unsaved:  # another thread's had only not finished
                    return
                self._newest = self._journal.newest()
            self.rebuild().result()
            self._unsaved = False

    def _require_open(self) -> None:
        if self._closed:
            raise FraudlabError("The scorer has been closed: open a new one on its database.")

    def _now(self, event: Event) -> float:
        clock = clock_of(event["time"])
        return clock if self._newest is None else max(clock, self._newest)

    def _admit(self, event: Event) -> tuple[Event | None, Scored]:
        """Refuse what breaks the rules. For a repeat, return the original and its answer."""
        self._require_open()
        known, answer = self._journal.find(event["id"])
        blank = dict.fromkeys(NOT_FACTS)
        if known is not None and known | blank != event | blank:
            raise ReusedId(event["id"])
        if known is None and not self._is_timely(event):
            side = "after" if self._now(event) != self._newest else "before"
            raise FraudlabError(
                f"Payment {event['id']!r} is dated {event['time']}, too long {side} the newest "
                "one: if that is right, reopen the scorer with what it has missed, or with a "
                "larger slack."
            )
        return known, answer

    def _is_timely(self, event: Event) -> bool:
        """The limit is the same both ways, so one wrong date cannot make punctual events late."""
        clock = clock_of(event["time"])
        return self._newest is None or abs(clock - self._newest) <= self.engine.slack

    def _amend(self, known: Event, label: int | None, time: float | None, answer: Scored) -> None:
        """An empty label takes none away."""
        amended = known if label is None else known | relabelled(known, label, time)
        self._journal.write(amended, answer)
        if label is not None and amended != known:
            self._change(lambda state: state.relabel(known, label, time))

    def _change(self, change: Callable[[CoreState], None]) -> None:
        change(self.state)
        if self._changes is not None:
            self._changes.append(change)

    def _catch_up(self, event: Event) -> None:
        self._forget_unsaved()
        with self._lock:
            self._admit(event)
            now = self._now(event)
            if self.engine.period(now) == self._period and not self.state.is_stale(event):
                return
            rebuilding = self._start_rebuild(now)
        rebuilding.result()

    def _start_rebuild(self, now: float, engine: CorePipeline | None = None) -> Future[None]:
        self._period, self._rebuilt_at = (engine or self.engine).period(now), monotonic()
        self._rebuilding = self._builder.submit(self._rebuild, now, engine)
        return self._rebuilding

    def _rebuild(self, now: float, engine: CorePipeline | None) -> None:
        """Build from a snapshot, apply what has changed since, and swap."""
        engine = engine or self.engine
        changes: deque[Callable[[CoreState], None]] = deque()
        try:
            with ExitStack() as reading:
                with self._lock:  # so that each change is in the snapshot or the queue, never both
                    snapshot = reading.enter_context(self._journal.snapshot())
                    self._changes = changes
                events = self._journal.read(snapshot)
            state = engine.build(events, now)
            for _ in range(3):  # most of the queue can be applied while scoring goes on
                for _ in range(len(changes)):
                    changes.popleft()(state)
            with self._lock:
                for change in changes:
                    change(state)
                self._journal.set_model(engine.fingerprint)  # before it gives any score
                old, self.state = self.state if self.rebuilds else None, state
                self.engine, self.rebuilds, self._changes = engine, self.rebuilds + 1, None
            if old is not None:
                old.release()
        finally:
            with self._lock:
                self._changes = None


def _freeze_for(scorer: LiveScorer) -> None:
    """Or the garbage collector pauses every thread now and then, to inspect the libraries' objects.

    A frozen object is still freed with its last reference, as a replaced state is, but a cycle is
    not. So freezing again, at each rebuild or for each further scorer, would pile up garbage.
    """
    with _collector_lock:
        if not _open_scorers:
            gc.unfreeze()  # after a scorer that was dropped without being closed
            gc.collect()
            gc.freeze()
        _open_scorers.add(scorer)


def _thaw_after(scorer: LiveScorer) -> None:
    with _collector_lock:
        if set(_open_scorers) == {scorer}:
            gc.unfreeze()
        _open_scorers.discard(scorer)


def _report(rebuild: Future[None]) -> None:
    if error := rebuild.exception():
        log.error("The rebuild failed, and scoring goes on without it", exc_info=error)
