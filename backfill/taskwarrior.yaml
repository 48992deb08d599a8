# `task export`, as one array or one object on each line.
version: 1
format: json
recognise: [uuid, entry, status]
remedy: Run `task rc.context=none export > tasks.json`, without a filter.
task:
  tracker: Taskwarrior
  id: uuid  # `id` is 0 for every finished task
  created: entry
  closed: end  # deleted tasks have one too
  modified: modified
  status:
    from: status
    cases: {open: [pending, waiting], completed: completed, dropped: deleted, template: recurring}
  due: due
  priority: {from: priority, cases: {high: H, medium: M, low: L}, otherwise: none}
  project: project
  characters: description  # annotations come later, with the work
  labels: tags
  recurring: parent
