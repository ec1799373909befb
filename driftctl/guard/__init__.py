"""Pure rules about calls: which are checks, and what each proves."""
