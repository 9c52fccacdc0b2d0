description: A spiking neuron's voltage and recovery, with the values and design of Girolami and Calderhead (2011).

parameters:
  a: {value: 0.2, prior: {type: gamma, shape: 1, scale: 3}}
  b: {value: 0.2, prior: {type: gamma, shape: 1, scale: 3}}
  c: {value: 3, prior: {type: gamma, shape: 1, scale: 3}}

states:
  V: {initial: -1, rate: c*(V + R - V^3/3)}
  R: {initial: 1, rate: (a - V - b*R)/c}

observables:
  voltage: {formula: V, sd: 0.5}
  recovery: {formula: R, sd: 0.5}

simulate:
  times: {start: 0, stop: 20, count: 200}
