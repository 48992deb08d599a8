"""What the chat readers and the messaging derivation share."""
