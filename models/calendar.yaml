# What makes a meeting hold. One row is one meeting, or one occurrence of a series, in its original slot.
nodes:
  # Stands for all that is stable and unseen about a series, such as how much it matters. One-offs form one group.
  series: {type: group, optional: true}
  recurring: {type: binary, optional: true}
  organising: {type: binary, optional: true}

  # The plan. These are chosen together, and once for a whole series, so none is drawn as another's cause:
  # the effect of each is with the others as they were.
  weekday: {type: categorical, from: time.weekday, knob: true}
  meeting_time: {type: categorical, levels: [morning, afternoon, evening, night], from: time.part_of_day, knob: true}
  meeting_length: {type: ordinal, levels: [short, medium, long], knob: true, optional: true}
  notice: {type: ordinal, levels: [hours, days, weeks], knob: true, optional: true}
  has_guests: {type: binary, from: attendee_count.present, optional: true}
  attendee_count: {type: count, when: has_guests, knob: true, optional: true}

  # The day around it.
  meetings_before:
    type: count
    optional: true
    parents:
      - meeting_time     # the later it is, the more have gone before
  conflict_degree:
    type: count
    knob: true
    optional: true
    parents:
      - series           # people book over a series that they do not mind missing
      - meeting_time     # some hours are crowded
      - meeting_length   # a long meeting overlaps more
  buffer_time:
    type: positive
    from: buffer_minutes
    knob: true
    optional: true
    parents:
      - meetings_before  # a full day leaves short gaps
    shapes: {meetings_before: linear}

  attendance_rate:       # from an export, accepted invitations stand in for it
    type: proportion
    when: has_guests
    optional: true
    parents:
      - series           # some series are never missed
      - organising       # your own answer counts only when you are invited
      - weekday          # people are away more on some days
      - meeting_time     # early and late hours suit fewer people
      - meeting_length   # a long meeting is harder to fit in
      - notice           # at short notice people are taken
      - attendee_count   # in a crowd nobody is missed
      - conflict_degree  # what clashes for you often clashes for your colleagues
    shapes: {attendee_count: diminishing, conflict_degree: linear}
  rescheduled:
    type: binary
    optional: true
    parents:
      - series           # some series give way to anything
      - meeting_time     # an awkward hour gets changed
      - meeting_length   # a long meeting needs a long gap to move to
      - attendee_count   # more people can object, and more must agree
      - conflict_degree  # one of two clashing meetings must give way
    shapes: {attendee_count: linear, conflict_degree: linear}
  slipped:
    type: binary
    optional: true
    parents:
      - series           # some series are always put off
      - meeting_time     # a morning meeting can still slide within its day
      - meeting_length   # the next long gap is further off
      - attendee_count   # the more people, the likelier one is not ready
      - conflict_degree  # the loser of a clash is put off
    shapes: {attendee_count: linear, conflict_degree: linear}
  cancelled:
    type: binary
    optional: true
    parents:
      - series           # some series are held only when there is news
      - recurring        # an occurrence can be dropped, since another will come
      - meeting_time     # the end of the day is given up first
      - conflict_degree  # dropping a meeting ends a clash too
    shapes: {conflict_degree: linear}
  focus_quality:         # no export records this; it comes from lines that you add, on a scale of your own
    type: continuous
    optional: true
    parents:
      - series           # some series are absorbing
      - meeting_time     # alertness follows the clock
      - meeting_length   # attention wears off
      - meetings_before  # and so does the day's energy
      - buffer_time      # a break clears the head, and its first minutes do the most
    shapes: {buffer_time: diminishing}

utility: {attendance_rate: 1, rescheduled: -0.25}
