# Jira's CSV export, with English headings. Copy this file to add your site's own resolutions and priorities.
version: 1
format: csv
recognise: [Issue key, Summary]
needs: [Created, Resolved]
limits: [1000]
remedy: >-
  In Jira's issue search, remove any filter on status or resolution and choose Export > CSV (all fields).
  If the site caps exports, split the search by creation date and give all the files in one run.
task:
  tracker: Jira
  id: Issue key
  created: Created
  closed: Resolved
  modified: Updated
  status:
    from: [Resolution, Status]
    cases:  # the first that fits either column
      duplicate: Duplicate
      dropped:
        [Won't Do, Won't Fix, Cannot Reproduce, Incomplete, Invalid, Declined, Rejected, Cancelled, Canceled,
         Abandoned, Obsolete, Not a Bug, Not a Problem, Works as Designed]
      completed: [Done, Fixed, Complete, Completed, Implemented, Delivered]
      closed: [Closed, Resolved]  # some workflows set neither a resolution nor its date
      open: Unresolved
    unlisted: {Resolution: closed}  # whatever the status: workflows send every ending to Done
    otherwise: other
  due: Due date
  priority:
    from: Priority
    cases:
      high: [Highest, High, Blocker, Critical, Urgent, P0, P1]
      medium: [Medium, Major, Normal, P2]
      low: [Low, Lowest, Minor, Trivial, P3, P4]
    otherwise: none
  project: [Project key, Project name]
  characters: [Summary, Description]
  labels: Labels
  author: [Reporter, Creator]
  assignees: Assignee
