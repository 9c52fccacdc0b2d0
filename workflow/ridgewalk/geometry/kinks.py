"""Rates whose second-order sensitivities cannot be trusted."""

from symengine import LessThan, StrictLessThan

from ridgewalk.problem import MIDPOINT, TIME, Model


def kinked_states(model: Model) -> list[str]:
    """Those whose rate changes its branch at a moment that moves with the parameters, with no stop there.

    First-order sensitivities are continuous at such a kink. Second-order ones jump, and the solver misses it.
    """
    states, clocks = {state.symbol for state in model.states}, {TIME, *model.inputs}
    fixed = {*clocks, MIDPOINT, *(switch.passed for switch in model.switches)}

    def moves(symbols: set) -> bool:
        return bool(symbols & states or (symbols & clocks and symbols - fixed))

    return [
        state.name
        for state in model.states
        if any(moves(test.free_symbols) for test in state.rate.atoms(LessThan, StrictLessThan))
    ]
