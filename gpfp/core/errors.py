"""The one error that gpfp raises for bad input."""


class InputError(ValueError):
    """Something is wrong with a file, table or option. The message says what, and how to mend it."""
