"""Files and folders that only their owner can read."""

import os


def make_private_folder(path: str) -> None:
    """Create the folder and its missing parents. One that exists is the user's, and keeps its mode."""
    if os.path.isdir(path):
        return
    make_private_folder(os.path.dirname(path))
    try:
        os.mkdir(path, 0o700)
    except FileExistsError:
        if not os.path.isdir(path):
            raise NotADirectoryError(f"{path} is a file, not a folder") from None
        return
    if os.path.basename(path) == ".lasthop":
        write_private_file(os.path.join(path, ".gitignore"), b"*\n")


def write_private_file(path: str, content: bytes) -> None:
    """Raises FileExistsError rather than overwrite."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)


def can_write(path: str) -> bool:
    """Whether the file could be changed or made, and others beside it. It creates nothing."""
    folder = os.path.dirname(path)
    while not os.path.exists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    is_open = os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)
    return is_open and (not os.path.exists(path) or os.access(path, os.R_OK | os.W_OK))
