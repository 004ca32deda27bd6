"""Work on recordings: labels, measuring tables, evaluating them, and the report."""
