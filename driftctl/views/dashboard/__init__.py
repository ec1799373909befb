"""The live page. It adds templates, styles and a script to those of the report."""
