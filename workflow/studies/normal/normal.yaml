description: The mean and sd of 30 normal draws, whose metric shrinks as the sd grows (Girolami and Calderhead 2011).

parameters:
  mu:    {value: 0,  prior: {type: normal, mean: 0, sd: 100}}
  sigma: {value: 10, prior: {type: normal, mean: 0, sd: 100, lower: 0}}

observables:
  y: {formula: mu, sd: sigma}

# Replicates: nothing depends on time.
simulate:
  times: {start: 0, stop: 0, count: 30}

perturbations:
  far: {mu: 5, sigma: 40}
