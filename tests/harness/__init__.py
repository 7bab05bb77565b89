"""What the end-to-end tests share. README.md in the folder above shows how to use it."""
from .build import BUILD, SANITIZED, SOURCE, Build, public_folder
from .load import KeepAliveLoad, RequestLoad, http_get, refuses
from .marks import FULL, needs_namespaces, needs_program, needs_root, scale, unshare
from .processes import alive, children, cpu_seconds, descriptors, environment_of, proc_status
from .sandbox import Sandbox
from .terminal import Terminal
from .waiting import TIMEOUT_S, read_when_written, wait_for

__all__ = [
    "BUILD", "FULL", "SANITIZED", "SOURCE", "TIMEOUT_S", "Build", "KeepAliveLoad", "RequestLoad",
    "Sandbox", "Terminal", "alive", "children", "cpu_seconds", "descriptors", "environment_of",
    "http_get", "needs_namespaces", "needs_program", "needs_root", "proc_status",
    "public_folder", "read_when_written", "refuses", "scale", "unshare", "wait_for",
]
