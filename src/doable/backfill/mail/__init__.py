"""What every mail format shares: the plain record, how to parse a message, and how mails relate."""
