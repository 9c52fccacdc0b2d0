description: Exponential decay seen only late, so the rate and the initial amount trade off along a ridge.

parameters:
  k1:     {value: 0.5, prior: {type: normal, mean: 0, sd: 2}}
  x_init: {value: 10,  prior: {type: normal, mean: 0, sd: 50, lower: 0}}
  sigma:  {value: 0.1, scale: log, prior: {type: lognormal, median: 0.1, sigma: 1}}

states:
  x: {initial: x_init, rate: -k1*x}

observables:
  y: {formula: x, transform: log, sd: sigma}

simulate:
  times: {start: 5, stop: 6, count: 21}

perturbations:
  far: {k1: 2.0, x_init: 1.0}

samplers: [metropolis, adaptive, rama, fim_walk, mala, smmala, mmala, hmc, rmhmc, lmc, smc, auto]

joints: [[k1, x_init]]
