"""When the model may answer alone: bars set from a fair sample, and standings that audits give."""
