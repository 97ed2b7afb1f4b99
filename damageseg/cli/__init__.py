"""The command line: a torch-free dispatcher, and the LightningCLI that it starts."""
