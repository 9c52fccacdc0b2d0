description: The data fix only t1 + t2^2, so the posterior is a curved ridge and the FIM is singular everywhere.

parameters:
  t1: {value: 0, prior: {type: normal, mean: 0, sd: 2}}
  t2: {value: 1, prior: {type: normal, mean: 0, sd: 2}}

observables:
  y: {formula: t1 + t2^2, sd: 2}

# Replicates: nothing depends on time.
simulate:
  times: {start: 0, stop: 0, count: 100}
