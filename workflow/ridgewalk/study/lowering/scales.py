"""Find the sizes at which a state matters to the equations, however far below its own size they lie.

In x/(K + x) or x < K it must be accurate down to K. In x/(x + y) or log(x) it must be so at any size.
"""

from collections import defaultdict
from dataclasses import replace

from symengine import Add, Basic, E, Integer, log
from symengine.lib.symengine_wrapper import OneArgFunction

from ridgewalk.compile.program import is_reciprocal
from ridgewalk.problem import Model
from ridgewalk.study.symbolic import absolute, parts, terms_of


def find_scales(model: Model) -> Model:
    fixed = {*(parameter.symbol for parameter in model.parameters), *model.settings}
    states = {state.symbol for state in model.states} & model.moving
    gaps = [threshold.gap for threshold in model.thresholds]
    # Each argument, with the size of it that matters where it has no constant term.
    arguments: dict[tuple[Basic, int], None] = {(gap, 0): None for gap in gaps if gap.is_Add}
    for expression in (*(state.rate for state in model.states), *gaps):
        for part in parts(expression):
            if is_reciprocal(part) or isinstance(part, log):
                arguments[part.args[0], 0] = None
            elif isinstance(part, OneArgFunction) or (
                part.is_Pow and (part.args[0] == E or part.args[0].is_Add)
            ):
                arguments |= {(each, 1): None for each in part.args}

    scales: dict[Basic, dict[Basic, None]] = defaultdict(dict)
    for argument, unit in (pair for pair in arguments if pair[0].free_symbols & states):
        constant = Add(*(term for term in terms_of(argument) if term.free_symbols <= fixed))
        constant = Integer(unit) if constant == 0 else constant
        for term in terms_of(argument):
            state, *others = term.free_symbols - fixed or [None]
            if state in states and not others and (size := _size_at(term, state, constant)) is not None:
                scales[state][size] = None
    return replace(model, states=tuple(replace(s, scales=tuple(scales[s.symbol])) for s in model.states))


def _size_at(term: Basic, state: Basic, level: Basic) -> Basic | None:
    """The size of the state at which a product of its powers is as large as `level`. None for other terms."""
    if term == state or level == 0:
        return absolute(level)
    varying = [factor for factor in term.args if state in factor.free_symbols]
    if term.is_Mul and len(varying) == 1:
        return _size_at(varying[0], state, level * varying[0] / term)
    if term.is_Pow and varying == [term.args[0]]:
        # A root magnifies what lies below the level too.
        return _size_at(term.args[0], state, (absolute(level) / 1000) ** (1 / term.args[1]))
    return None
