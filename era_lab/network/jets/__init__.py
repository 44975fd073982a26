"""A network's derivatives by its inputs. This needs NumPy alone."""
