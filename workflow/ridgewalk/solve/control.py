"""The rows of the two arrays through which the solver steers an integrator. A column is a lane."""

# `clock`: the stretch being crossed, then a row a switch that says whether it has passed.
START, LENGTH, PASSED = range(3)

# `controls`. REACH is the relative change of each parameter per unit of its coordinate, which turns a
# state's tolerance into its sensitivities'.
PROGRESS, STEP, STEPS_LEFT, STEPS_TAKEN, TOLERANCE, REACH = range(6)
# The choice of method (see choice.py), and the largest rate of relaxation that the stiff one last met.
STIFF_STEPS, CREDIT, RIVAL, PATIENCE, DUE, FASTEST = range(6, 12)
# The first of a row a state: the size below which the state's error is absolute. A row a state follows
# them, with the largest size that it has had.
FLOORS = 12

# What STEPS_LEFT holds in a lane that has failed.
TOO_MANY_STEPS, BLEW_UP, SKIPPED = -1, -2, -3

FIRST_PATIENCE = 24
