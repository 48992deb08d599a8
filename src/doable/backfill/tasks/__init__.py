"""What the task trackers' readers and the tasks domain share."""
