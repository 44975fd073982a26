from era_lab.plugin import Matrix, Run, Vector, compiled


@compiled
def matrices_in(run: Run, vector: Vector) -> list[Matrix]:
    """Return a view of each of the task's arrays, in a vector that is laid out as w is."""
    matrices, first = [], 0
    for i in range(run.task.array_rows.size):
        rows, columns = run.task.array_rows[i], run.task.array_columns[i]
        matrices.append(vector[first : first + rows * columns].reshape((rows, columns)))
        first += rows * columns
    return matrices
