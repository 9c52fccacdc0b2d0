"""SBML's and PEtab's formulas as SymEngine's, whose symbols are the ids themselves."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise

import libsbml
import symengine as se
import sympy
from petab.v1.math import sympify_petab
from symengine import Basic, Symbol

from ridgewalk.problem import TIME
from ridgewalk.study.algebra import UNARY, number, power
from ridgewalk.study.faults import Fault, quote
from ridgewalk.study.symbolic import is_condition, maximum, minimum

RELATIONS = {"lt": se.Lt, "leq": se.Le, "gt": se.Gt, "geq": se.Ge, "eq": se.Eq, "neq": se.Ne}
CONNECTIVES: dict[str, Callable[..., Basic]] = {
    "and": se.And,
    "or": se.Or,
    "not": se.Not,
    "xor": lambda first, *rest: _either(first, CONNECTIVES["xor"](*rest)) if rest else first,
    "implies": lambda first, second: se.Or(se.Not(first), second),
}
RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan", "sech": "cosh", "csch": "sinh", "coth": "tanh"}
ARITHMETIC: dict[str, Callable[..., Basic]] = {
    "plus": se.Add,
    "times": se.Mul,
    "minus": lambda first, second=None: -first if second is None else first - second,
    "divide": lambda first, second: first / second,
    "power": lambda base, exponent: base if base == 0 and not exponent.is_Number else power(base, exponent),
    "root": lambda degree, x: power(x, 1 / degree),
    "log": lambda base, x: _apply("ln", [x]) / _apply("ln", [base]),
    "min": minimum,
    "max": maximum,
    "sign": lambda x: se.Piecewise((-1, x < 0), (1, x > 0), (0, True)),
    "arcsinh": lambda x: se.log(x + se.sqrt(x**2 + 1)),
    "arccosh": lambda x: se.log(x + se.sqrt(x**2 - 1)),
    "arctanh": lambda x: se.log((1 + x) / (1 - x)) / 2,
}
SBML_OPERATORS = {
    libsbml.AST_PLUS: "plus",
    libsbml.AST_MINUS: "minus",
    libsbml.AST_TIMES: "times",
    libsbml.AST_DIVIDE: "divide",
    libsbml.AST_POWER: "power",
    libsbml.AST_FUNCTION_DELAY: "delay",
    libsbml.AST_FUNCTION_RATE_OF: "rateOf",
}
SYMPY_NAMES = {
    **{"Add": "plus", "Mul": "times", "Pow": "power", "Equality": "eq", "Unequality": "neq"},
    **{"StrictLessThan": "lt", "LessThan": "leq", "StrictGreaterThan": "gt", "GreaterThan": "geq"},
    **{f"a{name}": f"arc{name}" for name in (*RECIPROCALS, "sinh", "cosh", "tanh")},
}


def as_number(expression: Basic) -> Basic:
    return se.Piecewise((1, expression), (0, True)) if is_condition(expression) else expression


def as_condition(expression: Basic) -> Basic:
    return expression if is_condition(expression) else se.Ne(expression, 0)


def constant(value: float) -> Basic:
    return number(value) if math.isfinite(value) else se.RealDouble(value)


def from_sbml(node: libsbml.ASTNode, model: libsbml.Model, local: Mapping[str, Basic]) -> Basic:
    """`local` are the names that hide the model's: a reaction's parameters or a function's arguments."""
    kind = node.getType()
    if kind == libsbml.AST_NAME:
        return local.get(node.getName(), Symbol(node.getName()))
    if kind == libsbml.AST_NAME_TIME:
        return TIME
    if kind in (libsbml.AST_CONSTANT_TRUE, libsbml.AST_CONSTANT_FALSE):
        return se.sympify(kind == libsbml.AST_CONSTANT_TRUE)
    if node.isNumber() or node.isConstant():
        return constant(node.getValue())
    operands = [from_sbml(node.getChild(index), model, local) for index in range(node.getNumChildren())]
    if kind != libsbml.AST_FUNCTION:
        return _apply(SBML_OPERATORS.get(kind) or node.getName(), operands)
    function = model.getFunctionDefinition(node.getName())
    if function is None or function.getBody() is None or function.getNumArguments() != len(operands):
        raise Fault(f"no function {quote(node.getName())} of {len(operands)} arguments is defined")
    names = [function.getArgument(index).getName() for index in range(len(operands))]
    return from_sbml(function.getBody(), model, dict(zip(names, operands, strict=True)))


@cache
def from_text(text: str) -> Basic:
    """A cell of a PEtab table. Most hold a number or an id, for which the library's parser is slow."""
    text = text.strip()
    if text.isidentifier() and text.casefold() not in ("time", "inf", "nan", "true", "false"):
        return Symbol(text)
    try:
        return constant(float(text))
    except ValueError:
        pass
    try:
        return as_number(from_sympy(sympify_petab(text, evaluate=False)))
    except (ValueError, TypeError) as error:
        raise Fault(f"cannot read the formula {quote(text)}: {error}") from None


def from_sympy(expression: sympy.Basic) -> Basic:
    if expression.is_Symbol:
        return TIME if expression.name == "time" else Symbol(expression.name)
    if expression in (sympy.true, sympy.false):
        return se.sympify(bool(expression))
    if not expression.args:
        return constant(float(expression))
    if expression.is_Piecewise:
        return _apply("piecewise", [from_sympy(part) for pair in expression.args for part in pair.args])
    name, operands = type(expression).__name__, [from_sympy(part) for part in expression.args]
    if name == "log":  # natural, unless a base follows
        return _apply("ln" if len(operands) == 1 else "log", operands[::-1])
    return _apply(SYMPY_NAMES.get(name, name.lower()), operands)


def _apply(name: str, operands: Sequence[Basic]) -> Basic:
    """By the names of MathML."""
    if name == "piecewise":
        pairs = [(as_number(v), as_condition(c)) for v, c in zip(operands[::2], operands[1::2], strict=False)]
        otherwise = as_number(operands[-1]) if len(operands) % 2 else se.RealDouble(math.nan)
        return se.Piecewise(*pairs, (otherwise, True))
    if name in CONNECTIVES:
        return CONNECTIVES[name](*map(as_condition, operands))
    values = [as_number(operand) for operand in operands]
    if name in RELATIONS:
        return se.And(*(RELATIONS[name](left, right) for left, right in pairwise(values)))
    if name in ARITHMETIC:
        return ARITHMETIC[name](*values)
    if name in RECIPROCALS:
        return 1 / _apply(RECIPROCALS[name], values)
    if name.removeprefix("arc") in RECIPROCALS:
        return _apply(f"arc{RECIPROCALS[name.removeprefix('arc')]}", [1 / values[0]])
    if name in UNARY:
        return UNARY[name][1](*values)
    raise Fault(f"the function `{name}` is not supported")


def _either(first: Basic, second: Basic) -> Basic:
    return se.Or(se.And(first, se.Not(second)), se.And(second, se.Not(first)))
