"""`k3s server --cluster-reset`: leaves this server as etcd's only member, then exits."""

import subprocess
import time
from pathlib import Path

from . import process
from .config import Settings
from .credentials import Credentials
from .embedded_etcd import EmbeddedEtcd
from .log import Fatal, log
from .release import ETCDCTL


def flag(settings: Settings) -> Path:
    """Blocks a second reset without a snapshot until the server has started normally."""
    return settings.server_dir / "db/reset-flag"


def _restore(member: EmbeddedEtcd, snapshot: str) -> None:
    """The old data is moved aside before the snapshot is read."""
    old = Path(f"{member.folder}-old-{int(time.time())}")
    if member.folder.exists():
        member.folder.rename(old)
    alone = [f"--initial-cluster=default={member.peer_url}", f"--initial-advertise-peer-urls={member.peer_url}"]
    fresh = [f"--data-dir={member.folder}", f"--initial-cluster-token={old.name}"]
    done = subprocess.run([ETCDCTL, "snapshot", "restore", snapshot, *alone, *fresh], capture_output=True, check=False)
    if done.returncode:
        raise Fatal(f"failed to restore the snapshot: {done.stderr.decode().strip().splitlines()[-1]}")


def _reset_in_place(member: EmbeddedEtcd) -> None:
    """No copy is kept, and the member gets a new name."""
    (member.folder / "name").unlink(missing_ok=True)
    try:
        member.start(None, "--force-new-cluster")
        member.wait_until_voting()
    finally:
        process.stop_children()


def main(settings: Settings) -> None:
    if settings.text("server"):
        raise Fatal("cannot perform cluster-reset while server URL is set")
    member = EmbeddedEtcd(settings, Credentials(settings))
    snapshot = settings.text("cluster-reset-restore-path")
    if snapshot and not Path(snapshot).is_file():
        raise Fatal(f"etcd: snapshot path does not exist: {snapshot}")
    if not snapshot and flag(settings).exists():
        raise Fatal("Managed etcd cluster membership was previously reset")
    if not snapshot and not member.has_data():
        raise Fatal("there is no etcd data to reset")

    if snapshot:
        _restore(member, snapshot)
    flag(settings).touch()
    if not snapshot:
        _reset_in_place(member)
    log("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now")
