"""One module a family. The registry imports whatever it finds here."""
