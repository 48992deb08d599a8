"""What the calendar readers and the calendar derivation share."""
