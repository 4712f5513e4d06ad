"""Scratch databases that can be saved and put back, driven through their stock clients."""

import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from urllib.parse import urlsplit


class Database(ABC):
    """`url` is for Downdraft, and `client` is a shell command that reads SQL from its standard input."""

    url: str
    client: str

    def execute(self, sql: str) -> str:
        return subprocess.run(self.client, shell=True, input=sql, text=True, check=True, stdout=subprocess.PIPE).stdout

    @abstractmethod
    def settle(self) -> None:
        """Does the upkeep that a database in use would have had."""

    @abstractmethod
    def save(self) -> None:
        """Keeps a copy for `restore`."""

    @abstractmethod
    def restore(self) -> None: ...

    @abstractmethod
    def fingerprint(self, table: str) -> str:
        """A text that is equal for equal rows."""

    @abstractmethod
    def drop(self) -> None: ...


def psql(url: str) -> str:
    return f"psql -XqAt -v ON_ERROR_STOP=1 {shlex.quote(url)}"


class Postgres(Database):
    def __init__(self, server: str, name: str) -> None:
        self.server, self.name = server, name
        self.url = urlsplit(server)._replace(path=f"/{name}").geturl()
        self.client = psql(self.url)
        self.administer(f"CREATE DATABASE {name}")

    def administer(self, sql: str) -> None:
        subprocess.run(psql(self.server), shell=True, input=f"SET client_min_messages = warning; {sql};", text=True, check=True)

    def settle(self) -> None:
        self.execute("VACUUM (FREEZE, ANALYZE)")

    def save(self) -> None:
        self.administer(f"CREATE DATABASE {self.name}_saved TEMPLATE {self.name} STRATEGY file_copy")

    def restore(self) -> None:
        self.administer(f"DROP DATABASE {self.name}; CREATE DATABASE {self.name} TEMPLATE {self.name}_saved STRATEGY file_copy")

    def fingerprint(self, table: str) -> str:
        return self.execute(f"SELECT count(*), sum(hashtextextended(t::text, 1)) FROM {table} t")

    def drop(self) -> None:
        self.administer(f"DROP DATABASE {self.name} WITH (FORCE); DROP DATABASE IF EXISTS {self.name}_saved")


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self.path, self.saved = path, path.with_suffix(".saved")
        self.url = f"sqlite:{path}"
        self.client = f"sqlite3 -bail {shlex.quote(str(path))}"

    def settle(self) -> None:
        self.execute("ANALYZE")

    def save(self) -> None:
        shutil.copyfile(self.path, self.saved)

    def restore(self) -> None:
        shutil.copyfile(self.saved, self.path)
        # Otherwise the timed commit would also flush the copy.
        subprocess.run(["sync", self.path], check=True)

    def fingerprint(self, table: str) -> str:
        return self.execute(f"SELECT hex(sha3_query('SELECT * FROM {table} ORDER BY 1'))")

    def drop(self) -> None:
        self.path.unlink(missing_ok=True)
        self.saved.unlink(missing_ok=True)
