description: The culture of growth.yaml, but its own waste kills it. Fitted to these data, that model is wrong.
time_unit: h

parameters:
  rate:     {value: 0.8,  scale: log, prior: {type: lognormal, median: 1, sigma: 1}}
  capacity: {value: 10,   scale: log, prior: {type: lognormal, median: 10, sigma: 1}}
  x_init:   {value: 0.5,  scale: log, prior: {type: lognormal, median: 0.5, sigma: 1}}
  toxicity: {value: 0.02, scale: log, prior: {type: lognormal, median: 0.02, sigma: 1}}

states:
  x: {initial: x_init, rate: rate*x*(1 - x/capacity) - toxicity*waste*x}
  waste: {initial: 0, rate: x}

observables:
  y: {formula: x, sd: 0.5}

simulate:
  times: {start: 0.5, stop: 12, count: 24}
