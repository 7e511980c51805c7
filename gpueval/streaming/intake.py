"""How a meter takes batches: it reads each form of batch once, and remembers the way."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from gpueval.backends.choice import choose_backend, scoped_backend
from gpueval.backends.protocol import Skipped
from gpueval.inputs.containers import plain_array
from gpueval.inputs.memo import Memo
from gpueval.inputs.options import Options
from gpueval.inputs.problem import Origin, Problem, read_problem
from gpueval.inputs.stack import BINARY, MULTICLASS, Rules
from gpueval.results.naming import Naming
from gpueval.streaming.lanes import BadStack, Lane
from gpueval.streaming.state import Contents
from gpueval.verbs.counting import Counting, naming_of
from gpueval.verbs.faults import explained, refuse_chunks


class _Route(NamedTuple):
    """All that was decided for a batch, to be used again for batches of the same form."""

    origin: Origin
    rules: Rules
    lane: Lane


class Intake:
    """`keep`: also keep the scores, for exact areas."""

    def __init__(
        self, options: Options, counting: Counting, keep: bool, backend: str | None
    ) -> None:
        self._options, self._counting, self._keep, self._backend = options, counting, keep, backend
        self._lanes: dict[tuple, Lane] = {}
        self._routes: Memo[_Route] = Memo()
        self._naming: Naming | None = None  # outlives a reset, as the lanes do
        self._adopted: Contents | None = None
        self._updates = 0

    def add(self, y_true: Any, y_pred: Any, sample_weight: Any) -> None:
        truth, pred = plain_array(y_true), plain_array(y_pred)
        weight = None if sample_weight is None else plain_array(sample_weight)
        if truth is None or pred is None or (weight is None and sample_weight is not None):
            return self._add_afresh(y_true, y_pred, sample_weight)
        form = (truth.form(), pred.form(), weight and weight.form(), scoped_backend())
        route = self._routes.get(form)
        if route is not None:
            origin, rules, lane = route
            try:
                lane.add([origin.stack(truth, pred, weight, rules)], self._updates + 1)
                self._updates += 1
                return None
            except BadStack:
                pass  # the long way names the value
        places = [array.place for array in (truth, pred, weight) if array is not None]
        return self._add_afresh(y_true, y_pred, sample_weight, form, places)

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
        naming = self._continued(naming_of(problem, backend))
        key = (backend.name, getattr(backend, "device", None), *(stack.models for stack in stacks))
        lane = self._lanes.get(key) if naming else None
        lane = lane or Lane(jobs, backend, self._keep, not self._options.batch_dims)
        try:
            lane.add(stacks, self._updates + 1)
        except BadStack as bad:
            raise explained(problem, bad.args[0], stacks[bad.args[0]]) from None
        if naming is None:
            self._forget_forms()
        self._lanes[key] = lane
        self._naming = naming or naming_of(problem, backend)
        self._updates += 1
        as_given = stacks[0].pred is problem.stacks[0].pred and len(problem.model_shape) <= 1
        # Without CuPy, GPU tensors were copied to the host, and must be each time.
        as_given &= places == [array.place for array in stacks[0].arrays]
        if form is not None and as_given and None not in (problem.classes.values or ()):
            self._routes.keep(form, _Route(problem.origins[0].emptied(), stacks[0].rules, lane))

    def _read(self, y_true: Any, y_pred: Any, sample_weight: Any) -> Problem:
        """A batch, read with what earlier ones have shown of the classes and the models."""
        options, known = self._options, self._naming if self._updates else None
        if known is not None:
            values: Any = known.classes.values
            if options.task == MULTICLASS and options.labels is None:
                options = options._replace(num_classes=known.classes.size)
            elif options.task == BINARY and None not in (values or ()):
                options = options._replace(labels=values or (0, 1))
            if isinstance(y_pred, Mapping) and set(y_pred) == set(known.models or ()):
                y_pred = {name: y_pred[name] for name in known.models or ()}
        problem = read_problem(
            y_true, y_pred, sample_weight, options, ranks=self._counting.needs_scores, batch=True
        )
        refuse_chunks(problem, "A meter")
        return problem

    def _continued(self, batch: Naming) -> Naming | None:
        """The naming once a batch is in; None if the meter is empty and the batch starts anew."""
        known = self._naming
        if known is None:
            return None
        unnamed = not (batch.models or known.models)
        if unnamed and {batch.model_shape, known.model_shape} == {(), (1,)}:
            # A lone row shaped (1, 1) may be a column or a model.
            batch = replace(batch, model_shape=known.model_shape)
        try:
            return batch.merged(known)
        except ValueError:
            contents, skipped = self.read()
            if skipped is None and (contents is None or contents.is_empty):
                return None
            raise

    def _forget_forms(self) -> None:
        self._lanes.clear()
        self._routes.clear()
        self._adopted = None

    def restart(self, contents: Contents | None = None) -> None:
        """Go on from these contents, in the same device memory if it suits them."""
        for lane in self._lanes.values():
            lane.reset()
        self._adopted, self._updates = None, 0
        if contents is not None:
            naming = self._continued(contents.naming)
            if naming is None or naming.classes != contents.naming.classes:
                self._forget_forms()
            self._naming, self._adopted, self._updates = contents.naming, contents, contents.updates

    def read(self) -> tuple[Contents | None, Skipped | None]:
        contents, skipped = self._adopted, None
        for lane in self._lanes.values():
            assert self._naming is not None
            counts, kept, own = lane.read()
            part = Contents(self._naming, counts, kept, 0)
            contents = part if contents is None else part + contents
            if own is not None:
                first = min((own, skipped or own), key=lambda fault: fault.first_add)
                skipped = first._replace(rows=own.rows + (skipped.rows if skipped else 0))
        return contents and replace(contents, updates=self._updates), skipped
