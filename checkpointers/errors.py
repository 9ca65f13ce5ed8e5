"""What the saver raises. No message holds a password or any state."""


class ConflictError(RuntimeError):
    """Another run moved the thread on, or deleted it, after this run read it."""


class SchemaVersionError(RuntimeError):
    """The database was written by a newer release."""


class StorageError(RuntimeError):
    """The database could not be reached, or refused a statement."""
