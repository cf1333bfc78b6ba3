"""The errors that bad input raises. Each names the cause and says what to do."""


class InputError(ValueError):
    """Base of every error that this package raises for its input."""


class LogError(InputError):
    """An event log, or the file that holds it, cannot be used."""


class ModelError(InputError):
    """A Petri net, poset or other model cannot be used."""


class ModelFileError(InputError):
    """A model file is damaged, foreign or from a later release."""


class OptionError(InputError):
    """An option has a value that is not allowed."""


class LimitError(InputError):
    """A search went past its documented limit. The message names the option that raises it."""
