"""The experiment files behind `jaxsigma figures` and `jaxsigma book`."""
