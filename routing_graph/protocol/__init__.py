"""Who may do what, and what follows from it. Nothing here does I/O."""
