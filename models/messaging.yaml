# What brings a response in a chat. One row is one burst of your messages.
nodes:
  # The person or the group. Stands for all that is stable and unseen about them.
  contact: {type: group, first_action: send_to_new_contact}
  platform: {type: categorical, optional: true}
  group_chat: {type: binary, optional: true}
  weekend: {type: binary, from: time.weekend}

  # Where the conversation stood. Each of these follows from earlier responses and silences.
  answering: {type: binary, from: response_delay_minutes.present, history: true}
  followup_count: {type: count, from: prior_touches, history: true, optional: true}
  recent_messages: {type: count, history: true, optional: true}
  incoming_length: {type: count, when: answering, history: true, optional: true}
  incoming_question: {type: binary, when: answering, history: true, optional: true}

  response_delay:         # the minutes that you let their message wait
    type: positive
    from: response_delay_minutes
    when: answering
    knob: true
    optional: true
    parents:
      - contact           # you answer some people at once
      - platform          # each has its own pace, and its own notifications
      - recent_messages   # in a lively chat the phone is at hand
      - incoming_question # a question presses for an answer
  time_of_day:
    type: categorical
    levels: [morning, afternoon, evening, night]
    from: time.part_of_day
    knob: true
    parents:
      - contact           # colleagues by day, friends in the evening
  message_length:         # in words
    type: count
    knob: true
    optional: true
    parents:
      - contact           # you write more to some
      - answering         # answers are shorter than openings
      - incoming_length   # and match the length of what they answer
  asks_question:
    type: binary
    knob: true
    optional: true
    parents:
      - answering         # an answer often closes the matter
  has_media: {type: binary, knob: true, optional: true}

  response_received:
    type: binary
    parents:
      - contact           # some people always respond
      - group_chat        # in a group anyone may, and nobody must
      - weekend           # work chats rest, and private ones wake
      - answering         # a live conversation goes on, or has just been closed
      - followup_count    # each further nudge changes less than the one before
      - recent_messages   # they are still at the phone
      - response_delay    # after a long wait they have moved on
      - time_of_day       # a message at a bad hour is buried by later ones
      - message_length    # "ok" needs no response, and an essay is put off
      - asks_question     # a question calls for an answer
      - has_media         # a picture invites a comment
    shapes: {followup_count: diminishing}
  response_time_hours:
    type: duration
    when: response_received
    optional: true
    parents:
      - contact           # some people respond at once
      - response_delay    # people match your pace
      - time_of_day       # a message at night waits for the morning
  response_length:        # in words
    type: count
    when: response_received
    optional: true
    parents:
      - contact           # some people are terse
      - incoming_length   # a weighty topic makes both sides write more
      - message_length    # people match your length
      - asks_question     # an answer takes more words than a nod
  conversation_continued: # within an hour of the response you wrote again, and so did they
    type: binary
    when: response_received
    optional: true
    parents:
      - contact           # with some people every exchange becomes a talk
      - answering         # a talk under way has less left to say
      - recent_messages   # a lively chat stays lively
      - response_delay    # a quick answer finds them still there
      - time_of_day       # there is more time to talk in the evening

utility: {response_received: 1}
