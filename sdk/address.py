"""Addresses of the form host:port."""

import ipaddress
import re
from typing import NamedTuple

from affect_runtime.errors import UsageError


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = re.fullmatch(r"(?:\[([\da-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", str(text), re.ASCII)
        if not found or int(found[3]) > 65535:
            raise UsageError(f"{text!r} is not an address. Write host:port, as in 127.0.0.1:50051 or [::1]:50051.")
        return cls(found[1] or found[2], int(found[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"
