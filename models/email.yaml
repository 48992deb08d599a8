# What brings a reply to a mail. One row is one mail that you sent.
nodes:
  # Stands for all that is stable and unseen about a person, such as how warm they are.
  contact: {type: group, first_action: send_to_new_contact}
  recipient_type: {type: categorical, optional: true}
  weekend: {type: binary, from: time.weekend}

  # Where the conversation stood. Each of these follows from earlier replies and silences.
  answering: {type: binary, from: action.send_reply, history: true}
  followup_count: {type: count, from: prior_touches, history: true, optional: true}
  in_touch: {type: binary, from: days_since_last_contact.present, history: true}

  time_since_last:
    type: positive
    from: days_since_last_contact
    when: in_touch
    knob: true
    optional: true
    parents:
      - followup_count  # a follow-up comes sooner than a fresh topic
      - answering       # and an answer sooner still
  send_time:
    type: categorical
    levels: [morning, afternoon, evening, night]
    from: time.part_of_day
    knob: true
    parents:
      - contact         # people write first to those they like writing to
      - recipient_type  # colleagues get mail in office hours
      - answering       # an answer goes out when the question comes in
  subject_style: {type: categorical, knob: true, optional: true}
  mail_length:
    type: ordinal
    levels: [short, medium, long]
    knob: true
    optional: true
    parents:
      - answering       # answers are shorter
  asks_question:
    type: binary
    knob: true
    optional: true
    parents:
      - answering       # an answer often closes the matter

  opened:               # no export records this; it comes from lines that you add
    type: binary
    optional: true
    parents:
      - contact         # some people open everything
      - subject_style   # the subject is all they see beforehand
  reply_received:
    type: binary
    parents:
      - contact         # some people always answer
      - recipient_type  # colleagues owe an answer, strangers do not
      - weekend         # mail waits, and sinks
      - answering       # a live conversation goes on, or has just been closed
      - followup_count  # each further reminder changes less than the one before
      - in_touch        # a first mail is unlike the rest
      - time_since_last # too soon annoys, too late is forgotten
      - send_time       # sets the mail's place in the inbox
      - mail_length     # a long mail is put off
      - asks_question   # a question calls for an answer
      - opened          # unread mail gets none
    shapes: {followup_count: diminishing}
    varying: [send_time]
  reply_delay_hours:
    type: duration
    when: reply_received
    optional: true
    parents:
      - contact         # some people answer at once
      - send_time       # evening mail waits for the morning
      - weekend         # and weekend mail for Monday

utility: {reply_received: 1}
