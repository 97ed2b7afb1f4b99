"""Plain nn.Modules: encoders, frozen embedders, context fusion and decoders."""
