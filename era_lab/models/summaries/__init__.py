"""What a model keeps of its training rows: summaries, and never the rows."""
