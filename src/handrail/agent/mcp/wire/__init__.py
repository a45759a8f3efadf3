"""The only code that uses the `mcp` library: connections, transports and OAuth."""

import logging

# It logs a traceback for each failure that we report in a sentence, and Python prints the records
# of a logger that has no handler. "client" is the name that its session module uses.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
