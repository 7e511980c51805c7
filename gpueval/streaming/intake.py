"""How a meter takes batches, wholly or not at all.

All that a meter knows is one immutable `_State`, and the counters that it names. An update builds
the next state beside the old one. The backend then adds to the counters and assigns the new state
in a single step, which neither an error nor Ctrl-C can split.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from gpueval.backends.choice import CPU, choose_backend, scoped_backend
from gpueval.backends.protocol import Backend, Skipped
from gpueval.inputs.ambiguity import one_hot_axes, refuse_one_hot_counts
from gpueval.inputs.containers import check_column_order, plain_array
from gpueval.inputs.memo import Memo
from gpueval.inputs.options import Options
from gpueval.inputs.problem import Origin, Problem, read_problem
from gpueval.inputs.stack import BINARY, MULTICLASS, Rules, Stack
from gpueval.inputs.values import BadValues
from gpueval.results.naming import Naming
from gpueval.streaming.kept import KeptRows
from gpueval.streaming.lanes import Lane
from gpueval.streaming.state import Contents
from gpueval.verbs.counting import Counting, naming_of
from gpueval.verbs.faults import first_explained, refuse_chunks
from gpueval.verbs.ranking import check_ranked_count


class _Route(NamedTuple):
    """All that was decided for a batch, to be used again for batches of the same form."""

    origin: Origin
    rules: Rules
    lane: Lane


class _Setup(NamedTuple):
    """What a meter has learnt of its batches' forms. It outlives a reset, as a CUDA graph must."""

    naming: Naming | None
    lanes: dict[tuple, Lane]
    routes: Memo[_Route]  # only a cache, so it may change in place
    home: Backend | None = None  # where batches were counted: a GPU, if any was
    unchecked: bool = False  # a batch on a GPU had a shape that one-hot rows could have
    headers: list | None = None  # the columns of the latest frame of predictions


class _Turn(NamedTuple):
    """From the update `first` on, batches went to this lane on a GPU, or if None to the host."""

    lane: Lane | None
    first: int
    earlier: "_Turn | None"


class _State(NamedTuple):
    setup: _Setup
    updates: int
    turn: _Turn
    kept: dict[tuple, KeptRows]  # by lane, rules and dtypes
    adopted: Contents | None  # from a saved state or a merge
    stale: bool = False  # the lanes still hold counts from before a restart


_NO_TURN = _Turn(None, 0, None)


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
        self._state = _State(_Setup(None, {}, Memo()), 0, _NO_TURN, {}, None)

    @property
    def home(self) -> Backend | None:
        return self._state.setup.home

    def add(self, y_true: Any, y_pred: Any, sample_weight: Any) -> None:
        state = self._cleared() if self._state.stale else self._state
        truth, pred = plain_array(y_true), plain_array(y_pred)
        weight = None if sample_weight is None else plain_array(sample_weight)
        if truth is None or pred is None or (weight is None and sample_weight is not None):
            return self._add_afresh(y_true, y_pred, sample_weight)
        form = (truth.form(), pred.form(), weight and weight.form(), scoped_backend())
        route = state.setup.routes.get(form)
        if route is not None:
            origin, rules, lane = route
            stacks = [origin.stack(truth, pred, weight, rules)]
            try:
                return self._commit(state, lane, stacks, stacks)
            except BadValues:
                pass  # the long way names the value
        places = [array.place for array in (truth, pred, weight) if array is not None]
        return self._add_afresh(y_true, y_pred, sample_weight, form, places)

    def _commit(
        self, state: _State, lane: Lane, counted: list[Stack], ranked: Sequence[Stack]
    ) -> None:
        """Goes on from `state` with one more batch, as it is counted and as it is ranked."""
        setup, updates, turn, kept, adopted, _ = state
        backend = lane.backend
        if self._keep and ranked[0].samples:
            self._check_room(state, ranked[0])
            key = (lane, *[(s.rules, *[array.dtype for array in s.arrays]) for s in ranked])
            rows = kept.get(key) or KeptRows(backend, not self._options.batch_dims)
            kept = kept | {key: rows.extended(ranked)}
        on_gpu = None if backend is CPU else lane
        if turn.lane is not on_gpu:
            turn = _Turn(on_gpu, updates + 1, turn)
        # As `_State(...)`, in half the time.
        after = tuple.__new__(_State, (setup, updates + 1, turn, kept, adopted, False))
        backend.add_together(lane.counters, counted, partial(setattr, self, "_state", after))

    def _check_room(self, state: _State, batch: Stack) -> None:
        rows = batch.samples + sum([own.used for own in state.kept.values()])
        rows += state.adopted.kept_rows if state.adopted else 0
        check_ranked_count(rows * (batch.rules.columns if self._pooled else 1))

    def _add_afresh(
        self,
        y_true: Any,
        y_pred: Any,
        sample_weight: Any,
        form: tuple | None = None,
        places: list[str] | None = None,
    ) -> None:
        if all(isinstance(given, list | tuple) and not given for given in (y_true, y_pred)):
            return  # an empty list has no shape to learn from
        problem = self._read(y_true, y_pred, sample_weight)
        jobs = self._counting.jobs(problem)
        stacks = [stack for stack, _ in jobs]
        backend = choose_backend(self._backend, problem.arrays)
        state, naming = self._state, self._continued(naming_of(problem, backend))
        if naming is None:
            naming = naming_of(problem, backend)
            state = state._replace(setup=_Setup(naming, {}, Memo()), adopted=None)
        _, lanes, routes, home, unchecked, earlier = state.setup
        headers = problem.origins[0].pred.column.headers
        if headers and earlier and state.updates:
            check_column_order({"an earlier batch": earlier, "y_pred": headers})
        key = (backend.name, getattr(backend, "device", None), *(stack.models for stack in stacks))
        lane = lanes.get(key) or Lane(jobs, backend)
        doubtful = any(map(one_hot_axes, stacks))
        on_gpu = any(array.place == "gpu" for array in problem.arrays)
        home = home if home is not None and backend is CPU else backend
        unchecked |= doubtful and on_gpu
        setup = _Setup(naming, lanes | {key: lane}, routes, home, unchecked, headers or earlier)
        # Scores are kept as they came, and not as they were made comparable with thresholds.
        ranked = [replace(s, pred=own.pred) for s, own in zip(stacks, problem.stacks, strict=True)]
        try:
            self._commit(state._replace(setup=setup), lane, stacks, ranked)
        except BadValues:
            raise first_explained(problem, stacks, self._counting.passed) from None
        # A route skips the reading, so nothing in that may depend on the batch's values.
        by_form = None not in (problem.classes.values or ()) and (on_gpu or not doubtful)
        by_form &= stacks[0].pred is problem.stacks[0].pred and len(problem.model_shape) <= 1
        # Without CuPy, GPU tensors were copied to the host, and must be each time.
        if form is not None and by_form and places == [array.place for array in stacks[0].arrays]:
            routes.keep(form, _Route(problem.origins[0].emptied(), stacks[0].rules, lane))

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
            setup = setup if suits else _Setup(None, {}, Memo(), setup.home)
            setup = setup._replace(naming=contents.naming, home=home or setup.home)
        updates = 0 if contents is None else contents.updates
        self._state = _State(setup, updates, _NO_TURN, {}, contents, stale=True)
        self._cleared()

    def _cleared(self) -> _State:
        """Empties stale lanes. If that is interrupted, the next update or read does it again."""
        if self._state.stale:
            for lane in self._state.setup.lanes.values():
                lane.reset()
            self._state = self._state._replace(stale=False)
        return self._state

    def read(self) -> tuple[Contents | None, Skipped | None]:
        state = self._cleared()
        contents, skipped, naming = state.adopted, None, state.setup.naming
        for lane in state.setup.lanes.values():
            assert naming is not None
            counts, own = lane.read()
            if state.setup.unchecked:
                refuse_one_hot_counts(counts)
            kept = [rows.stacks() for key, rows in state.kept.items() if key[0] is lane]
            part = Contents(naming, counts, kept, 0)
            contents = part if contents is None else part + contents
            if own is not None:
                own = own._replace(first_add=_update_number(state.turn, lane, own.first_add))
                first = min((own, skipped or own), key=lambda fault: fault.first_add)
                skipped = first._replace(rows=own.rows + (skipped.rows if skipped else 0))
        return contents and replace(contents, updates=state.updates), skipped


def _update_number(last: _Turn, lane: Lane, add: int) -> int:
    """The meter's number for a lane's batch number `add`."""
    spans, end = [], 0
    turn: _Turn | None = last
    while turn is not None:
        if turn.lane is lane:
            spans.append(range(turn.first, end))
        end, turn = turn.first, turn.earlier
    while len(spans) > 1 and add > len(spans[-1]):  # a graph's replays run on past the last span
        add -= len(spans.pop())
    return add + (spans[-1].start - 1 if spans else 0)
