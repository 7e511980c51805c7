"""How a meter takes batches, wholly or not at all.

All that a meter knows is one immutable `_State`, and the counters that it names. An update builds
the next state beside the old one. The backend then adds to the counters and assigns the new state
in a single step, which neither an error nor Ctrl-C can split.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from gpueval import limits
from gpueval.backends.choice import choose_backend, scoped_backend
from gpueval.backends.protocol import Backend, Job, Skipped, Tally
from gpueval.flow.counting import Counting, naming_of
from gpueval.flow.faults import first_explained, refuse_cases_as_models, refuse_chunks
from gpueval.flow.ranking import check_ranked_count, private_copies
from gpueval.inputs.ambiguity import one_hot_axes, refuse_one_hot
from gpueval.inputs.containers import plain_array
from gpueval.inputs.memo import Memo
from gpueval.inputs.options import Options
from gpueval.inputs.problem import Problem, Request, known_plan, read_problem
from gpueval.inputs.slices import Slices
from gpueval.inputs.stack import BINARY, MULTICLASS, Rules, Stack
from gpueval.inputs.values import BadValues
from gpueval.results.naming import Naming
from gpueval.streaming.contents import Contents, total
from gpueval.streaming.kept import KeptRows
from gpueval.streaming.sliced import SlicedBatch, in_order, start_batch

_MERGED_SLICES = 4096  # batches with ids are added up once they hold so many tables
_MERGED_CELLS = 1 << 22  # or so many counts


class _Setup(NamedTuple):
    """What a meter has learnt of its batches' forms. It outlives a reset, as a CUDA graph must."""

    naming: Naming | None = None
    tallies: Mapping[tuple, Tally] = {}  # one for each place where batches are counted
    # For each plan and choice of backend that has had a batch: its rules, tally and backend.
    accepted: Memo[tuple[Rules, Tally, Backend]] | None = None
    request: Request | None = None  # under which the last of those plans was made
    home: Backend | None = None  # where batches were counted: a GPU, if any was


class _Turn(NamedTuple):
    """From the update `first` on, batches went to this tally."""

    tally: Tally | None
    first: int
    earlier: "_Turn | None"


class _State(NamedTuple):
    setup: _Setup
    updates: int = 0
    turn: _Turn = _Turn(None, 0, None)
    kept: Mapping[tuple, KeptRows] = {}  # by tally, rules and dtypes
    settled: Contents | None = None  # from a saved state, a merge, or batches with slices
    stale: bool = False  # the tallies still hold counts from before a restart
    batch: SlicedBatch | None = None  # the last with slices that is not yet in `settled`
    skipped: Skipped | None = None  # of those that are


class Intake:
    """A meter's batches so far.

    `keep` says to keep their scores too, for exact areas; `pooled`, that a micro average will rank
    all their columns as one.
    """

    def __init__(
        self, options: Options, counting: Counting, keep: bool, pooled: bool, backend: str | None
    ) -> None:
        self._options, self._counting, self._backend = options, counting, backend
        self._keep, self._pooled = keep, pooled
        self._state = _State(_Setup())

    @property
    def home(self) -> Backend | None:
        return self._state.setup.home

    def add(self, y_true: Any, y_pred: Any, sample_weight: Any, by: Any) -> None:
        state = self._cleared() if self._state.stale else self._state
        accepted, request = state.setup[2:4]
        if accepted and request and by is None:
            truth, pred = plain_array(y_true), plain_array(y_pred)
            weight = None if sample_weight is None else plain_array(sample_weight)
            if truth and pred and (weight or sample_weight is None):
                plan = known_plan(request, truth, pred, weight)
                found = accepted.get((plan, scoped_backend()))
                if plan is not None and found is not None:
                    rules, tally, backend = found
                    stacks = [plan.origin.stack(truth, pred, weight, rules)]
                    try:
                        return self._commit(state, tally, backend, stacks, stacks)
                    except BadValues:
                        pass  # the long way names the value
        return self._add_afresh(y_true, y_pred, sample_weight, by)

    def _commit(
        self,
        state: _State,
        tally: Tally,
        backend: Backend,
        counted: list[Stack],
        ranked: Sequence[Stack],
    ) -> None:
        """Goes on from `state` with one more batch, as it is counted and as it is ranked."""
        setup, updates, turn, kept, settled, _, _, _ = state
        if self._keep and ranked[0].samples:
            self._check_room(state, ranked[0])
            key = (tally, *[(s.rules, *[array.dtype for array in s.arrays]) for s in ranked])
            rows = kept.get(key) or KeptRows(backend, not self._options.batch_dims)
            kept = {**kept, key: rows.extended(ranked)}
        if turn.tally is not tally:
            turn = _Turn(tally, updates + 1, turn)
        # As `_State(...)`, in half the time.
        after = tuple.__new__(_State, (setup, updates + 1, turn, kept, settled, False, None, None))
        tally.add(counted, partial(setattr, self, "_state", after))

    def _check_room(self, state: _State, batch: Stack) -> None:
        rows = batch.samples + sum([kept.used for kept in state.kept.values()])
        rows += state.settled.kept_rows if state.settled else 0
        rows += state.batch.rows_so_far if state.batch else 0
        check_ranked_count(rows * (batch.rules.columns if self._pooled else 1))

    def _add_afresh(self, y_true: Any, y_pred: Any, sample_weight: Any, by: Any) -> None:
        if all(isinstance(given, list | tuple) and not given for given in (y_true, y_pred)):
            return  # an empty list has no shape to learn from
        problem = self._read(y_true, y_pred, sample_weight)
        backend = choose_backend(self._backend, problem.arrays)
        doubtful = [(stack, axes) for stack in problem.stacks if (axes := one_hot_axes(stack))]
        for stack, axes in doubtful:
            why = "Labels with an axis as long as there are classes may be one-hot. Flatten both"
            backend.refuse_capture(problem.arrays, why)
            refuse_one_hot(stack, axes, "y_pred")
        if by is not None:
            backend.refuse_capture(
                problem.arrays, "A meter with slices grows with each batch. Leave out by"
            )
            problem = problem.sliced(by, backend)
            refuse_chunks(problem, "A meter")
        jobs = self._counting_for(problem).jobs(problem)
        stacks = [stack for stack, _ in jobs]
        naming = self._continued(naming_of(problem, backend))
        state = self._state
        if naming is None:
            naming = naming_of(problem, backend)
            state = _State(_Setup(), state.updates)
        setup = state.setup._replace(
            naming=naming,
            home=backend if backend.device is not None else state.setup.home or backend,
        )
        # Scores are kept as they came, and not as they were made comparable with thresholds.
        ranked = [
            replace(s, pred=read.pred) for s, read in zip(stacks, problem.stacks, strict=True)
        ]
        try:
            if by is not None:
                return self._add_sliced(state._replace(setup=setup), problem, jobs, backend, ranked)
            key = (backend.name, backend.device, *(stack.models for stack in stacks))
            tally = setup.tallies.get(key) or backend.tally(jobs)
            accepted = Memo() if setup.accepted is None else setup.accepted
            request = Request(problem.options, self._counting.needs_scores, True, "y_pred")
            tallies = {**setup.tallies, key: tally}
            setup = setup._replace(tallies=tallies, accepted=accepted, request=request)
            self._commit(state._replace(setup=setup), tally, backend, stacks, ranked)
        except BadValues:
            raise first_explained(problem, stacks, self._counting.passed) from None
        # The next batch of this form is not read again, so nothing here may depend on values.
        by_form = None not in (problem.classes.values or ()) and not doubtful
        if problem.plan is not None and by_form and stacks[0].pred is problem.stacks[0].pred:
            accepted.keep((problem.plan, scoped_backend()), (stacks[0].rules, tally, backend))

    def _counting_for(self, problem: Problem) -> Counting:
        """With no matrix once the slices so far are more than one call would build it for."""
        state, slices = self._state, problem.slices
        if slices is None or self._counting.matrix or problem.options.task != MULTICLASS:
            return self._counting
        held = _settled_slices(state)  # ids that wait may all be among these
        if slices.cases:
            held += len(slices) + (state.batch.slices_so_far if state.batch else 0)
        if problem.model_count * held * problem.classes.size**2 <= limits.MATRIX_CELLS:
            return self._counting
        return replace(self._counting, matrix=False)

    def _add_sliced(
        self,
        state: _State,
        problem: Problem,
        jobs: list[Job],
        backend: Backend,
        ranked: list[Stack],
    ) -> None:
        kept, naming, update = [], state.setup.naming, state.updates + 1
        assert naming is not None and naming.slices is not None
        # Ids are joined only later, when a failure would take the earlier batches with it.
        if not naming.slices.cases and (earlier := _latest_slices(state)):
            naming.slices.check_sortable_with(earlier)
        if self._keep and ranked[0].samples:
            self._check_room(state, ranked[0])
            kept = private_copies(ranked, backend, not self._options.batch_dims)
        if not naming.slices.cases and self._should_settle(state, jobs):
            state = _with_batches_settled(state)
        batch = start_batch(problem, jobs, backend, naming, kept, update, state.batch)
        self._state = state._replace(updates=update, batch=batch)

    def _should_settle(self, state: _State, jobs: list[Job]) -> bool:
        """The same ids come again and again, so their tables are added up now and then.

        That goes over all the earlier tables and kept rows. Waiting until the new tables are as
        large as those keeps the whole cost in step with the rows.
        """
        if state.batch is None or (waiting := state.batch.slices_so_far) <= _settled_slices(state):
            return False
        cells = waiting * sum(
            stack.limbs * stack.models * math.prod(shape)
            for stack, wanted in jobs
            for shape in wanted.shapes(stack.rules).values()
        )
        if cells <= _MERGED_CELLS:
            return waiting > _MERGED_SLICES and not self._keep
        return state.settled is None or cells > state.settled.kept_rows

    def _read(self, y_true: Any, y_pred: Any, sample_weight: Any) -> Problem:
        """A batch, read with what earlier ones have shown of the classes and the models."""
        options, known = self._options, self._state.setup.naming if self._state.updates else None
        if known is not None:
            values: Any = known.classes.values
            if options.task == MULTICLASS and options.labels is None:
                options = options._replace(num_classes=known.classes.size)
            elif options.task == BINARY and None not in (values or ()):
                options = options._replace(labels=values or (0, 1))
            if isinstance(y_pred, Mapping) and (order := known.places_in(names := list(y_pred))):
                y_pred = {names[place]: y_pred[names[place]] for place in order}
        problem = read_problem(
            y_true, y_pred, sample_weight, options, ranks=self._counting.needs_scores, batch=True
        )
        refuse_chunks(problem, "A meter")
        refuse_cases_as_models(problem, "a meter")
        return problem

    def _continued(self, batch: Naming) -> Naming | None:
        """The naming once a batch is in; None if the meter is empty and the batch starts anew."""
        known = self._state.setup.naming
        if known is None:
            return None
        shapes = (batch.model_shape, known.model_shape)
        if shapes[0] == (*shapes[1], 1) or shapes[1] == (*shapes[0], 1):
            # In a batch of one, an axis of length 1 may be a column, a channel or a model.
            batch = replace(batch, model_shape=known.model_shape)
        try:
            return batch.merged(known)
        except ValueError:
            contents, skipped = self.read()
            if skipped is None and (contents is None or contents.is_empty):
                return None
            raise

    def restart(self, contents: Contents | None = None, home: Backend | None = None) -> None:
        """Go on from these contents, in the same device memory if it suits them."""
        setup = self._state.setup
        if contents is not None:
            suits = setup.naming is not None and setup.naming.same_axes(contents.naming)
            setup = setup if suits else _Setup(home=setup.home)
            setup = setup._replace(naming=contents.naming, home=home or setup.home)
        elif setup.naming is not None and setup.naming.classes.headers:
            unnamed = replace(setup.naming.classes, headers=None)
            setup = setup._replace(naming=replace(setup.naming, classes=unnamed))
        updates = 0 if contents is None else contents.updates
        self._state = _State(setup, updates, settled=contents, stale=True)
        self._cleared()

    def _cleared(self) -> _State:
        """Empties stale tallies. If that is interrupted, the next update or read does it again."""
        if self._state.stale:
            for tally in self._state.setup.tallies.values():
                tally.reset()
            self._state = self._state._replace(stale=False)
        return self._state

    def read(self) -> tuple[Contents | None, Skipped | None]:
        state = self._state = _with_batches_settled(self._cleared())
        parts, skipped, naming = [], state.skipped, state.setup.naming
        for tally in state.setup.tallies.values():
            assert naming is not None
            counts, bad = tally.read()
            kept = [rows.stacks() for key, rows in state.kept.items() if key[0] is tally]
            parts.append(Contents(naming, counts, kept, 0))
            if bad is not None:
                update = _update_number(state.turn, tally, bad.first_add)
                skipped = _both(bad._replace(first_add=update), skipped)
        parts += [state.settled] if state.settled else []
        if not parts:
            return None, skipped
        return replace(total(parts), updates=state.updates), skipped


def _settled_slices(state: _State) -> int:
    return len(state.settled.naming.slices or ()) if state.settled else 0


def _latest_slices(state: _State) -> Slices | None:
    batch = state.batch
    while batch is not None and not batch.naming.slices:
        batch = batch.earlier
    latest = batch or state.settled
    return latest.naming.slices if latest else None


def _with_batches_settled(state: _State) -> _State:
    if state.batch is None:
        return state
    parts, skipped = [state.settled] if state.settled else [], state.skipped
    for batch in in_order(state.batch):
        contents, bad = batch.contents()
        parts.append(contents)
        skipped = skipped if bad is None else _both(bad, skipped)
    return state._replace(settled=total(parts), batch=None, skipped=skipped)


def _both(skipped: Skipped, others: Skipped | None) -> Skipped:
    if others is None:
        return skipped
    first = min(skipped, others, key=lambda fault: fault.first_add)
    return first._replace(rows=skipped.rows + others.rows)


def _update_number(last: _Turn, tally: Tally, add: int) -> int:
    """The meter's number for a tally's batch number `add`."""
    spans, end = [], 0
    turn: _Turn | None = last
    while turn is not None:
        if turn.tally is tally:
            spans.append(range(turn.first, end))
        end, turn = turn.first, turn.earlier
    while len(spans) > 1 and add > len(spans[-1]):  # a graph's replays run on past the last span
        add -= len(spans.pop())
    return add + (spans[-1].start - 1 if spans else 0)
