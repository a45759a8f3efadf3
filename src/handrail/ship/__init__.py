"""Convert, pack, install and scaffold agent configuration."""
