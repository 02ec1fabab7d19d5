"""Where each record goes: to staged files of passed, failed or held rows."""
