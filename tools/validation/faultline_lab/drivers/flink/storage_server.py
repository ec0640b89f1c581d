"""Checkpoint storage for RemoteFileSystemFactory.java. Usage: storage_server.py HOST PORT DIRECTORY

Logs each complete transfer as: operation, start time, end time, client address, byte count.
"""

import shutil
import socket
import socketserver
import sys
import time
from pathlib import Path


class StorageServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = 64  # connections accumulate while the process is stopped


class RequestHandler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        operation, offset, name = self.rfile.readline().decode().rstrip("\n").split(" ", 2)
        path, directory = Path(name).resolve(), Path(sys.argv[3]).resolve()
        if not path.is_relative_to(directory):
            raise ValueError(f"the path {path} is outside the storage directory {directory}")
        start_unix_s = time.time()
        byte_count = self._receive_file(path) if operation == "PUT" else self._send_file(path, int(offset))
        sys.stdout.write(f"{operation} {start_unix_s:.3f} {time.time():.3f} {self.client_address[0]} {byte_count}\n")
        sys.stdout.flush()

    def _receive_file(self, path: Path) -> int:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(self.rfile, file)
            byte_count = file.tell()
        self.wfile.write(b"K")
        return byte_count

    def _send_file(self, path: Path, offset: int) -> int:
        with path.open("rb") as file:
            byte_count: int = self.connection.sendfile(file, offset)
        self.connection.shutdown(socket.SHUT_WR)
        self.rfile.read()  # blocks until the client closes, so that the end time includes the delivery
        return byte_count


if __name__ == "__main__":
    StorageServer((sys.argv[1], int(sys.argv[2])), RequestHandler).serve_forever()
