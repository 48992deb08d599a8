# What gets a task done. One row is one task that you added or were given. Times are in days.
nodes:
  # Stands for all that is stable and unseen about a line of work, such as how much it matters.
  project: {type: group, optional: true}
  tracker: {type: categorical, optional: true}
  weekend: {type: binary, from: time.weekend}
  own_idea: {type: binary, optional: true}
  recurring: {type: binary, optional: true}

  # How things stood. Both follow from when earlier tasks were closed.
  open_tasks: {type: count, history: true, optional: true}
  context_switches: {type: count, history: true, optional: true}

  task_size: {type: ordinal, levels: [small, medium, large], knob: true, optional: true}
  label_count: {type: count, optional: true}
  priority_level:
    type: categorical
    levels: [none, low, medium, high]
    knob: true
    optional: true
    parents:
      - project           # work that matters is marked urgent
      - tracker           # some trackers give every task a priority
      - own_idea          # people call urgent what they ask of others
      - task_size         # large tasks get a priority, small ones are just done
  has_due_date:
    type: binary
    from: due_date_proximity.present
    knob: true
    parents:
      - project           # some work runs on deadlines
      - recurring         # a routine always has a date
      - priority_level    # urgent tasks get one
  due_date_proximity:     # from adding the task to its due date
    type: positive
    when: has_due_date
    knob: true
    optional: true
    parents:
      - project           # each line of work has its pace
      - priority_level    # urgent tasks are due sooner
      - task_size         # large ones are given longer

  deferred:               # no export records this; a missed due date stands in
    type: binary
    when: has_due_date
    optional: true
    parents:
      - project           # some work always slips
      - task_size         # a large task is put off
      - priority_level    # an urgent one is not
      - due_date_proximity # a near date is easier to miss
      - open_tasks        # a long list crowds it out
  completed:              # within 30 days
    type: binary
    parents:
      - project           # some work always gets done
      - tracker           # a team's backlog is not a personal list
      - weekend           # weekend plans are wishes
      - own_idea          # someone is waiting for what they asked for
      - recurring         # routines get done
      - open_tasks        # a long list crowds it out
      - context_switches  # a scattered day adds tasks that are soon forgotten
      - task_size         # a large task is put off
      - label_count       # a task that was filed with care was meant
      - priority_level    # urgent tasks go first
      - has_due_date      # a date brings it back to mind
      - due_date_proximity # and a near one sooner
  # `completed` is this time cut at 30 days. They are two views of one fact, so neither is the other's parent.
  completion_time:
    type: duration
    censored: unfinished
    optional: true
    parents:
      - project           # each line of work has its pace
      - tracker           # a team's backlog moves more slowly
      - own_idea          # someone is waiting for what they asked for
      - recurring         # routines are quick
      - open_tasks        # it waits behind the others
      - task_size         # more to do
      - priority_level    # urgent tasks go first
      - has_due_date      # a date brings it back to mind
      - due_date_proximity # work fills the time it is given
  error_rate:             # no export records this; it comes from lines that you add
    type: proportion
    optional: true
    parents:
      - project           # some work is error-prone
      - context_switches  # each switch costs attention
      - task_size         # more to get wrong
      - has_due_date      # a deadline brings haste
      - due_date_proximity # and a near one more

utility: {completed: 1}
