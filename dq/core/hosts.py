"""Which requests a server on this machine may answer, given that any web page can send them."""

from collections.abc import Collection
from urllib.parse import urlsplit

LOOPBACK = ("127.0.0.1", "localhost")
FOREIGN_HOST = "Ask for this page as 127.0.0.1 or localhost."


def is_own_host(header: str, origins: Collection[str] = ()) -> bool:
    """A web page can point a name of its own at this address, and then read the answers.

    `origins` are the URLs under which the server's owner also offers it.
    """
    try:
        name = urlsplit(f"//{header}").hostname
    except ValueError:
        return False
    return name in LOOPBACK or name in {urlsplit(url).hostname or "" for url in origins}


def is_own_origin(header: str | None, host: str, origins: Collection[str] = ()) -> bool:
    """Browsers name the page behind every write and websocket. Other clients name none."""
    return header is None or header in (f"http://{host}", f"https://{host}", *origins)
