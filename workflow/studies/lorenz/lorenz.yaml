description: Lorenz's chaotic convection, started on its attractor, with all three states measured.

parameters:
  sigma: {value: 10, prior: {type: uniform, lower: 2, upper: 20}}
  rho:   {value: 28, prior: {type: uniform, lower: 10, upper: 50}}
  beta:  {value: 2.6666666666666665, prior: {type: uniform, lower: 0.5, upper: 6}}

states:
  x: {initial: -5, rate: sigma*(y - x)}
  y: {initial: -7, rate: x*(rho - z) - y}
  z: {initial: 20, rate: x*y - beta*z}

observables:
  x_seen: {formula: x, sd: 2}
  y_seen: {formula: y, sd: 2}
  z_seen: {formula: z, sd: 2}

simulate:
  times: {start: 0.25, stop: 8, count: 32}

samplers:
  smc: {tempering: horizon}
