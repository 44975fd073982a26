"""A chart is described once, and drawn on a page, in a PDF or in the terminal."""
