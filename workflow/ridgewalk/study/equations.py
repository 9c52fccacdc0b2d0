"""The names of a study, and the Model that its expressions make."""

import math
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from lark import Tree
from symengine import Basic, Symbol

from ridgewalk.problem import OPTIONAL_COLUMNS, TIME, Correlation, Model, Observable, Parameter, State
from ridgewalk.study import limits
from ridgewalk.study.algebra import FUNCTIONS, MODEL_TOO_LARGE, Builder, number
from ridgewalk.study.expressions import names_in, parse
from ridgewalk.study.faults import Fault, Place, at, quote, suggest
from ridgewalk.study.schema import StudySpec

FIXED_COLUMNS = ("time", "observable", "value", "group", *OPTIONAL_COLUMNS)
DIMENSIONS = ("chain", "draw")


def covariate_symbol(name: str) -> Symbol:
    return Symbol(f"{name}.column" if name in FIXED_COLUMNS else name)


class Equations:
    """Parsed first, since they say which columns the data need; built once the inputs are read."""

    def __init__(self, spec: StudySpec) -> None:
        self.spec = spec
        self.parameters = _estimated(spec)
        self.declared = _declared(spec) | {"time", "pi"}
        self.trees: dict[Place, Tree] = {}
        for place, text in _texts(spec).items():
            with at(*place):
                self.trees[place] = parse(text)
        self.uses = {place: names_in(tree) for place, tree in self.trees.items()}
        self.definitions: dict[str, Place] = {name: ("definitions", name) for name in spec.definitions}
        # Each observable's undeclared names, with where they stand: columns of the data, or mistakes.
        self.columns = {
            name: self._undeclared([("observables", name, "formula"), ("observables", name, "sd")])
            for name in spec.observables
        }
        self.covariates = {name: place for used in self.columns.values() for name, place in used.items()}
        for name, place in self._undeclared(self.trees).items():
            if name not in self.covariates or spec.data is None:
                raise self.unknown(name, place)
        for name, place in self._undeclared(
            p for p in self.trees if p[0] in ("states", "correlations")
        ).items():
            raise self.unknown(name, place)

    @property
    def needs_time(self) -> bool:
        return bool(self.spec.states or self.spec.inputs) or any(
            "time" in used for used in self.uses.values()
        )

    def unknown(self, name: str, place: Place, columns: Iterable[str] = ()) -> Fault:
        if name in FUNCTIONS:
            remedy = f"call the function as {name}(...), or declare the name"
        elif name in self.spec.observables:
            remedy = "an observable cannot be used in an expression; give its formula a name in `definitions`"
        elif name in ("t", "T"):
            remedy = "did you mean 'time'?"
        else:
            advice = "declare it under `parameters`, `states`, `inputs` or `definitions`"
            remedy = suggest(name, [*sorted(self.declared), *(c for c in columns if c != name)], advice)
        return Fault(f"unknown name {quote(name)}; {remedy}", place)

    def model(self, inputs_at_start: Mapping[str, float]) -> Model:
        spec = self.spec
        fixed = {} if "pi" in _declared(spec) else {"pi": number(math.pi)}
        fixed |= {name: number(p.value) for name, p in spec.parameters.items() if p.value is not None}
        fixed |= {parameter.name: parameter.symbol for parameter in self.parameters}

        varying = {name: Symbol(name) for name in (*spec.states, *spec.inputs)} | {"time": TIME}
        covariates = {name: covariate_symbol(name) for name in sorted(self.covariates)}
        builder = self._resolve(fixed | varying | covariates, self.definitions, self.definitions)
        starts: dict[str, Place] = {name: ("states", name, "initial") for name in spec.states}
        at_start = {name: number(value) for name, value in {**inputs_at_start, "time": 0}.items()}
        start = self._resolve(fixed | at_start, self.definitions | starts, starts)
        size = 0

        def build(*place: str | int) -> Basic:
            nonlocal size
            with at(*place):
                expression = (start if place[-1] == "initial" else builder).value(self.trees[place])
                size += builder.measure(expression)[0]
                if size > limits.MODEL_SIZE:
                    raise Fault(MODEL_TOO_LARGE)
            return expression

        states = tuple(
            State(name, varying[name], build("states", name, "initial"), build("states", name, "rate"))
            for name in spec.states
        )
        observables = tuple(
            Observable(
                name, build("observables", name, "formula"), o.transform, build("observables", name, "sd")
            )
            for name, o in spec.observables.items()
        )
        correlations = tuple(
            Correlation(*self._pair(index), build("correlations", index, "coefficient"))
            for index in range(len(spec.correlations))
        )
        return Model(
            self.parameters,
            states,
            observables,
            inputs=tuple(varying[name] for name in spec.inputs),
            covariates=tuple(covariates.values()),
            correlations=correlations,
        )

    def _pair(self, index: int) -> tuple[int, int]:
        names = list(self.spec.observables)
        pair = self.spec.correlations[index].observables
        for name in pair:
            if name not in names:
                place = ("correlations", index, "observables")
                raise Fault(f"unknown observable {quote(name)}; {suggest(name, names)}", place)
        first, second = sorted(map(names.index, pair))
        return first, second

    def _reach(self, roots: Iterable[Place], sources: Mapping[str, Place]) -> list[Place]:
        """The roots, and every expression among `sources` that they depend on."""
        found = list(roots)
        seen = set(found)
        for place in found:
            fresh = [
                sources[name] for name in self.uses[place] if name in sources and sources[name] not in seen
            ]
            seen.update(fresh)
            found.extend(fresh)
        return found

    def _undeclared(self, roots: Iterable[Place]) -> dict[str, Place]:
        places = self._reach(roots, self.definitions)
        return {name: place for place in places for name in self.uses[place] if name not in self.declared}

    def _resolve(
        self, scope: dict[str, Basic], sources: Mapping[str, Place], wanted: Mapping[str, Place]
    ) -> Builder:
        """Add the wanted names to the scope, each after those that it uses."""
        graph = {
            str(place[1]): [name for name in self.uses[place] if name in sources]
            for place in self._reach(wanted.values(), sources)
        }
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise Fault(
                f"{cycle[0]} depends on itself ({' -> '.join(cycle[:20])}); break the cycle",
                sources[cycle[0]],
            ) from None
        builder = Builder(scope)
        for name in order:
            with at(*sources[name]):
                build = builder.build if name in self.definitions else builder.value
                scope[name] = build(self.trees[sources[name]])
        return builder


def _estimated(spec: StudySpec) -> tuple[Parameter, ...]:
    parameters = tuple(
        Parameter(name, Symbol(name), p.prior, p.scale) for name, p in spec.parameters.items() if p.prior
    )
    if not parameters:
        raise Fault("nothing is estimated; give at least one parameter a `prior`", ("parameters",))
    if len(parameters) > limits.ESTIMATED:
        raise Fault(f"{len(parameters)} are estimated; the limit is {limits.ESTIMATED}", ("parameters",))
    for parameter in parameters:
        if parameter.name in DIMENSIONS:
            raise Fault(
                "this name is a dimension of the posterior; choose another", ("parameters", parameter.name)
            )
    return parameters


def _declared(spec: StudySpec) -> set[str]:
    sections: dict[str, str] = {}
    for section in ("parameters", "inputs", "states", "definitions"):
        for name in getattr(spec, section):
            if sections.setdefault(name, section) != section:
                raise Fault(f"{quote(name)} is also under `{sections[name]}`; rename one", (section, name))
    return set(sections)


def _texts(spec: StudySpec) -> dict[Place, str]:
    texts: dict[Place, str] = {("definitions", name): text for name, text in spec.definitions.items()}
    for name, state in spec.states.items():
        texts["states", name, "initial"], texts["states", name, "rate"] = state.initial, state.rate
    for name, observable in spec.observables.items():
        texts["observables", name, "formula"] = observable.formula
        texts["observables", name, "sd"] = observable.sd
    for index, correlation in enumerate(spec.correlations):
        texts["correlations", index, "coefficient"] = correlation.coefficient
    return texts
