# Pages of the Todoist API, open and completed, or the same tasks as its Python SDK names them.
version: 1
format: json
recognise: [project_id, content, [added_at, created_at]]
records: [results, items]
next_page: next_cursor
remedy: >-
  Save every page of both GET /api/v1/tasks and GET /api/v1/tasks/completed/by_completion_date
  (three months a call, up to today) from api.todoist.com, and give all the files in one run.
timezone: due.timezone
skip:
  # Completing one only moves its due date, so it would look open for ever.
  - {field: due.is_recurring, is: true, reason: template}
task:
  tracker: Todoist
  closed_by_period: true
  id: id
  created: [added_at, created_at]
  closed: completed_at
  modified: updated_at
  status: {value: dropped, where: is_deleted}  # else `closed` and `done` decide
  done: [checked, is_completed]
  due: [due.datetime, due.date, deadline.date]
  priority: {from: priority, cases: {high: 4, medium: 3, low: 2, none: 1}}
  project: project_id
  characters: [content, description]
  labels: labels
  author: [added_by_uid, creator_id]
  assignees: [responsible_uid, assignee_id]
