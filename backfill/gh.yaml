# `gh issue list --json`.
version: 1
format: json
recognise: [createdAt, number]
needs: [closedAt, title]
limits: [30, 1000]
remedy: >-
  Run `gh issue list --state all --limit 5000 --json
  number,title,body,state,stateReason,author,assignees,labels,createdAt,closedAt,updatedAt,comments,milestone`.
task:
  tracker: GitHub
  id: [number, createdAt]  # numbers repeat across repositories
  created: createdAt
  closed: closedAt
  modified: updatedAt
  status:
    from: [state, stateReason]
    cases: {open: OPEN, duplicate: DUPLICATE, dropped: NOT_PLANNED, completed: [COMPLETED, CLOSED]}
    otherwise: other
  due: milestone.dueOn
  priority:
    from: labels.name
    cases:
      high: [P0, P1, urgent, critical, high priority, "priority: high", "priority:high", priority/high]
      medium: [P2, medium priority, "priority: medium", "priority:medium", priority/medium]
      low: [P3, P4, low priority, "priority: low", "priority:low", priority/low]
    otherwise: none
  characters: [title, body]
  labels: labels
  author: author.login
  assignees: assignees.login
  me: {from: comments.author.login, where: comments.viewerDidAuthor}
