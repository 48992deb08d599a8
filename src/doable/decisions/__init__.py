"""Utility, the policy that turns it into a verdict, and the audit trail."""
