"""The `xverify` command."""
