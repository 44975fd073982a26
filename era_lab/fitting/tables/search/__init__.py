"""Finding the networks that suit a table: recipes, raced under one budget and then mixed."""
