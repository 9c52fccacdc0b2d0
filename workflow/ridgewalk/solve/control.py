"""The rows and columns of the arrays through which a solve is steered."""

# The rows of `clock`, where a column is a lane: the stretch being crossed, then a row a switch that says
# whether it has passed, then a row a threshold that says whether it holds.
START, LENGTH, PASSED = range(3)

# The rows of `controls`. REACH is the relative change of each parameter per unit of its coordinate, which
# turns a state's tolerance into its sensitivities'.
PROGRESS, STEP, STEPS_LEFT, STEPS_TAKEN, TOLERANCE, REACH = range(6)
EARLIER_STEPS = 6  # those of other conditions and attempts, which must not sway this one
# The choice of method (see choice.py), and the fastest rate of relaxation that the stiff one last met.
STIFF_STEPS, CREDIT, RIVAL, PATIENCE, DUE, FASTEST = range(7, 13)
# The first of a row a state: the size below which the state's error is absolute. A row a state follows
# them, with the largest size that it has had, then one with the lowest floor that its errors have met.
FLOORS = 13
FIRST_PATIENCE = 24

# What STEPS_LEFT holds in a lane that has failed.
TOO_MANY_STEPS, BLEW_UP, SKIPPED, NEVER_STEADY, EARLY_DOSE, ENDLESS_EVENTS = range(-1, -7, -1)

# The columns of `functions`. The changes begin with those of the events.
DERIVE, BEGIN, CROSS, WATCH, GAPS, CHANGES = range(6)

# The columns of the schedule's `conditions`, `plans`, `queues` and `doses`, and the first of `stretches`.
OPENING, FIRST_STOP, LAST_STOP, OUTPUTS, STEADY_OUTPUT, FIRST_QUEUE, END_QUEUE = range(7)
OUTPUT, PERIOD = range(2)
LAG, FIRST_DOSE, END_DOSE = range(3)
CHANGE, AMOUNT = range(2)
KNOT, MIDPOINT, PACE = range(3)
NONE = -1
