"""How the benchmark reports trouble: in one line."""


class UsageError(Exception):
    """A flag or a file that the user must mend. The command prints it and exits with 2."""


def one_line(error: BaseException) -> str:
    first, _, _ = str(error).strip().partition("\n")
    return f"{type(error).__name__}: {first}" if first else type(error).__name__
