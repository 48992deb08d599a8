nodes:
  g:
    type: group
    parents: []
  t:
    type: binary
    parents: []
    knob: true
  categorical:
    type: categorical
    parents:
    - t
  ordinal:
    type: ordinal
    parents:
    - t
  count:
    type: count
    parents:
    - t
  proportion:
    type: proportion
    parents:
    - t
  positive:
    type: positive
    parents:
    - t
  duration:
    type: duration
    parents:
    - t
    censored: open
  y:
    type: continuous
    parents:
    - g
    - t
    - count
    - proportion
    shapes:
      count: diminishing
    varying:
    - t
    priors:
      t:
        mean: 1
        sd: 2
