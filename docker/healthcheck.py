"""Exit with 0 if the worker in this container is ready."""

import os
import sys
from http.client import HTTPConnection

port = int(os.environ["STREAM_NB_HTTP"].rpartition(":")[2])
try:
    connection = HTTPConnection("127.0.0.1", port, timeout=4)
    connection.request("GET", "/readyz")
    sys.exit(0 if connection.getresponse().status == 200 else "not ready")
except OSError as error:
    sys.exit(f"no answer: {error}")
