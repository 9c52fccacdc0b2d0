"""Failures that the user can mend, shown without a traceback."""


class RidgewalkError(Exception):
    """The message names the cause and the remedy."""


class StudyError(RidgewalkError):
    """A study, one of its tables or the configuration is wrong. The message names the file and the place."""


class SolveError(RidgewalkError):
    """The model cannot be evaluated at a point that the user asked for."""
