"""The release, which saved files name."""

VERSION = "0.2.0"
