description: A drug is absorbed from the gut, and eliminated from the plasma.
time_unit: h

# With a prior a parameter is estimated. Without one it is a constant.
parameters:
  ka:     {scale: log, prior: {type: lognormal, median: 1.5, sigma: 0.5}}
  ke:     {scale: log, prior: {type: lognormal, median: 0.15, sigma: 0.5}}
  volume: {scale: log, prior: {type: lognormal, median: 30, sigma: 0.5}}
  sigma:  {scale: log, prior: {type: lognormal, median: 0.1, sigma: 1}}
  amount: {value: 100}

states:
  gut:    {initial: amount, rate: -ka*gut}
  plasma: {initial: 0, rate: ka*gut - ke*plasma}

observables:
  concentration: {formula: plasma/volume, transform: log, sd: sigma}

# Made-up measurements: a column for time, and one for each observable.
data: study.csv
