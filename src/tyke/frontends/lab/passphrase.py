"""Checks a static site's password. The digest is public, so it stops only casual visitors."""

import hashlib
import os

ROUNDS = 20_000  # Pyodide's hashlib has neither PBKDF2 nor scrypt


def digest(password: str, salt: str = "") -> str:
    salt = salt or os.urandom(8).hex()
    data = f"{salt}{password.strip()}".encode(errors="replace")
    for _ in range(ROUNDS):
        data = hashlib.sha256(data).digest()
    return f"{salt}:{data.hex()}"


def matches(password: str, known: str) -> bool:
    return digest(password, known.partition(":")[0]) == known
