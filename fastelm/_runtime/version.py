"""The release, which saved files name."""

VERSION = "0.3.0"
