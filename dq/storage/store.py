"""What dq needs of a place that keeps files."""

from typing import Protocol

from dq.core.file_info import FileInfo

CERTIFICATES = "certificate_path"  # Among the client options: a file of authorities to trust.


class Store(Protocol):
    """Failures are `StorageError`s; a missing file is `NotFound`."""

    def stat(self, url: str) -> FileInfo | None:
        """The file, or None for a folder or nothing."""

    def walk(self, folder: str, after: str = "") -> list[FileInfo]:
        """Every file below a folder, by name. A missing folder is empty.

        With `after`, only those whose path within the folder sorts after that name. The
        others cost no request.
        """

    def children(self, folder: str) -> list[str]:
        """The names of the files and folders directly in a folder."""

    def read(self, url: str) -> bytes: ...

    def write(self, url: str, content: bytes) -> None:
        """Create or replace, atomically."""

    def create(self, url: str, content: bytes) -> bool:
        """Create atomically. False if another call made the file: this is dq's compare-and-swap."""

    def put(self, path: str, url: str) -> None:
        """Move a local file into the store."""

    def flush(self, url: str) -> None:
        """Make sure that a file outlives a power cut."""

    def copy(self, source: str, url: str) -> None:
        """Copy an immutable file within the store, durably."""

    def delete(self, url: str) -> None:
        """Remove a file if it is there."""

    def delete_folder(self, folder: str) -> None: ...

    def local_copy(self, file: FileInfo) -> str:
        """A local path with the file's content, valid until `release_copies`."""

    def release_copies(self, files: list[FileInfo]) -> None: ...

    def client_options(self) -> dict[str, str]:
        """The endpoint and credentials as deltalake takes them, good for some minutes."""
