"""The packaged configs, installed as `damageseg.configs`."""
