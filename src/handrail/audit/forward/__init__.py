"""Send the log to an OTLP or Splunk collector: in batches, from a checkpoint, at least once."""
