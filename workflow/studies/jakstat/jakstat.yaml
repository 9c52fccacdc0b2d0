description: STAT5 cycles between cytoplasm and nucleus, driven by the active Epo receptor.
time_unit: min

parameters:
  k1:     {value: 2.0,  scale: log, prior: {type: lognormal, median: 1, sigma: 2}}
  k3:     {value: 0.12, scale: log, prior: {type: lognormal, median: 1, sigma: 2}}
  k4:     {value: 0.15, scale: log, prior: {type: lognormal, median: 1, sigma: 2}}
  k5:     {value: 0.6,  scale: log, prior: {type: lognormal, median: 1, sigma: 2}}
  x_init: {value: 2.0,  scale: log, prior: {type: lognormal, median: 1, sigma: 2}}
  v1:     {value: 0.65, scale: log, prior: {type: lognormal, median: 1, sigma: 2}}
  v2:     {value: 0.48, scale: log, prior: {type: lognormal, median: 1, sigma: 2}}
  sigma1: {value: 0.08, scale: log, prior: {type: lognormal, median: 0.1, sigma: 1}}
  sigma2: {value: 0.04, scale: log, prior: {type: lognormal, median: 0.1, sigma: 1}}

inputs:
  EpoR: {file: epor.csv, interpolation: linear}

states:
  x1: {initial: x_init, rate: -k1*x1*EpoR + k5*x5}
  x2: {initial: 0, rate: -x2^2 + k1*x1*EpoR}
  x3: {initial: 0, rate: -k3*x3 + x2^2/2}
  x4: {initial: 0, rate: -k4*x4 + k3*x3}
  x5: {initial: 0, rate: -k5*x5 + 2*k4*x4}

definitions:
  phosphorylated: x2 + 2*x3

observables:
  pSTAT: {formula: v1*phosphorylated, transform: log, sd: sigma1}
  tSTAT: {formula: v2*(x1 + phosphorylated), transform: log, sd: sigma2}

simulate:
  times: [2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 25, 30, 40, 50, 60]

perturbations:
  modified_k3: {k3: 1.2}

# What else could be measured: each hidden state, to within 10% above a background.
candidates:
  observables:
    x1: {formula: x1, sd: 0.005 + 0.1*x1}
    x2: {formula: x2, sd: 0.005 + 0.1*x2}
    x3: {formula: x3, sd: 0.005 + 0.1*x3}
    x4: {formula: x4, sd: 0.005 + 0.1*x4}
    x5: {formula: x5, sd: 0.005 + 0.1*x5}

# The budgets hold each of the slow samplers to a few seconds, so those end before they converge.
samplers:
  metropolis: {max_solves: 400000}
  adaptive: {max_solves: 400000}
  rama: {max_solves: 400000}
  fim_walk: {max_solves: 200000}
  mala: {max_solves: 200000}
  smmala:
  mmala: {max_solves: 60000}
  hmc: {max_solves: 200000}
  rmhmc: {max_solves: 200000}
  lmc:
  smc:
  auto:

joints: [[k3, k4], [k3, k5], [v1, v2], [sigma1, sigma2]]
