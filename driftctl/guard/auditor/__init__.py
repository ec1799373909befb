"""The second opinion of `guard.audit_command` on a run."""
