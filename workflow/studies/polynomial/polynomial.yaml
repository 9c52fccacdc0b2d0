description: A polynomial with normal priors and known noise, whose posterior is exactly normal and very thin.

parameters:
  c0: {value: 1, prior: {type: normal, mean: 0, sd: 3}}
  c1: {value: 1, prior: {type: normal, mean: 0, sd: 3}}
  c2: {value: 1, prior: {type: normal, mean: 0, sd: 3}}
  c3: {value: 1, prior: {type: normal, mean: 0, sd: 3}}
  c4: {value: 1, prior: {type: normal, mean: 0, sd: 3}}
  c5: {value: 1, prior: {type: normal, mean: 0, sd: 3}}
  c6: {value: 1, prior: {type: normal, mean: 0, sd: 3}}
  c7: {value: 1, prior: {type: normal, mean: 0, sd: 3}}

observables:
  y: {formula: c0 + c1*time + c2*time^2 + c3*time^3 + c4*time^4 + c5*time^5 + c6*time^6 + c7*time^7, sd: 0.05}

simulate:
  times: {start: 0, stop: 1, count: 30}
