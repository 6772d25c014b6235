"""A throwaway PostgreSQL cluster, from the programs that Debian installs."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.support.ports import free_port


def _programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return next((initdb.parent for initdb in (*installed[::-1], *on_path)), None)


PROGRAMS = _programs()
PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def stopped(*pids):
    def tell_all(number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    tell_all(signal.SIGSTOP)
    try:
        yield
    finally:
        tell_all(signal.SIGCONT)


class Cluster:
    def __init__(self, parent=None):
        self.folder = Path(tempfile.mkdtemp(prefix="dethrone-pg-", dir=parent))
        self.port = free_port()
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "-l", str(self.folder / "log"), "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    @property
    def postmaster(self):
        """The process that takes new connections."""
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    @contextmanager
    def paused(self):
        """SIGSTOP to each of this cluster's processes, and SIGCONT afterwards."""
        pid = self.postmaster
        with stopped(pid):
            backends = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            with stopped(*map(int, backends)):
                yield

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    @contextmanager
    def behind_pgbouncer(self, url):
        """That database's URL through a pooler that gives each transaction another connection."""
        port, name = free_port(), url.rpartition("/")[2]
        settings = self.folder / f"{name}.ini"
        settings.write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={self.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n"
            "server_round_robin = 1\n"
        )
        pooled = url.replace(f":{self.port}/", f":{port}/")
        with subprocess.Popen([PGBOUNCER, "--quiet", settings], user=self._user) as process:
            try:
                while process.poll() is None:
                    with suppress(psycopg.OperationalError), psycopg.connect(pooled):
                        break
                    time.sleep(0.05)
                yield pooled
            finally:
                process.kill()

    def _url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def _run(self, program, *arguments):
        command = [PROGRAMS / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, capture_output=True)
