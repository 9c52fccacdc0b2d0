description: The normal form of a Hopf bifurcation. It spirals into rest for mu < 0, and onto a cycle for mu > 0.

parameters:
  mu:     {value: 0.1, prior: {type: uniform, lower: -0.5, upper: 0.5}}
  omega:  {value: 1, scale: log, prior: {type: lognormal, median: 1, sigma: 0.5}}
  a:      {value: 1, scale: log, prior: {type: lognormal, median: 1, sigma: 1}}
  x_init: {value: 0.1, scale: log, prior: {type: lognormal, median: 0.1, sigma: 1}}

states:
  x: {initial: x_init, rate: mu*x - omega*y - a*x*(x^2 + y^2)}
  y: {initial: 0, rate: omega*x + mu*y - a*y*(x^2 + y^2)}

observables:
  x_seen: {formula: x, sd: 0.05}
  y_seen: {formula: y, sd: 0.05}

simulate:
  times: {start: 0.5, stop: 50, count: 100}
