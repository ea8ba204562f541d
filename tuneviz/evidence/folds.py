"""Walk-forward folds: train on the past, leave a gap, and test on the block that follows."""


def walk_forward_folds(
    rows: range, train: int, test: int, gap: int, *, rolling: bool
) -> list[tuple[range, range]]:
    """Return each fold's training and test rows. Unless `rolling`, training keeps its start."""
    return [
        (
            range(start - gap - train if rolling else rows.start, start - gap),
            range(start, start + test),
        )
        for start in range(rows.start + train + gap, rows.stop - test + 1, test)
    ]
