"""What the commands do: the only code that joins the packages below."""
