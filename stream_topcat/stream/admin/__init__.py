"""What an operator's commands do: check, report, export and restore."""
