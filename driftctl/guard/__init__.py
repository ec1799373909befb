"""Pure rules about calls and claims: what repeats, what is a check, and what each proves."""
