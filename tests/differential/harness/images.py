"""Test hosts' images: the lab's image after one script from `images/`."""

import fcntl
import hashlib
from pathlib import Path

from labctl import image
from labctl.places import CACHE
from labctl.shell import docker

RECIPES = Path(__file__).resolve().parent.parent / "images"
# Packages must not start their services while there is no init.
BUILD = """
printf '#!/bin/sh\\nexit 101\\n' > /usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
apt-get update; DEBIAN_FRONTEND=noninteractive PATH=$PATH:/sbin:/bin sh -c "$0"; apt-get clean
rm -f /usr/sbin/policy-rc.d /var/lib/apt/lists/*debian.org*
"""


def ensure(name: str) -> str:
    """Builds the image unless it exists, and returns its tag."""
    recipe = (RECIPES / f"{name}.sh").read_text()
    digest = hashlib.sha256((image.tag() + BUILD + recipe).encode()).hexdigest()[:12]
    tag, container = f"quorate-differential:{name}-{digest}", f"quorate-differential-{digest}"
    with (CACHE / f"{container}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not docker("images", "--quiet", tag):
            try:
                docker("run", f"--name={container}", "--network=host", image.tag(), "sh", "-ec", BUILD, recipe)
                docker("commit", container, tag)
            finally:
                docker("rm", "--force", container)
    return tag
