"""The default suffix model: a forest that weights the futures of training prefixes."""
